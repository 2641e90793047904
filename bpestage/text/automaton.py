"""Finds the longest token that starts at every position, in time linear in the text.

This is an Aho-Corasick automaton of the reversed tokens, run over the reversed text. Its state at a
position is the longest text from there that is a suffix of some token. Each state stores the
longest token that is a prefix of its text.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, Ragged, reserve
from bpestage.core.errors import InputError
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import prefetch, select

NO_TOKEN = -1
MAX_BYTES = 1 << 28  # The limit for all tokens together.

# A double array: the child of a node by a byte is at `base + byte`, if that node's `parent` agrees.
# So one step touches one cache line.
_NODE = np.dtype([("base", "i4"), ("parent", "i4"), ("fallback", "i4"), ("token", "i4")])
ROOT, _UNUSED = 1, 0
# Lanes are stretches of the text that advance in turn, so that their cache misses overlap.
_LANE = np.dtype([("node", "i8"), ("at", "i8"), ("stop", "i8")])
_MIN_LANES, _MAX_LANES = 8, 32
_SEARCH = 512  # How far back to look for room for a node's children.

Nodes = Annotated[Array, _NODE]
Lanes = Annotated[Array, _LANE]


class Automaton(NamedTuple):
    nodes: Nodes
    sizes: Int64s  # Each token's length in bytes.
    longest: int

    @classmethod
    def of(cls, tokens: Sequence[bytes]) -> "Automaton":
        """Build the automaton for distinct, non-empty tokens. A token's number is its index."""
        backwards = [token[::-1] for token in tokens]
        order = sorted(range(len(tokens)), key=backwards.__getitem__)
        rows = Ragged.of_bytes([backwards[i] for i in order])
        sizes = np.array(list(map(len, tokens)), np.int64)
        nodes = _nodes_of(rows, np.array(order, np.int64), has_fallbacks=True)
        return cls(nodes, sizes, int(sizes.max(initial=0)))

    def longest_at_each(self, text: Bytes, bounds: Int64s) -> Int32s:
        """Return the longest token that starts at each byte, or NO_TOKEN.

        `bounds` divide the whole text into stretches, and no token crosses a bound.
        """
        found = np.empty(len(text), np.int32)
        _match(self, text, bounds, found, np.empty(_MAX_LANES, _LANE))
        return found


def trie_of(ids: Mapping[bytes, int]) -> Nodes:
    """A plain trie, which reads forwards. A node's `token` is the ID of its text, or NO_TOKEN."""
    tokens = sorted(ids)
    numbers = np.array([ids[token] for token in tokens], np.int64)
    return _nodes_of(Ragged.of_bytes(tokens), numbers, has_fallbacks=False)


def _nodes_of(rows: Ragged, numbers: Int64s, has_fallbacks: bool) -> Nodes:
    if len(rows.values) > MAX_BYTES:
        raise InputError(f"the tokens together pass the limit of {MAX_BYTES >> 20} MiB")
    queue, used, room = reserve(4 * len(rows.values) + 4, np.int32), 0, len(rows.values) + 1024
    while not used:
        room *= 2
        nodes = reserve(room, _NODE)
        used = _build(nodes, rows.values, rows.offsets, numbers, queue, has_fallbacks)
    return nodes[:used]


@inline
def child_of(nodes: Nodes, node: int, byte: int) -> int:
    """The node that the byte leads to, or 0 if there is none."""
    child = nodes[node].base + byte
    return child if nodes[child].parent == node else _UNUSED


@inline
def _step(nodes: Nodes, node: int, byte: int) -> int:
    while True:
        child = nodes[node].base + byte
        if nodes[child].parent == node:
            return child
        if node == ROOT:
            return ROOT
        node = nodes[node].fallback


@inline
def longest_from(automaton: Automaton, text: Bytes, at: int, end: int) -> int:
    """Return the longest token that starts at `at`, or NO_TOKEN.

    The automaton must be built from reversed tokens, so that its trie reads forwards.
    """
    nodes, node, longest = automaton.nodes, ROOT, NO_TOKEN
    for i in range(at, end):
        node = child_of(nodes, node, text[i])
        if not node:
            break
        token = nodes[node].token
        if token != NO_TOKEN and automaton.sizes[token] == i + 1 - at:
            longest = token
    return longest


@kernel
def _build(
    nodes: Nodes, data: Bytes, offsets: Int64s, tokens: Int64s, queue: Int32s, has_fallbacks: bool
) -> int:
    """Build the trie level by level, from sorted rows.

    Returns the number of nodes in use, or 0 if `nodes` is too small. Each queue entry is four
    numbers: a node, its depth, and the start and stop of the rows below it.
    """
    nodes[ROOT].token, nodes[ROOT].fallback = NO_TOKEN, ROOT
    queue[0], queue[1], queue[2], queue[3] = ROOT, 0, 0, len(tokens)
    head, tail, first_free, end = 0, 4, 256, 256
    while head < tail:
        node, depth, row, stop = queue[head], queue[head + 1], queue[head + 2], queue[head + 3]
        head += 4
        if row == stop:
            continue
        if end + 512 > len(nodes):
            return 0
        while nodes[first_free].parent != _UNUSED:
            first_free += 1
        is_chain = data[offsets[row] + depth] == data[offsets[stop - 1] + depth]
        start = first_free if is_chain else max(first_free, end - _SEARCH)
        base = nodes[node].base = _find_room(nodes, data, offsets, depth, row, stop, start)
        while row < stop:
            byte, after = data[offsets[row] + depth], _group_end(data, offsets, depth, row, stop)
            child = nodes[base + byte]
            falls_back = has_fallbacks and node != ROOT
            child.fallback = _step(nodes, nodes[node].fallback, byte) if falls_back else ROOT
            is_token = offsets[row + 1] - offsets[row] == depth + 1
            child.parent, child.token = (
                node,
                tokens[row] if is_token else nodes[child.fallback].token,
            )
            queue[tail], queue[tail + 1] = base + byte, depth + 1
            queue[tail + 2], queue[tail + 3] = row + is_token, after
            row, tail, end = after, tail + 4, max(end, base + byte + 1)
    return end + 256


@inline
def _group_end(data: Bytes, offsets: Int64s, depth: int, row: int, stop: int) -> int:
    """The first row from `row` on with another byte at this depth."""
    byte, low = data[offsets[row] + depth], row + 1
    while low < stop:
        middle = (low + stop) >> 1
        low, stop = (middle + 1, stop) if data[offsets[middle] + depth] == byte else (low, middle)
    return low


@inline
def _find_room(
    nodes: Nodes, data: Bytes, offsets: Int64s, depth: int, first: int, stop: int, start: int
) -> int:
    """The lowest base that puts the first child at `start` or later, and each on an unused node."""
    base, row = start - data[offsets[first] + depth], first
    while row < stop:
        if nodes[base + data[offsets[row] + depth]].parent == _UNUSED:
            row = _group_end(data, offsets, depth, row, stop)
        else:
            base, row = base + 1, first
    return base


@kernel
def _match(automaton: Automaton, text: Bytes, bounds: Int64s, found: Int32s, lanes: Lanes) -> None:
    nodes = automaton.nodes
    for i in range(len(bounds) - 1):
        start, end = bounds[i], bounds[i + 1]
        n_lanes = min(_MAX_LANES, (end - start) // (4 * automaton.longest + 64))
        if n_lanes < _MIN_LANES:
            _run_back(nodes, ROOT, text, start, end, found)
            continue
        for number in range(n_lanes):
            lane = lanes[number]
            lane.stop = start + (end - start) * number // n_lanes
            lane.at = start + (end - start) * (number + 1) // n_lanes
            # A lane's state depends only on the `longest` bytes after it.
            reach = min(lane.at + automaton.longest, end)
            lane.node = _run_back(nodes, ROOT, text, lane.at, reach, found)
        while n_lanes:
            _advance(nodes, text, found, lanes, n_lanes)
            n_lanes = _drop_finished(lanes, n_lanes)


@inline
def _advance(nodes: Nodes, text: Bytes, found: Int32s, lanes: Lanes, n_lanes: int) -> None:
    """Advance all lanes in rounds.

    In a round, each lane takes a byte or falls back, branch-free.
    """
    rounds = len(text)
    for number in range(n_lanes):
        rounds = min(rounds, lanes[number].at - lanes[number].stop)
    for _ in range(rounds):
        for number in range(n_lanes):
            node, at = lanes[number].node, lanes[number].at
            prefetch(nodes, nodes[node].base + text[at - 1])
            prefetch(nodes, nodes[node].fallback)
        for number in range(n_lanes):
            node, at = lanes[number].node, lanes[number].at
            child, fallback = nodes[node].base + text[at - 1], nodes[node].fallback
            has_child = nodes[child].parent == node
            following = select(has_child, child, fallback)
            lanes[number].node, lanes[number].at = following, at - (has_child | (node == ROOT))
            found[at - 1] = nodes[following].token


@inline
def _drop_finished(lanes: Lanes, n_lanes: int) -> int:
    kept = 0
    for number in range(n_lanes):
        lane, place = lanes[number], lanes[kept]
        place.node, place.at, place.stop = lane.node, lane.at, lane.stop
        kept += lane.at > lane.stop
    return kept


@inline
def _run_back(nodes: Nodes, node: int, text: Bytes, start: int, end: int, found: Int32s) -> int:
    for at in range(end - 1, start - 1, -1):
        node = _step(nodes, node, text[at])
        found[at] = nodes[node].token
    return node
