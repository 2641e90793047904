"""Merges many short pre-tokens at once, each in a lane of its own.

Within a pre-token, each merge waits for the previous merge's rank lookups, which miss the CPU
caches. So each round makes one merge in every lane, and the lookups of all lanes overlap.
"""

from typing import NamedTuple

import numpy as np

from bpestage.bpe.ranks import NO_RANK, NO_TOKEN, Ranks, pair_of, place_of, rank_at, token_of
from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline
from bpestage.core.jit.ids import Ids, set_id
from bpestage.core.jit.intrinsics import lowest_of_16, prefetch

LANE_SYMBOLS = 255
_DONE = NO_RANK << 8


class Lanes(NamedTuple):
    """One linked list of tokens for each lane, end to end.

    Each list is padded to a multiple of 16 positions, and ends in NO_TOKEN.
    """

    starts: Int32s  # Indexed by lane, like the next two.
    active: Int32s
    best: Int32s
    tokens: Int32s  # Indexed by position, like the next three.
    following: Int32s
    previous: Int32s
    keys: Int32s  # For the pair that starts here: its rank, then 8 bits of position in the lane.
    asked: Int32s  # For each pending lookup: the pair's position, table place and packed IDs.
    places: Int32s
    pairs: Int64s


def new_lanes(n_lanes: int) -> Lanes:
    size = 16 + n_lanes * (LANE_SYMBOLS + 1)
    starts, active, best = np.full((3, n_lanes + 1), 16, np.int32)
    tokens, following, previous, keys, asked, places = np.empty((6, size), np.int32)
    tokens[15] = NO_TOKEN
    pairs = np.empty(size, np.int64)
    return Lanes(starts, active, best, tokens, following, previous, keys, asked, places, pairs)


@inline
def add_bytes(ranks: Ranks, lanes: Lanes, lane: int, text: Bytes, start: int, size: int) -> None:
    """Fill the next lane with bytes that each have a token."""
    first = _open(lanes, lane, size)
    for i in range(size):
        byte, at = text[start + i], first + i
        lanes.tokens[at] = ranks.alphabet.byte_ids[byte]
        lanes.following[at], lanes.previous[at] = at + 1, at - 1
        lanes.keys[at] = (
            ranks.byte_ranks[(byte << 8) | text[start + min(i + 1, size - 1)]] << 8
        ) | i
    lanes.keys[first + size - 1] |= _DONE


@inline
def add_symbols(lanes: Lanes, lane: int, size: int, n_asked: int) -> int:
    """Open a lane whose tokens the caller has put at `starts[lane]`. Returns the new `n_asked`."""
    first = _open(lanes, lane, size)
    for at in range(first, first + size):
        lanes.following[at], lanes.previous[at] = at + 1, at - 1
        lanes.keys[at] = _DONE | (at - first)
        n_asked = _ask(lanes, at, lanes.tokens[at], lanes.tokens[at + 1], n_asked)
    return n_asked


@inline
def _open(lanes: Lanes, lane: int, size: int) -> int:
    first = lanes.starts[lane]
    end = lanes.starts[lane + 1] = first + (size | 15) + 1
    for at in range(end - 16, end):
        lanes.keys[at] = _DONE
    lanes.tokens[first + size] = lanes.tokens[end - 1] = NO_TOKEN
    lanes.active[lane] = lane
    return first


@inline
def _ask(lanes: Lanes, at: int, left: int, right: int, n_asked: int) -> int:
    pair = pair_of(left, right)  # Negative at a lane's edge. Then it is not kept.
    lanes.asked[n_asked], lanes.pairs[n_asked] = at, pair
    return n_asked + (pair >= 0)


@inline
def merge_lanes(ranks: Ranks, lanes: Lanes, n_active: int, n_asked: int) -> None:
    keys = lanes.keys
    while n_active:
        for i in range(n_asked):
            place = lanes.places[i] = place_of(ranks, lanes.pairs[i])
            prefetch(ranks.entries, place)
        for i in range(n_asked):
            rank, at = rank_at(ranks, lanes.places[i], lanes.pairs[i]), lanes.asked[i]
            keys[at] = (rank << 8) | (keys[at] & 255)
        n_active, n_asked = _choose(ranks, lanes, n_active), 0
        for i in range(n_active):
            at = lanes.starts[lanes.active[i]] + (lanes.best[i] & 255)
            absorbed, before = lanes.following[at], lanes.previous[at]
            after, token = lanes.following[absorbed], token_of(ranks, lanes.best[i] >> 8)
            lanes.tokens[at], lanes.following[at], lanes.previous[after] = token, after, at
            keys[at] |= _DONE
            keys[absorbed] = _DONE
            n_asked = _ask(lanes, before, lanes.tokens[before], token, n_asked)
            n_asked = _ask(lanes, at, token, lanes.tokens[after], n_asked)


@inline
def _choose(ranks: Ranks, lanes: Lanes, n_active: int) -> int:
    """Find each lane's next merge, and keep the lanes that have one."""
    n = 0
    for i in range(n_active):
        lane = lanes.active[i]
        at = lanes.starts[lane]
        best = lowest_of_16(lanes.keys, at)
        while at + 16 < lanes.starts[lane + 1]:
            at += 16
            best = min(best, lowest_of_16(lanes.keys, at))
        prefetch(ranks.tokens, min(best >> 8, len(ranks.tokens)))
        lanes.active[n], lanes.best[n] = lane, best
        n += best < _DONE
    return n


@inline
def write_lane(lanes: Lanes, lane: int, out: Ids, n: int) -> int:
    """Write a lane's tokens from out[n] on. Returns the new n."""
    at = lanes.starts[lane]
    while lanes.tokens[at] != NO_TOKEN:
        set_id(out, n, lanes.tokens[at])
        n, at = n + 1, lanes.following[at]
    return n
