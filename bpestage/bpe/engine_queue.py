"""Kernels that find the best pair: the highest count, then the lower left and right IDs.

The heap holds every pair whose count is at least the floor. Most pairs never get that far, so the
heap stays in the cache. An entry may overstate its count, and is corrected when it comes up.
"""

from bpestage.bpe.engine_state import NO_PAIR, Heap, State
from bpestage.core.jit import inline


@inline
def best_pair(state: State) -> int:
    """Take the best pair out of the queue; NO_PAIR when none is worth merging."""
    used = state.used[0]
    while used.heap or used.floor > state.min_count:
        if not used.heap:
            _lower_floor(state)
            continue
        count, pair = state.heap[0].count, state.heap[0].pair
        _pop(state)
        if count == state.pairs[pair].count:
            return pair
        offer(state, pair)
    return NO_PAIR


@inline
def offer(state: State, pair: int) -> None:
    entry, used = state.pairs[pair], state.used[0]
    if entry.count >= used.floor:
        used.heap += 1
        _sift_up(state.heap, used.heap - 1, entry.count, (entry.left << 32) | entry.right, pair)


@inline
def _lower_floor(state: State) -> None:
    used = state.used[0]
    highest = used.floor
    if highest >> 62:  # The first call.
        highest = 0
        for pair in range(1, used.pairs):
            highest = max(highest, state.pairs[pair].count)
    used.floor = max(highest >> 2, state.min_count)
    for pair in range(1, used.pairs):
        offer(state, pair)


@inline
def _pop(state: State) -> None:
    """Remove the top entry: sink its hole to a leaf, and let the last entry rise from there."""
    heap = state.heap
    state.used[0].heap -= 1
    size, hole = state.used[0].heap, 0
    while 2 * hole + 2 < size:
        child = 2 * hole + 1
        child += _beats(heap[child + 1].count, heap[child + 1].order, heap, child)
        _put(heap, hole, heap[child].count, heap[child].order, heap[child].pair)
        hole = child
    if 2 * hole + 2 == size:
        _put(heap, hole, heap[size - 1].count, heap[size - 1].order, heap[size - 1].pair)
        hole = size - 1
    _sift_up(heap, hole, heap[size].count, heap[size].order, heap[size].pair)


@inline
def _sift_up(heap: Heap, hole: int, count: int, order: int, pair: int) -> None:
    while hole and _beats(count, order, heap, (hole - 1) >> 1):
        parent = (hole - 1) >> 1
        _put(heap, hole, heap[parent].count, heap[parent].order, heap[parent].pair)
        hole = parent
    _put(heap, hole, count, order, pair)


@inline
def _beats(count: int, order: int, heap: Heap, index: int) -> bool:
    return (count > heap[index].count) | (
        (count == heap[index].count) & (order < heap[index].order)
    )


@inline
def _put(heap: Heap, index: int, count: int, order: int, pair: int) -> None:
    heap[index].count, heap[index].order, heap[index].pair = count, order, pair
