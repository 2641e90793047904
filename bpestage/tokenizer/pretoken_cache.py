"""One thread's cache from pre-tokens to their tokens.

Entries lie end to end in order of arrival. So the common pre-tokens share a few pages, and no
memory is touched before it is needed. A small hash directory finds the entries. An entry holds a
`pretoken_table` key, the size of its tokens in bytes, those tokens, and then the pre-token itself
if it is long.

Pre-tokens are looked up a block at a time, in passes, so that the loads of each pass overlap.
"""

from typing import NamedTuple

import numpy as np

from bpestage.bpe.lanes import LANE_SYMBOLS
from bpestage.core.arrays import Bytes, Int32s, Int64s, reserve
from bpestage.core.jit import inline, prepacked
from bpestage.core.jit.bits import append_ones
from bpestage.core.jit.intrinsics import bytes_between, copy_bytes, load_word, prefetch, shift_right
from bpestage.text.counts import pretoken_table as pt

BLOCK = 2048
SLOTS = 1 << 20  # Up to 40 MiB for each thread.
COPIED_BYTES = 16  # At least this much of an entry's tokens is copied: a fixed size is quicker.
NO_ENTRY = 0  # A dummy entry, whose size is larger than any real one.
TOKENS = 20  # The offset of the tokens in an entry.

_SIZE = 16
_LOOK_AHEAD = 64
_MIX = 0x369DEA0F31A53F85  # Unlike the counter's hash, since pre-tokens may come in its order.
_BLOCK_BYTES = BLOCK * (TOKENS + 5 * LANE_SYMBOLS + 4) + COPIED_BYTES
_DRAFTS = 64  # Where the drafts start: temporary entries for a block's new pre-tokens.
_FINISHED = _DRAFTS + BLOCK * (TOKENS + LANE_SYMBOLS + 4)
_ENTRIES, _END = range(2)


class Cache(NamedTuple):
    directory: Int32s  # By slot: where an entry starts.
    hash_shift: int
    entries: Bytes
    used: Int64s
    masks: Int64s
    keys: Int64s  # Two words for each pre-token of the block. The next three have one item each.
    slots: Int32s
    found: Int32s
    is_stray: Bytes
    strays: Int32s  # The pre-tokens of the block that were not found at once.
    missed: Int32s  # The pre-tokens of the block that are not in the cache.


def new_cache() -> Cache:
    """Make a cache. It clears itself when half its slots are taken, or 32 bytes per slot."""
    slots = SLOTS
    entries = reserve(_FINISHED + _BLOCK_BYTES + 32 * slots, np.uint8)
    entries[_SIZE : _SIZE + 2] = 255
    directory, used = reserve(slots, np.int32), np.array([0, _FINISHED], np.int64)
    keys, is_stray = np.empty(2 * BLOCK, np.int64), np.zeros(BLOCK, np.uint8)
    own_slots, found, strays, missed = np.zeros((4, BLOCK + _LOOK_AHEAD), np.int32)
    shift = 65 - slots.bit_length()
    block = keys, own_slots, found, is_stray, strays, missed
    return prepacked(Cache(directory, shift, entries, used, pt.MASKS, *block))


@inline
def look_up(cache: Cache, text: Bytes, bounds: Int32s, first: int, stop: int) -> tuple[int, int]:
    """Fill `found` for a block. Returns how many pre-tokens found a draft, and how many are new.

    `strays` lists the first group, and `missed` the second. The caller must call `finish` for each
    new pre-token, and then `settle` once.
    """
    _make_room(cache)
    start, longest = bounds[first], pt.longest_to_load(text, bounds[stop])
    for i in range(stop - first):
        size = bounds[first + i + 1] - start
        low, high = pt.quick_key_of(cache.masks, longest, text, start, size)
        slot = shift_right(pt.hash_of(low, high, _MIX), cache.hash_shift)
        prefetch(cache.directory, slot)
        cache.keys[2 * i], cache.keys[2 * i + 1], cache.slots[i] = low, high, slot
        start += size
    for i in range(stop - first):
        ahead = cache.directory[cache.slots[i + _LOOK_AHEAD]]  # Past the end, an old slot or 0.
        prefetch(cache.entries, ahead)
        prefetch(cache.entries, ahead + TOKENS + COPIED_BYTES - 1)
        entry = cache.found[i] = cache.directory[cache.slots[i]]
        is_long = cache.keys[2 * i + 1] >> 60
        cache.is_stray[i] = (_difference(cache, entry, i) | is_long) != 0
    n_strays = 0
    for i in range(0, stop - first, 64):
        strays = bytes_between(cache.is_stray, i, 1, 1) & shift_right(
            -1, max(i + 64 + first - stop, 0)
        )
        n_strays = append_ones(cache.strays, n_strays, i, strays)
    return _find_strays(cache, text, bounds, first, n_strays)


@inline
def _find_strays(
    cache: Cache, text: Bytes, bounds: Int32s, first: int, n_strays: int
) -> tuple[int, int]:
    n_drafted, n_missed, draft = 0, 0, _DRAFTS
    for stray in range(n_strays):
        i = cache.strays[stray]
        start, entry = bounds[first + i], _probe(cache, i, text, bounds[first + i])
        if entry == NO_ENTRY and 0 < bounds[first + i + 1] - start <= LANE_SYMBOLS:
            entry, draft = draft, _write(cache, draft, i, 0, text, start)
            cache.missed[n_missed] = i
            n_missed += 1
        cache.found[i], cache.strays[n_drafted] = entry, i
        n_drafted += _DRAFTS <= entry < _FINISHED
    return n_drafted, n_missed


@inline
def _probe(cache: Cache, i: int, text: Bytes, start: int) -> int:
    """Probe for pre-token i, and return its entry or NO_ENTRY. Its slot is left at that place."""
    while True:
        entry = cache.directory[cache.slots[i]]
        if entry == NO_ENTRY:
            return entry
        if not _difference(cache, entry, i):
            pretoken = entry + TOKENS + size_of(cache, entry)
            if pt.is_pretoken_at(cache.entries, pretoken, cache.keys[2 * i + 1], text, start):
                return entry
        cache.slots[i] = (cache.slots[i] + 1) & (len(cache.directory) - 1)


@inline
def _difference(cache: Cache, entry: int, i: int) -> int:
    low, high = key_in_block(cache, i)
    return (load_word(cache.entries, entry) ^ low) | (load_word(cache.entries, entry + 8) ^ high)


@inline
def key_in_block(cache: Cache, i: int) -> tuple[int, int]:
    return cache.keys[2 * i], cache.keys[2 * i + 1]


@inline
def size_of(cache: Cache, entry: int) -> int:
    return load_word(cache.entries, entry + _SIZE) & 0xFFFF


@inline
def next_tokens(cache: Cache) -> int:
    """The offset in `entries` where the caller writes the next entry's tokens, before `finish`."""
    return cache.used[_END] + TOKENS


@inline
def finish(cache: Cache, i: int, size: int, text: Bytes, start: int) -> None:
    cache.used[_END] = _write(cache, cache.used[_END], i, size, text, start)
    cache.used[_ENTRIES] += 1


@inline
def settle(cache: Cache, n_drafted: int) -> None:
    for stray in range(n_drafted):
        cache.found[cache.strays[stray]] = cache.directory[cache.slots[cache.strays[stray]]]


@inline
def _write(cache: Cache, entry: int, i: int, size: int, text: Bytes, start: int) -> int:
    """Write an entry except for its tokens. Returns where the next entry can start."""
    cache.directory[cache.slots[i]] = entry
    copy_bytes(cache.entries, entry, cache.keys, 16 * i, 16)
    cache.entries[entry + _SIZE], cache.entries[entry + _SIZE + 1] = size, size >> 8
    end, pretoken_size = entry + TOKENS + size, pt.size_of(cache.keys[2 * i + 1])
    if pretoken_size > pt.SHORT:
        copy_bytes(cache.entries, end, text, start, pretoken_size)
        end += pretoken_size
    return (end + 3) & -4


@inline
def _make_room(cache: Cache) -> None:
    is_crowded = 2 * (cache.used[_ENTRIES] + BLOCK) > len(cache.directory)
    if is_crowded or cache.used[_END] + _BLOCK_BYTES > len(cache.entries):
        for slot in range(len(cache.directory)):
            cache.directory[slot] = NO_ENTRY
        cache.used[_ENTRIES], cache.used[_END] = 0, _FINISHED
