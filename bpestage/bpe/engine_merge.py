"""Kernels that index pairs and merge one of them. `engine_state` gives the invariants."""

from bpestage.bpe.engine_state import NO_PAIR, State
from bpestage.jit import inline, kernel
from bpestage.jit.intrinsics import prefetch, shift_right, wrapping_multiply

_LOOK_AHEAD = 16  # Positions between asking for a cell and using it.


@inline
def pair_slot(state: State, left: int, right: int) -> int:
    """Where `pair_table` holds this pair, or would. No two pairs of bytes collide."""
    table, pairs = state.pair_table, state.pairs
    above_bytes = wrapping_multiply(((left >> 8) << 32) | (right >> 8), 0x2545F4914F6CDD1D)
    slot = ((((left << 8) | (right & 255)) + shift_right(above_bytes, 32)) * 40503) & (
        len(table) - 1
    )
    while table[slot] != NO_PAIR:
        if pairs[table[slot]].left == left and pairs[table[slot]].right == right:
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inline
def add_pair(state: State, left: int, right: int) -> int:
    pair = state.used[0].pairs
    state.used[0].pairs += 1
    state.pairs[pair].left, state.pairs[pair].right = left, right
    return pair


@inline
def _make_room(state: State, pair: int, sightings: int) -> None:
    state.pairs[pair].begin = state.pairs[pair].end = state.used[0].positions
    state.used[0].positions += sightings


@inline
def _place(state: State, pair: int, position: int) -> None:
    state.positions[state.pairs[pair].end] = position
    state.pairs[pair].end += 1


@inline
def _can_be_learned(state: State, left: int, right: int, count: int) -> bool:
    return count >= state.min_count and state.sizes[left] + state.sizes[right] <= state.max_size


@kernel
def count_pairs(state: State, learning: bool, first: int) -> int:
    """Count the pairs of the unmerged cells: all when learning, or else those in `pair_table`.

    Returns 0, or the cell to go on from once that table is larger.
    """
    cells, pairs, table = state.cells, state.pairs, state.pair_table
    for i in range(first, len(cells) - 1):
        left, right = cells[i].token, cells[i + 1].token
        if max(left, right) == state.edge:
            continue
        slot = pair_slot(state, left, right)
        if learning and table[slot] == NO_PAIR:
            if 2 * (state.used[0].pairs - 1) >= len(table):
                return i
            table[slot] = add_pair(state, left, right)
        pair = cells[i].pair = table[slot]
        pairs[pair].count += state.weights[i >> state.weight_shift]
        pairs[pair].end += 1
    return 0


@kernel
def refill_table(state: State) -> None:
    for pair in range(1, state.used[0].pairs):
        state.pair_table[pair_slot(state, state.pairs[pair].left, state.pairs[pair].right)] = pair


@kernel
def place_pairs(state: State, learning: bool) -> None:
    cells, pairs = state.cells, state.pairs
    for pair in range(1, state.used[0].pairs):
        entry = pairs[pair]
        _make_room(state, pair, entry.end)
        if learning and not _can_be_learned(state, entry.left, entry.right, entry.count):
            entry.count = 0
    for i in range(1, len(cells) - 1):
        if cells[i].pair != NO_PAIR:
            _place(state, cells[i].pair, i)


@inline
def merge(state: State, pair: int, learning: bool) -> None:
    """Replace a pair with the next token, from left to right, and index the pairs this creates."""
    token = state.used[0].tokens
    state.used[0].tokens += 1
    left, right = state.pairs[pair].left, state.pairs[pair].right
    state.spans[token] = min(state.spans[left] + state.spans[right], len(state.cells))
    state.sizes[token] = state.sizes[left] + state.sizes[right]
    n_sightings, n_seen = _replace(state, pair, token, learning)
    _name_new_pairs(state, token, n_seen, learning)
    _place_new_pairs(state, n_sightings)
    state.pairs[pair].count = 0


@inline
def _replace(state: State, pair: int, token: int, learning: bool) -> tuple[int, int]:
    """Rewrite the cells, and note each neighbour of the new token.

    When learning, a pair too rare to be tracked cannot turn into a commoner one, so it is skipped.
    """
    cells, positions = state.cells, state.positions
    begin, end = state.pairs[pair].begin, state.pairs[pair].end
    left_span, span = state.spans[state.pairs[pair].left], state.spans[token]
    noted = (0, 0)
    for at in range(begin, min(begin + _LOOK_AHEAD, end)):
        prefetch(cells, positions[at])
    for at in range(begin, end):
        ahead = positions[min(at + _LOOK_AHEAD, end - 1)]
        prefetch(cells, ahead - 2)
        prefetch(cells, ahead + span)
        start = positions[at]
        if cells[start].pair != pair:
            continue
        weight = state.weights[start >> state.weight_shift]
        middle, following = start + left_span, start + span
        before, after = cells[start - 1].token, cells[following].token
        previous = start - state.spans[before]
        left_pair, right_pair = cells[previous].pair, cells[middle].pair
        cells[previous].pair = cells[start].pair = cells[middle].pair = NO_PAIR
        cells[start].token = cells[following - 1].token = token
        if learning:
            # A neighbour that this merge has just made has lost its pair, but still counts.
            left_matters, right_matters = (
                left_pair != NO_PAIR or before == token,
                right_pair != NO_PAIR,
            )
        else:
            left_matters, right_matters = before != state.edge, after != state.edge
        if left_matters:
            noted = _note(state, noted, previous, 2 * before, left_pair, weight)
        if cells[following].pair == pair:
            # The next occurrence touches this one, and will note the pair between them.
            state.pairs[right_pair].count -= weight
        elif right_matters:
            noted = _note(state, noted, start, 2 * after + 1, right_pair, weight)
    return noted


@inline
def _note(
    state: State, noted: tuple[int, int], position: int, neighbour: int, old_pair: int, weight: int
) -> tuple[int, int]:
    n_sightings, n_seen = noted
    entry = state.neighbours[neighbour]
    state.seen[n_seen] = neighbour  # Kept only if it is new, which saves a branch.
    n_seen += entry.sightings == 0
    entry.weight += weight
    entry.sightings += 1
    entry.pair = old_pair
    prefetch(state.pairs, old_pair)
    state.sightings[n_sightings].position = position
    state.sightings[n_sightings].neighbour = neighbour
    return n_sightings + 1, n_seen


@inline
def _name_new_pairs(state: State, token: int, n_seen: int, learning: bool) -> None:
    """Move each neighbour's weight from its old pair to the pair that it forms with `token`."""
    for i in range(n_seen):
        neighbour = state.seen[i]
        entry = state.neighbours[neighbour]
        left, right = (token, neighbour >> 1) if neighbour & 1 else (neighbour >> 1, token)
        pair = NO_PAIR
        if learning:
            state.pairs[entry.pair].count -= entry.weight
            if _can_be_learned(state, left, right, entry.weight):
                pair = add_pair(state, left, right)
                state.pairs[pair].count = entry.weight
        else:
            pair = state.pair_table[pair_slot(state, left, right)]
        if pair != NO_PAIR:
            _make_room(state, pair, entry.sightings)
        entry.pair = pair
        entry.weight = entry.sightings = 0


@inline
def _place_new_pairs(state: State, n_sightings: int) -> None:
    sightings = state.sightings
    for i in range(n_sightings):
        prefetch(state.cells, sightings[min(i + _LOOK_AHEAD, n_sightings - 1)].position)
        pair = state.neighbours[sightings[i].neighbour].pair
        if pair != NO_PAIR:
            state.cells[sightings[i].position].pair = pair
            _place(state, pair, sightings[i].position)
