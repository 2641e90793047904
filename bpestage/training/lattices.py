"""The kernels of Unigram training, which go over all ways to cut a text into tokens.

A cost is a negative logarithm of a probability, as a whole number of which `BIT` make one bit.
"""

import math
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged
from bpestage.core.jit import inline, kernel
from bpestage.text.automaton import NO_TOKEN, ROOT, Nodes, child_of

BIT = 1024
SHARE_BITS = 16  # A token's use counts as 2^16, so that a share of one use is a whole number too.

_FAR = 1 << 60
_STEPS = range((SHARE_BITS + 2) * BIT)
# By cost: the probability. By the difference of two costs: how much less their sum costs.
_SHARES = np.array([round(2 ** (SHARE_BITS - n / BIT)) for n in _STEPS], np.int32)
_SAVINGS = np.array([round(BIT * math.log2(1 + 2 ** (-n / BIT))) for n in _STEPS], np.int32)


class Lattice(NamedTuple):
    trie: Nodes  # It must have a token for each single byte.
    costs: Int64s
    shares: Int32s
    savings: Int32s

    @classmethod
    def of(cls, trie: Nodes, costs: Int64s) -> "Lattice":
        return cls(trie, costs, _SHARES, _SAVINGS)


def expected_uses(lattice: Lattice, pretokens: Ragged, counts: Int64s) -> Int64s:
    """How often each token is used, on average over all ways to cut each pre-token."""
    uses = np.zeros(len(lattice.costs), np.int64)
    before, after = np.empty((2, pretokens.lengths.max(initial=0) + 1), np.int64)
    _add_uses(lattice, pretokens.values, pretokens.offsets, counts, before, after, uses)
    return uses


def parts_without_itself(lattice: Lattice, tokens: Ragged) -> Int64s:
    """How many tokens the cheapest other way to spell each token has. A single byte gets 0."""
    found = np.zeros(len(tokens), np.int64)
    costs, n_parts = np.empty((2, tokens.lengths.max() + 1), np.int64)
    _respell(lattice, tokens.values, tokens.offsets, costs, n_parts, found)
    return found


@kernel
def _add_uses(
    lattice: Lattice,
    text: Bytes,
    offsets: Int64s,
    counts: Int64s,
    before: Int64s,
    after: Int64s,
    uses: Int64s,
) -> None:
    """The forward-backward algorithm.

    before[i] is the cost of all ways to cut a pre-token's first i bytes, and after[i] of the rest.
    """
    trie = lattice.trie
    for row in range(len(counts)):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        for i in range(size + 1):
            before[i] = after[i] = _FAR
        before[0] = after[size] = 0
        for at in range(size):
            node, stop = child_of(trie, ROOT, text[start + at]), at + 1
            while node:
                if trie[node].token != NO_TOKEN:
                    cost = before[at] + lattice.costs[trie[node].token]
                    before[stop] = _either(lattice, before[stop], cost)
                node, stop = (
                    child_of(trie, node, text[start + stop]) if stop < size else 0,
                    stop + 1,
                )
        for at in range(size - 1, -1, -1):
            node, stop = child_of(trie, ROOT, text[start + at]), at + 1
            while node:
                if trie[node].token != NO_TOKEN:
                    cost = lattice.costs[trie[node].token] + after[stop]
                    after[at] = _either(lattice, after[at], cost)
                    surprise = min(
                        max(before[at] + cost - before[size], 0), len(lattice.shares) - 1
                    )
                    uses[trie[node].token] += counts[row] * lattice.shares[surprise]
                node, stop = (
                    child_of(trie, node, text[start + stop]) if stop < size else 0,
                    stop + 1,
                )


@inline
def _either(lattice: Lattice, one: int, other: int) -> int:
    """The cost of the sum of two probabilities."""
    return min(one, other) - lattice.savings[min(abs(one - other), len(lattice.savings) - 1)]


@kernel
def _respell(
    lattice: Lattice, text: Bytes, offsets: Int64s, costs: Int64s, n_parts: Int64s, found: Int64s
) -> None:
    trie = lattice.trie
    for own in range(len(found)):
        start, size = offsets[own], offsets[own + 1] - offsets[own]
        for i in range(size + 1):
            costs[i], n_parts[i] = _FAR if i else 0, 0
        for at in range(size):
            node, stop = child_of(trie, ROOT, text[start + at]), at + 1
            while node:
                token = trie[node].token
                is_other = token != NO_TOKEN and token != own
                if is_other and costs[at] + lattice.costs[token] < costs[stop]:
                    costs[stop], n_parts[stop] = costs[at] + lattice.costs[token], n_parts[at] + 1
                node, stop = (
                    child_of(trie, node, text[start + stop]) if stop < size else 0,
                    stop + 1,
                )
        found[own] = n_parts[size]
