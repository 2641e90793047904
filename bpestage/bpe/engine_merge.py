"""Kernels that merge one pair. `engine_state` gives the invariants.

A neighbour is a token beside the merged pair, and a sighting is one occurrence of a neighbour. The
first pass rewrites the cells and notes each sighting. That tells how many positions each new pair
has, and a second pass stores those positions.
"""

from bpestage.bpe.engine_index import add_pair, can_be_learned
from bpestage.bpe.engine_state import NO_PAIR, State
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import likely, prefetch, select

_LOOK_AHEAD = 24  # How many positions ahead a cell is prefetched.
_LARGE = 16  # A merge is large from this many sightings per neighbour.

Noted = tuple[int, int]  # How many sightings, and how many neighbours.


@inline
def merge(state: State, pair: int, learning: bool) -> None:
    """Replace a pair with the next token, from left to right, and index the pairs this creates."""
    entry, token, first_new = state.pairs[pair], state.used[0].tokens, state.used[0].pairs
    state.used[0].tokens += 1
    state.used[0].visits += entry.end - entry.begin
    state.spans[token] = min(state.spans[entry.left] + state.spans[entry.right], len(state.cells))
    state.sizes[token] = state.sizes[entry.left] + state.sizes[entry.right]
    if not learning:
        _mark_expected(state, token, True)
    n_sightings, n_seen = _replace(state, pair, token, learning)
    if not learning:
        _mark_expected(state, token, False)
    # Dropping rare pairs revisits the cells, which after a large merge have left the CPU cache.
    drops = learning and n_sightings < _LARGE * n_seen
    if learning:
        _add_new_pairs(state, token, n_seen, drops)
    if drops:
        _renumber(state, n_sightings, first_new)
    _make_room(state, pair, n_seen)
    _place(state, n_sightings)
    entry.count, entry.end = 0, entry.begin


@inline
def _mark_expected(state: State, token: int, is_marked: bool) -> None:
    """For replay, mark or unmark each neighbour that a later merge will join with this token."""
    pair = state.first_expected[token]
    while pair != NO_PAIR:
        left, right = state.pairs[pair].left, state.pairs[pair].right
        state.neighbours[2 * left if right == token else 2 * right + 1].pair = pair * is_marked
        pair = state.next_expected[pair]


@inline
def _replace(state: State, pair: int, token: int, learning: bool) -> Noted:
    cells, positions, entry = state.cells, state.positions, state.pairs[pair]
    left, left_span, span = entry.left, state.spans[entry.left], state.spans[token]
    at, end, noted = entry.begin, entry.end, (0, 0)
    for ahead in range(at, min(at + _LOOK_AHEAD, end)):
        _ask_for(state, positions[ahead] - left_span, left_span, span)
    while at < end:
        _ask_for(state, positions[min(at + _LOOK_AHEAD, end - 1)] - left_span, left_span, span)
        start, at = positions[at] - left_span, at + 1
        if cells[start + left_span].pair != pair:
            continue
        following, on_left = start + span, 2 * cells[start - 1].token
        is_alone = (
            cells[select(cells[following].token == left, following + left_span, 0)].pair != pair
        )
        _rewrite(state, start, left_span, span, token)
        noted = _note(state, noted, start, on_left, learning)
        if not likely(is_alone):
            noted, following = _replace_run(state, noted, pair, token, following, learning)
            while at < end and positions[at] < following:
                at += 1
        noted = _note(state, noted, following, 2 * cells[following].token + 1, learning)
    return noted


@inline
def _replace_run(
    state: State, noted: Noted, pair: int, token: int, start: int, learning: bool
) -> tuple[Noted, int]:
    """Merge the back-to-back occurrences from `start` on. Returns `noted` and the run's end."""
    cells, left = state.cells, state.pairs[pair].left
    left_span, span = state.spans[left], state.spans[token]
    first, n_seen = _note(state, noted, start, 2 * token, learning)
    n_sightings, between = first, cells[start].pair
    while True:
        prefetch(cells, start + 4 * _LOOK_AHEAD * span)
        _rewrite(state, start, left_span, span, token)
        start += span
        if cells[start].token != left or cells[start + left_span].pair != pair:
            break
        cells[start].pair = state.sightings[n_sightings].pair = between
        state.sightings[n_sightings].position = start
        n_sightings += between != NO_PAIR
    entry = state.neighbours[2 * token]
    entry.weight += (n_sightings - first) * state.weights[(start - 1) >> state.weight_shift]
    entry.sightings += n_sightings - first
    return (n_sightings, n_seen), start


@inline
def _ask_for(state: State, start: int, left_span: int, span: int) -> None:
    prefetch(state.cells, start - 1)
    prefetch(state.cells, start + left_span)
    prefetch(state.cells, start + span)


@inline
def _rewrite(state: State, start: int, left_span: int, span: int, token: int) -> None:
    state.cells[start + left_span].pair = NO_PAIR
    state.cells[start].token = state.cells[start + span - 1].token = token


@inline
def _note(state: State, noted: Noted, position: int, neighbour: int, learning: bool) -> Noted:
    """Record the pair that the new token forms with this neighbour at `position`.

    When learning, a new pair gets the next free number. If the old pair here was too rare to be
    tracked, the new pair cannot be commoner and is not tracked either. When replaying, the pair is
    the one that a later merge expects, if any.
    """
    cell, entry, (n_sightings, n_seen) = state.cells[position], state.neighbours[neighbour], noted
    pair = cell.pair if learning else entry.pair
    if pair != NO_PAIR:
        is_new = entry.sightings == 0
        # Always written, to save a branch. It is kept only if the neighbour is new.
        state.seen[n_seen].neighbour, state.seen[n_seen].pair = neighbour, pair
        if learning:
            prefetch(state.pairs, pair)
            pair = entry.pair = select(is_new, state.used[0].pairs + n_seen, entry.pair)
            entry.weight += state.weights[position >> state.weight_shift]
        entry.sightings += 1
        state.sightings[n_sightings].position, state.sightings[n_sightings].pair = position, pair
        n_sightings, n_seen = n_sightings + 1, n_seen + is_new
    cell.pair = pair
    return n_sightings, n_seen


@inline
def _add_new_pairs(state: State, token: int, n_seen: int, drops: bool) -> None:
    """Move each neighbour's weight from its old pair to the pair that it forms with `token`."""
    for i in range(n_seen):
        seen = state.seen[i]
        weight, is_on_right = state.neighbours[seen.neighbour].weight, seen.neighbour & 1
        left = select(is_on_right, token, seen.neighbour >> 1)
        right = select(is_on_right, seen.neighbour >> 1, token)
        state.pairs[seen.pair].count -= weight
        count, seen.pair = weight * can_be_learned(state, left, right, weight), NO_PAIR
        if count or not drops:
            seen.pair = add_pair(state, left, right)
            state.pairs[seen.pair].count = count


@inline
def _renumber(state: State, n_sightings: int, first_new: int) -> None:
    for i in range(n_sightings):
        sighting = state.sightings[i]
        pair = state.seen[sighting.pair - first_new].pair
        state.cells[sighting.position].pair = sighting.pair = pair


@inline
def _make_room(state: State, merged: int, n_seen: int) -> None:
    """Give each new pair a slice of `positions`.

    The merged pair's slice is reused while it lasts, because it is in the CPU cache.
    """
    used, free, free_end = state.used[0], state.pairs[merged].begin, state.pairs[merged].end
    for i in range(n_seen):
        entry, pair = state.neighbours[state.seen[i].neighbour], state.seen[i].pair
        size = entry.sightings * (pair != NO_PAIR)
        fits = free + size <= free_end
        state.pairs[pair].begin = state.pairs[pair].end = select(fits, free, used.positions)
        free, used.positions = free + fits * size, used.positions + (not fits) * size
        entry.weight = entry.sightings = 0
    state.pairs[NO_PAIR].end = 0


@inline
def _place(state: State, n_sightings: int) -> None:
    for i in range(n_sightings):
        position, pair = state.sightings[i].position, state.sightings[i].pair
        place = state.pairs[pair].end
        state.pairs[pair].end = place + (pair != NO_PAIR)
        state.positions[place] = position
