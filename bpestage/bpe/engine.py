"""The merge engine: it learns merges from weighted sequences, or replays given ones on them."""

from collections.abc import Callable, Iterator

import numpy as np

from bpestage.bpe import engine_state as layout
from bpestage.bpe.engine_index import add_pair, count_pairs, pair_slot, place_pairs, refill_table
from bpestage.bpe.engine_merge import merge
from bpestage.bpe.engine_queue import best_pair, offer
from bpestage.bpe.engine_state import BLOCK, BYTE_PAIRS, NO_PAIR, State
from bpestage.bpe.merges import N_BYTES, Merges
from bpestage.bpe.word_cap import NO_CAP, WordCap, admits
from bpestage.core.arrays import Array, Int32s, Int64s, Ragged, offsets_of, power_of_two, reserve
from bpestage.core.errors import InputError
from bpestage.core.jit import kernel
from bpestage.core.jit.ids import Ids, get_id, ids_of
from bpestage.core.jit.intrinsics import prefetch

Allows = Callable[[Array, Array], Array]

MAX_CELLS = 5 << 27  # Positions are int32, and there are up to three for each cell.

_UNLIMITED = 1 << 62
# A kernel returns after this many merges or positions, so that Ctrl-C and progress bars work.
_MERGES_PER_CALL = 512
_POSITIONS_PER_CALL = 1 << 23


class Engine:
    """Learns or replays merges on sequences of symbols.

    The symbols are IDs below `alphabet`, and each merge creates the next ID.
    """

    def __init__(
        self,
        sequences: Ragged,
        max_merges: int,
        *,
        weights: Int64s | None = None,
        alphabet: int = N_BYTES,
        symbol_sizes: Array | None = None,
        max_size: int | None = None,
        min_count: int = 2,
    ) -> None:
        self._starts, n_cells, block_weights, shift = _arrange(sequences.lengths, weights)
        if n_cells > MAX_CELLS:
            raise InputError(f"{n_cells:,} symbols are more than the limit of {MAX_CELLS:,}")
        self._alphabet = alphabet
        self._max_merges = max_merges
        self._n_symbols = len(sequences.values)
        edge = alphabet + max_merges
        first_pairs = min(alphabet * alphabet, n_cells)
        max_pairs = 1 + first_pairs + 2 * n_cells + max_merges
        n_slots = power_of_two(max(2 * (min(first_pairs, BYTE_PAIRS) + BLOCK), 4 * max_merges))
        self._state = state = State(
            cells=reserve(n_cells, layout.CELL),
            edge=edge,
            weights=block_weights,
            weight_shift=shift,
            spans=np.ones(edge + 1, np.int32),
            sizes=np.ones(edge + 1, np.int64),
            max_size=min(max_size or _UNLIMITED, _UNLIMITED),
            min_count=min_count,
            pairs=reserve(max_pairs, layout.PAIR),
            pair_table=reserve(BYTE_PAIRS + n_slots, np.int32),
            positions=reserve(3 * n_cells, np.int32),
            neighbours=reserve(2 * edge + 2, layout.NEIGHBOUR),
            seen=reserve(2 * edge + 3, layout.SEEN),
            sightings=reserve(n_cells + 1, layout.SIGHTING),
            first_expected=np.zeros(edge, np.int32),
            next_expected=np.zeros(max_merges + 1, np.int32),
            heap=reserve(max_pairs, layout.CANDIDATE),
            used=np.array([(alphabet, 1, 1, 0, 0, _UNLIMITED)], layout.USED),
        )
        if symbol_sizes is not None:
            state.sizes[:alphabet] = symbol_sizes
        order = np.argsort(self._starts)
        _load(state, ids_of(sequences.values), sequences.offsets, self._starts, order)

    def learn(self, allows: Allows | None = None, cap: WordCap = NO_CAP) -> Iterator[Merges]:
        """Yield the merges, a few hundred at a time."""
        self.indexed(allows)
        token, stop = self._alphabet, self._alphabet + self._max_merges
        rows = np.empty(3 * _MERGES_PER_CALL, np.int64)
        while learned := _learn(self._state, cap, rows[: 3 * (stop - token)]):
            left, right, count = rows[: 3 * learned].reshape(-1, 3).T
            yield Merges.of_columns(left, right, np.arange(token, token + learned), count)
            token += learned

    def indexed(self, allows: Allows | None = None, learning: bool = True) -> State:
        """Index the pairs of the unmerged sequences, and return the state.

        `allows` marks which of these initial pairs may merge. It does not apply to later pairs,
        which all contain a new token.
        """
        cell = 1
        while cell := count_pairs(self._state, learning, cell):
            larger = reserve(BYTE_PAIRS + 4 * (len(self._state.pair_table) - BYTE_PAIRS), np.int32)
            self._state = self._state._replace(pair_table=larger)
            refill_table(self._state)
        place_pairs(self._state, learning, np.empty(BLOCK, np.int32))
        if allows:
            pairs = self._state.pairs[1 : self._state.used["pairs"][0]]
            pairs["count"][~allows(pairs["left"], pairs["right"])] = 0
        return self._state

    def replay(self, merges: Merges) -> None:
        """Apply each merge once, in order."""
        if len(merges) != self._max_merges or not merges.is_sequential(self._alphabet):
            raise ValueError("the engine replays only merges that create consecutive IDs")
        _expect(self._state, merges.left, merges.right)
        self.indexed(learning=False)
        done = 0
        while done < len(merges):
            done = _replay(self._state, done, len(merges))

    def start_by_hand(self) -> list[tuple[int, int, int, int]]:
        """Index the pairs for a caller that picks each merge itself.

        Returns (pair number, left, right, count) for every pair.
        """
        self.indexed()
        return self._pairs_from(1)

    def count_of(self, pair: int) -> int:
        return int(self._state.pairs["count"][pair])

    def merge_by_hand(self, pair: int) -> list[tuple[int, int, int, int]]:
        """Merge one pair, and return the pairs that the merge created."""
        return self._pairs_from(_merge_one(self._state, pair))

    def _pairs_from(self, first: int) -> list[tuple[int, int, int, int]]:
        pairs = self._state.pairs[first : self._state.used["pairs"][0]]
        numbers = range(first, first + len(pairs))
        return list(
            zip(numbers, *(pairs[key].tolist() for key in ("left", "right", "count")), strict=True)
        )

    def sequences(self) -> Ragged:
        """The sequences as the merges so far have left them."""
        tokens = reserve(self._n_symbols, np.int32)
        offsets = np.zeros(len(self._starts) + 1, np.int64)
        _unload(self._state, self._starts, tokens, offsets)
        return Ragged(tokens[: offsets[-1]], offsets)


def _arrange(lengths: Int64s, weights: Int64s | None) -> tuple[Int64s, int, Int64s, int]:
    """Lay the sequences out in cells.

    Returns each sequence's first cell, the number of cells, the block weights and the block shift.

    Sequences of one weight lie together and fill whole blocks, so a small table gives every
    cell's weight.
    """
    if weights is None or not len(weights):
        starts = 1 + offsets_of(lengths + 1)
        return starts[:-1], int(starts[-1]), np.ones(1, np.int64), 62
    order = np.argsort(weights)
    packed = offsets_of(lengths[order] + 1)
    firsts = np.flatnonzero(np.diff(weights[order], prepend=-1))
    group_bounds = np.append(firsts, len(order))
    shift = min(8, max(int(packed[-1]) // (16 * len(firsts)), 1).bit_length() - 1)
    blocks = (np.diff(packed[group_bounds]) >> shift) + 1
    group_starts = offsets_of(blocks) << shift
    padding = np.repeat(group_starts[:-1] - packed[firsts], np.diff(group_bounds))
    starts = np.empty(len(order), np.int64)
    starts[order] = 1 + packed[:-1] + padding
    return starts, int(group_starts[-1]), np.repeat(weights[order[firsts]], blocks), shift


@kernel
def _load(state: State, symbols: Ids, offsets: Int64s, starts: Int64s, order: Int64s) -> None:
    cells, at = state.cells, 0
    for i in range(len(order)):
        sequence = order[i]
        for gap in range(at, starts[sequence]):
            cells[gap].token = state.edge
        at = starts[sequence]
        for index in range(offsets[sequence], offsets[sequence + 1]):
            cells[at].token = get_id(symbols, index)
            at += 1
    for rest in range(at, len(cells)):
        cells[rest].token = state.edge


@kernel
def _unload(state: State, starts: Int64s, tokens: Int32s, offsets: Int64s) -> None:
    n = 0
    for sequence in range(len(starts)):
        at = starts[sequence]
        while state.cells[at].token != state.edge:
            tokens[n] = state.cells[at].token
            at += state.spans[tokens[n]]
            n += 1
            prefetch(state.cells, at + 256)
        offsets[sequence + 1] = n


@kernel
def _learn(state: State, cap: WordCap, rows: Int64s) -> int:
    """Learn the next merges into `rows`, as left, right and count. Returns how many it learned."""
    used, learned = state.used[0], 0
    enough = used.visits + _POSITIONS_PER_CALL
    while 3 * learned < len(rows) and used.visits < enough:
        pair = best_pair(state)
        if pair == NO_PAIR:
            break
        entry, at = state.pairs[pair], 3 * learned
        if not admits(cap, entry.left, entry.right, used.tokens):
            entry.count = 0
            continue
        rows[at], rows[at + 1], rows[at + 2] = entry.left, entry.right, entry.count
        first_new = used.pairs
        merge(state, pair, True)
        for new_pair in range(first_new, used.pairs):
            offer(state, new_pair)
        learned += 1
    return learned


@kernel
def _merge_one(state: State, pair: int) -> int:
    first_new = state.used[0].pairs
    merge(state, pair, True)
    return first_new


@kernel
def _expect(state: State, left: Int32s, right: Int32s) -> None:
    """Register the merges to replay: pair r + 1 stands for merge r.

    If a merge is listed twice, only the first one finds any occurrences.
    """
    for rank in range(len(left)):
        pair, later = add_pair(state, left[rank], right[rank]), max(left[rank], right[rank])
        if later >= state.used[0].tokens:
            state.next_expected[pair] = state.first_expected[later]
            state.first_expected[later] = pair
        elif state.pair_table[pair_slot(state, left[rank], right[rank])] == NO_PAIR:
            state.pair_table[pair_slot(state, left[rank], right[rank])] = pair


@kernel
def _replay(state: State, rank: int, stop: int) -> int:
    enough = state.used[0].visits + _POSITIONS_PER_CALL
    while rank < stop and state.used[0].visits < enough:
        merge(state, rank + 1, False)
        rank += 1
    return rank
