"""Kernels that index the pairs of the unmerged cells. `engine_state` gives the invariants."""

from bpestage.bpe.engine_state import BLOCK, BYTE_PAIRS, NO_PAIR, State
from bpestage.core.arrays import Int32s
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import likely, prefetch, shift_right, wrapping_multiply


@inline
def pair_slot(state: State, left: int, right: int) -> int:
    """The slot of `pair_table` that holds this pair, or the empty slot where it belongs."""
    table, pairs = state.pair_table, state.pairs
    if likely((left | right) < 256):
        return (left << 8) | right
    step = shift_right(wrapping_multiply((left << 32) | right, 0x2545F4914F6CDD1D), 32)
    while True:
        slot = BYTE_PAIRS + (step & (len(table) - BYTE_PAIRS - 1))
        entry = pairs[table[slot]]
        if (table[slot] == NO_PAIR) | ((entry.left == left) & (entry.right == right)):
            return slot
        step += 1


@inline
def add_pair(state: State, left: int, right: int) -> int:
    pair = state.used[0].pairs
    state.used[0].pairs += 1
    state.pairs[pair].left, state.pairs[pair].right = left, right
    return pair


@inline
def can_be_learned(state: State, left: int, right: int, count: int) -> bool:
    return count >= state.min_count and state.sizes[left] + state.sizes[right] <= state.max_size


@kernel
def count_pairs(state: State, learning: bool, first: int) -> int:
    """Count the pairs: all of them when learning, and otherwise only those in `pair_table`.

    Returns 0 when done. If the table is too full, returns the cell at which to resume once the
    caller has enlarged it.
    """
    cells, pairs, table = state.cells, state.pairs, state.pair_table
    for block in range(first, len(cells), BLOCK):
        if learning and 2 * (state.used[0].pairs + BLOCK) > len(table) - BYTE_PAIRS:
            return block
        stop = min(block + BLOCK, len(cells))
        for i in range(block, stop):
            left, right = cells[i - 1].token, cells[i].token
            if likely(max(left, right) != state.edge):
                slot = pair_slot(state, left, right)
                pair = table[slot]
                if not likely((pair != NO_PAIR) | (not learning)):
                    pair = table[slot] = add_pair(state, left, right)
                cells[i].pair = pair
        for i in range(block, stop):
            prefetch(cells, i + BLOCK)
            entry = pairs[cells[i].pair]
            entry.count, entry.end = (
                entry.count + state.weights[i >> state.weight_shift],
                entry.end + 1,
            )
    return 0


@kernel
def refill_table(state: State) -> None:
    for pair in range(1, state.used[0].pairs):
        state.pair_table[pair_slot(state, state.pairs[pair].left, state.pairs[pair].right)] = pair


@kernel
def place_pairs(state: State, learning: bool, places: Int32s) -> None:
    cells, pairs, used = state.cells, state.pairs, state.used[0]
    pairs[NO_PAIR].end = 0
    for pair in range(1, used.pairs):
        entry, begin = pairs[pair], used.positions
        used.positions += entry.end
        entry.begin = entry.end = begin
        if learning and not can_be_learned(state, entry.left, entry.right, entry.count):
            entry.count = 0
    for block in range(0, len(cells), BLOCK):
        size = min(BLOCK, len(cells) - block)
        for i in range(size):
            pair = cells[block + i].pair
            place = places[i] = pairs[pair].end
            pairs[pair].end = place + (pair != NO_PAIR)
            prefetch(state.positions, place)
        for i in range(size):
            prefetch(cells, block + i + BLOCK)
            state.positions[places[i]] = block + i
