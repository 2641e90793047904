"""Parity-aware BPE: each merge is the best one of the part that is compressed worst.

Each part has an engine of its own, and every engine makes every merge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bpestage.bpe.engine_index import add_pair, pair_slot
from bpestage.bpe.engine_merge import merge
from bpestage.bpe.engine_queue import best_pair, offer
from bpestage.bpe.engine_state import NO_PAIR, State
from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Int32s, Int64s
from bpestage.core.jit import inline, kernel

_MERGES_PER_YIELD = 512


@dataclass
class Contestant:
    state: State  # Its engine's state, which indexes even the rarest pairs.
    n_bytes: int
    n_tokens: int
    ratio: float  # The bytes per token that this part should reach, relative to the other parts.

    @property
    def standing(self) -> float:
        return self.n_bytes / self.n_tokens / self.ratio


def learn_by_parity(parts: Sequence[Contestant]) -> Iterator[Merges]:
    """Yield merges, each chosen by the part that is compressed worst at that point.

    A tie goes to the first part. A part whose pairs all occur once gets no more turns.
    """
    alphabet, edge = int(parts[0].state.used["tokens"][0]), parts[0].state.edge
    pair = np.zeros(2, np.int64)
    proposers = {i: _propose.bind(p.state, pair) for i, p in enumerate(parts) if p.n_tokens}
    mergers = [_merge_given.bind(p.state, np.zeros(edge + 1, np.int32), pair) for p in parts]
    token, rows = alphabet, []
    while proposers and token < edge:
        worst = min(proposers, key=lambda i: parts[i].standing)
        if (count := proposers[worst]()) < 2:
            del proposers[worst]
            continue
        for part, merger in zip(parts, mergers, strict=True):
            part.n_tokens -= merger()
        rows.append((int(pair[0]), int(pair[1]), token, count))
        token += 1
        if len(rows) == _MERGES_PER_YIELD:
            yield Merges.of_rows(rows)
            rows = []
    yield Merges.of_rows(rows)


@kernel
def _propose(state: State, pair: Int64s) -> int:
    """Put the best pair's symbols into `pair`, and return its count."""
    best = best_pair(state)
    pair[0], pair[1] = state.pairs[best].left, state.pairs[best].right
    return 0 if best == NO_PAIR else state.pairs[best].count


@kernel
def _merge_given(state: State, born: Int32s, pair: Int64s) -> int:
    """Merge the given pair, and return how many tokens that saves.

    The pairs that token t created are numbered from born[t] up to born[t + 1].
    """
    left, right, used = pair[0], pair[1], state.used[0]
    born[used.tokens] = used.pairs
    later = max(left, right)
    found = NO_PAIR if born[later] else state.pair_table[pair_slot(state, left, right)]
    for each in range(born[later], born[later + 1] if born[later] else 0):
        if state.pairs[each].left == left and state.pairs[each].right == right:
            found = each
    if found == NO_PAIR:  # The pair is absent here, but the token still needs its ID.
        found = add_pair(state, left, right)
    saved = state.pairs[found].count if left != right else _without_overlaps(state, found)
    first_new = used.pairs
    merge(state, found, True)
    for new_pair in range(first_new, used.pairs):
        offer(state, new_pair)
    return saved


@inline
def _without_overlaps(state: State, pair: int) -> int:
    """Count how often a pair of equal tokens merges.

    A run of three counts twice but merges once.
    """
    entry = state.pairs[pair]
    total = free_from = 0
    for at in range(entry.begin, entry.end):
        start = state.positions[at]
        if state.cells[start].pair == pair and start >= free_from:
            total += state.weights[start >> state.weight_shift]
            free_from = start + 2 * state.spans[entry.left]
    return total
