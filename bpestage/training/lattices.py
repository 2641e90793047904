"""The kernels of Unigram training, which go over all ways to cut a text into tokens.

A cost is a negative logarithm of a probability, as a whole number of which `BIT` make one bit.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Int32s, Int64s, Ragged, offsets_of
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import prefetch
from bpestage.text.automaton import NO_TOKEN, Automaton

BIT = 1024
SHARE_BITS = 16  # A token's use counts as 2^16, so that a share of one use is a whole number too.

_FAR = 1 << 60
_STEPS = range((SHARE_BITS + 2) * BIT)
# By cost: the probability. By the difference of two costs: how much less their sum costs.
_SHARES = np.array([round(2 ** (SHARE_BITS - n / BIT)) for n in _STEPS], np.int32)
_SAVINGS = np.array([round(BIT * math.log2(1 + 2 ** (-n / BIT))) for n in _STEPS], np.int32)


_EDGE = np.dtype([("token", "i4"), ("size", "i4")])
Edges = Annotated[Array, _EDGE]


class Lattice(NamedTuple):
    """The tokens that start at each byte of some texts.

    They are the longest one there and its prefixes: if that is `abc`, perhaps `a`, `ab` and `abc`.
    So the texts are searched only once, and pruning only shortens the lists of prefixes.
    """

    offsets: Int64s  # Where each text starts in `longest`.
    longest: Int32s  # For each byte, the longest of the first candidates, which names a list.
    lists: Int64s  # Where each list starts in `edges`.
    edges: Edges  # A list has the shortest token first.

    @classmethod
    def of_tokens(cls, automaton: Automaton, tokens: Ragged) -> "Lattice":
        """The lattice whose texts are the tokens themselves. Each single byte must be a token."""
        starts, lasts = tokens.offsets[:-1], tokens.offsets[1:] - 1
        bounds = np.append(np.column_stack([starts, lasts]), len(tokens.values))
        shorter = automaton.longest_at_each(tokens.values, bounds)[starts]
        shorter[starts == lasts] = NO_TOKEN
        owners, prefixes = [np.arange(len(tokens))], [np.arange(len(tokens))]
        while (has_more := shorter[prefixes[-1]] != NO_TOKEN).any():
            owners.append(owners[-1][has_more])
            prefixes.append(shorter[prefixes[-1][has_more]])
        owner, prefix = np.concatenate(owners[::-1]), np.concatenate(prefixes[::-1])
        edges = np.empty(len(prefix), _EDGE)
        edges["token"] = prefix[np.argsort(owner, kind="stable")]
        edges["size"] = tokens.lengths[edges["token"]]
        longest = automaton.longest_at_each(tokens.values, tokens.offsets)
        return cls(tokens.offsets, longest, offsets_of(np.bincount(owner)), edges)

    def over(self, offsets: Int64s, longest: Int32s) -> "Lattice":
        """The same tokens in other texts."""
        return self._replace(offsets=offsets, longest=longest)

    def among(self, is_kept: Array) -> "Lattice":
        """A lattice of tokens without those that are not marked. The rest are numbered anew."""
        stays = is_kept[self.edges["token"]]
        edges, texts = self.edges[stays], Ragged(self.longest, self.offsets).where(is_kept)
        edges["token"] = (np.cumsum(is_kept) - 1)[edges["token"]]
        return Lattice(texts.offsets, texts.values, offsets_of(stays)[self.lists], edges)


def expected_uses(lattice: Lattice, costs: Int64s, counts: Int64s) -> Int64s:
    """How often each token is used, on average over all ways to cut each text."""
    uses = np.zeros(len(costs), np.int64)
    before, after = np.empty((2, np.diff(lattice.offsets).max(initial=0) + 1), np.int64)
    _add_uses(lattice, costs, _SHARES, _SAVINGS, counts, before, after, uses)
    return uses


def parts_without_itself(tokens: Lattice, costs: Int64s) -> Int64s:
    """How many tokens the cheapest other way to spell each token has. A single byte gets 0."""
    found = np.zeros(len(costs), np.int64)
    best, n_parts = np.empty((2, np.diff(tokens.offsets).max() + 1), np.int64)
    _respell(tokens, costs, best, n_parts, found)
    return found


@kernel
def _add_uses(
    lattice: Lattice,
    costs: Int64s,
    shares: Int32s,
    savings: Int32s,
    counts: Int64s,
    before: Int64s,
    after: Int64s,
    uses: Int64s,
) -> None:
    """The forward-backward algorithm.

    before[i] is the cost of all ways to cut a text's first i bytes, and after[i] of the rest.
    """
    for row in range(len(counts)):
        start, size = lattice.offsets[row], lattice.offsets[row + 1] - lattice.offsets[row]
        for i in range(size + 1):
            before[i] = _FAR
        before[0] = after[size] = 0
        for at in range(size):
            _prefetch_ahead(lattice, start + at)
            first, stop = _edges_at(lattice, start + at)
            for i in range(first, stop):
                end, cost = at + lattice.edges[i].size, costs[lattice.edges[i].token]
                before[end] = _either(savings, before[end], before[at] + cost)
        for at in range(size - 1, -1, -1):
            first, stop = _edges_at(lattice, start + at)
            rest, lead = _FAR, before[at] - before[size]
            for i in range(first, stop):
                token = lattice.edges[i].token
                cost = costs[token] + after[at + lattice.edges[i].size]
                rest = _either(savings, rest, cost)
                uses[token] += counts[row] * shares[min(max(lead + cost, 0), len(shares) - 1)]
            after[at] = rest


@inline
def _edges_at(lattice: Lattice, at: int) -> tuple[int, int]:
    return lattice.lists[lattice.longest[at]], lattice.lists[lattice.longest[at] + 1]


@inline
def _prefetch_ahead(lattice: Lattice, at: int) -> None:
    last = len(lattice.longest) - 1
    prefetch(lattice.lists, lattice.longest[min(at + 16, last)])
    prefetch(lattice.edges, lattice.lists[lattice.longest[min(at + 8, last)]])


@inline
def _either(savings: Int32s, one: int, other: int) -> int:
    """The cost of the sum of two probabilities."""
    return min(one, other) - savings[min(abs(one - other), len(savings) - 1)]


@kernel
def _respell(lattice: Lattice, costs: Int64s, best: Int64s, n_parts: Int64s, found: Int64s) -> None:
    for own in range(len(found)):
        start, size = lattice.offsets[own], lattice.offsets[own + 1] - lattice.offsets[own]
        for i in range(size + 1):
            best[i], n_parts[i] = _FAR if i else 0, 0
        for at in range(size):
            first, stop = _edges_at(lattice, start + at)
            for i in range(first, stop):
                token, end = lattice.edges[i].token, at + lattice.edges[i].size
                if token != own and best[at] + costs[token] < best[end]:
                    best[end], n_parts[end] = best[at] + costs[token], n_parts[at] + 1
        found[own] = n_parts[size]
