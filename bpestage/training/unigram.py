"""Learns a Unigram vocabulary by expectation-maximization and pruning.

The candidates are the tokens of a BPE several times the size. Each round estimates how often each
candidate is used, and drops those whose text the others spell most cheaply. All arithmetic is in
whole numbers, so the result depends on neither the threads nor the processor.
"""

import math
from dataclasses import replace

import numpy as np

from bpestage.bpe.merges import N_BYTES
from bpestage.core.arrays import Array, Int64s, Ragged
from bpestage.core.budget import Budget
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.core.parallel import ordered_map
from bpestage.core.progress import Advance
from bpestage.text.automaton import Automaton
from bpestage.text.counts.counter import Counts
from bpestage.text.pipeline import Pipeline
from bpestage.tokenizer.token_kinds import BYTE
from bpestage.training import lattices
from bpestage.training.growth import Growth
from bpestage.training.lattices import BIT, Lattice
from bpestage.training.learning import Learning
from bpestage.training.merging import add_merges
from bpestage.training.mixture import Mixture

CANDIDATES_PER_TOKEN = 4
DEFAULT_MAX_BYTES = 64  # Encoding tries every token at every byte, so long tokens slow it down.
KEPT_SHARE = 0.8  # Of the candidates, in each round.
STEPS_PER_ROUND = 2

_WEIGHT_BITS = 61 - lattices.SHARE_BITS
_SCORE_GRID = 1 << 12  # Sums of such scores are exact, so all readers break ties alike.
_MANTISSAS = 1 << 13
_LOGS = np.array([round(BIT * math.log2(max(n, 1) / _MANTISSAS)) for n in range(_MANTISSAS)])


def learn_unigram(
    corpus: Mixture, learning: Learning, budget: Budget, advance: Advance, growth: Growth
) -> None:
    counts = corpus.mixed(learning.min_count)
    tokens, uses = _candidates(counts, learning, budget, corpus.least_count)
    excess = max(counts.total.bit_length() - _WEIGHT_BITS, 0)
    counts = Counts(counts.pretokens, np.maximum(counts.counts >> excess, 1))
    n_rounds = 1 + math.ceil(math.log(min(learning.size / len(uses), 1), KEPT_SHARE))
    automaton = Automaton.of(tokens.to_bytes())
    lattice, parts = Lattice.of_tokens(automaton, tokens), _parts(automaton, counts, corpus.threads)
    while True:
        for _ in range(STEPS_PER_ROUND):
            uses = _expected_uses(lattice, costs_of(uses), parts, corpus.threads)
        advance(growth.room // n_rounds)
        if len(uses) <= learning.size:
            break
        is_kept = _best(lattice, tokens, uses, max(int(KEPT_SHARE * len(uses)), learning.size))
        tokens, uses, lattice = tokens.where(is_kept), uses[is_kept], lattice.among(is_kept)
    spellings, costs = tokens.to_bytes(), costs_of(uses)
    for i in np.argsort(costs, kind="stable").tolist():
        growth.add_token(spellings[i])
    scores = np.empty(len(growth))
    scores[[growth.ids[each] for each in spellings]] = -costs * math.log(2) / BIT
    growth.score(np.round(scores * _SCORE_GRID) / _SCORE_GRID)


def costs_of(uses: Int64s) -> Int64s:
    """Each token's cost, the negative logarithm of its share. An unused token counts as rare."""
    uses = np.maximum(uses, 1 << (lattices.SHARE_BITS - 4))
    return _log(np.array([uses.sum()])) - _log(uses)


def _log(numbers: Int64s) -> Int64s:
    mantissas, exponents = np.frexp(numbers)
    return BIT * exponents.astype(np.int64) + _LOGS[(mantissas * _MANTISSAS).astype(np.int64)]


def _candidates(
    counts: Counts, learning: Learning, budget: Budget, least_count: int
) -> tuple[Ragged, Int64s]:
    """The candidates in sorted order, and their first weights, which are all equal."""
    size = min(CANDIDATES_PER_TOKEN * learning.size, MAX_VOCAB_SIZE)
    longest = learning.max_token_bytes or DEFAULT_MAX_BYTES
    merged = Growth(size, Pipeline())
    for byte in range(N_BYTES):
        merged.put(byte, bytes([byte]), BYTE)
    settings = replace(learning, size=size, max_token_bytes=longest)
    add_merges(merged, counts, settings, budget, lambda _: None, least_count)
    return Ragged.of_bytes(sorted(merged.ids)), np.zeros(len(merged), np.int64)


def _parts(automaton: Automaton, counts: Counts, threads: int) -> list[Counts]:
    """Divide the pre-tokens among threads. Each byte becomes the longest candidate at that byte."""
    pretokens = counts.pretokens
    n_parts = min(4 * threads, 1 + (len(pretokens.values) >> 16))
    edges = np.searchsorted(pretokens.offsets, np.linspace(0, len(pretokens.values), n_parts + 1))

    def match(part: int) -> Counts:
        start, stop = edges[part : part + 2]
        rows = pretokens.rows(start, stop)
        longest = automaton.longest_at_each(rows.values, rows.offsets)
        return Counts(Ragged(longest, rows.offsets), counts.counts[start:stop])

    return list(ordered_map(match, range(n_parts), threads))


def _expected_uses(lattice: Lattice, costs: Int64s, parts: list[Counts], threads: int) -> Int64s:
    def count(part: Counts) -> Int64s:
        own = lattice.over(part.pretokens.offsets, part.pretokens.values)
        return lattices.expected_uses(own, costs, part.counts)

    return sum(ordered_map(count, parts, threads), np.zeros(len(costs), np.int64))


def _best(lattice: Lattice, tokens: Ragged, uses: Int64s, n_kept: int) -> Array:
    """Mark the single bytes, and the tokens without which the corpus would grow the most."""
    n_parts = lattices.parts_without_itself(lattice, costs_of(uses))
    losses = np.where(tokens.lengths == 1, np.inf, uses * (n_parts - 1.0))
    is_kept = np.zeros(len(tokens), bool)
    is_kept[np.argsort(-losses, kind="stable")[:n_kept]] = True
    return is_kept
