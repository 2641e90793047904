"""A hash table keyed by pre-tokens, for counting them and for finding their IDs.

An entry is four 64-bit words. A pre-token of up to 15 bytes is its own key, so finding it touches
one cache line. A longer pre-token is keyed by a hash, and compared with its copy in the arena.
"""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, reserve
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import (
    copy_bytes,
    likely,
    load_word,
    prefetch,
    shift_right,
    signed,
    wrapping_add,
    wrapping_multiply,
)

WIDTH = 4
LOW, HIGH, PLACE, VALUE = range(WIDTH)  # An entry's words. HIGH is 0 where there is no entry.
ENTRIES, ARENA_BYTES = range(2)  # The words of `used`.
BLOCK = 256  # Pre-tokens whose entries are prefetched together.

SHORT = 15
_LONG_TAG = 0x7F << 56
_MIX_LOW, _MIX_HIGH = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D
# Masks of a 16-byte load, by size.
_OWN_BITS = [(1 << (8 * size)) - 1 for size in range(SHORT + 1)]
MASKS = np.array([*map(signed, _OWN_BITS), *(signed(bits >> 64) for bits in _OWN_BITS)])


class PretokenTable(NamedTuple):
    words: Int64s
    hash_shift: int
    arena: Bytes
    used: Int64s
    keys: Int64s  # For the current block: the low words, the high words, then the home entries.
    # By size, the bits of the first word that belong to a pre-token; then the second's.
    masks: Int64s


def new_table(slots: int, arena_bytes: int) -> PretokenTable:
    """Make an empty table. `slots` must be a power of two."""
    words = reserve(slots * WIDTH, np.int64)
    shift = 64 - (len(words) - 1).bit_length()
    used, keys = np.zeros(2, np.int64), np.zeros(3 * BLOCK, np.int64)
    return PretokenTable(words, shift, reserve(arena_bytes, np.uint8), used, keys, MASKS)


@inline
def has_room(table: PretokenTable, entries: int, arena_bytes: int) -> bool:
    fits = 2 * (table.used[ENTRIES] + entries) * WIDTH <= len(table.words)
    return fits and table.used[ARENA_BYTES] + arena_bytes <= len(table.arena)


@inline
def key_of(text: Bytes, start: int, size: int) -> tuple[int, int]:
    low = high = 0
    if size > SHORT:
        for at in range(start, start + size - 8, 8):
            low = wrapping_multiply(low ^ load_word(text, at), _MIX_LOW)
            low ^= shift_right(low, 32)
        return low ^ load_word(text, start + size - 8), _LONG_TAG | size
    for i in range(min(size, 8)):
        low |= text[start + i] << (8 * i)
    for i in range(size - 8):
        high |= text[start + 8 + i] << (8 * i)
    return low, high | (size << 56)


@inline
def longest_to_load(text: Bytes, end: int) -> int:
    """The largest size whose key may be read by a 16-byte load, for pre-tokens up to `end`.

    It is -1 if such a load could run past the end of the text.
    """
    return SHORT if end + 16 <= len(text) else -1


@inline
def quick_key_of(
    masks: Int64s, longest: int, text: Bytes, start: int, size: int
) -> tuple[int, int]:
    if likely(size <= longest):
        high = load_word(text, start + 8) & masks[16 + size]
        return load_word(text, start) & masks[size], high | (size << 56)
    return key_of(text, start, size)


@inline
def hash_of(low: int, high: int, mix: int) -> int:
    return wrapping_add(wrapping_multiply(low, mix), wrapping_multiply(high, _MIX_HIGH))


@inline
def home_of(table: PretokenTable, low: int, high: int) -> int:
    return shift_right(hash_of(low, high, _MIX_LOW), table.hash_shift) & -WIDTH


@inline
def prepare_block(table: PretokenTable, text: Bytes, bounds: Int32s, first: int, stop: int) -> None:
    """Fill `keys` for these pre-tokens, and start loading their entries."""
    keys, start, longest = table.keys, bounds[first], longest_to_load(text, bounds[stop])
    for i in range(stop - first):
        size = bounds[first + i + 1] - start
        low, high = quick_key_of(table.masks, longest, text, start, size)
        home = home_of(table, low, high)
        prefetch(table.words, home)
        keys[i], keys[BLOCK + i], keys[2 * BLOCK + i] = low, high, home
        start += size


@inline
def is_at_home(table: PretokenTable, i: int) -> bool:
    """Whether pre-token i of the block is short and in its home entry, as most are."""
    keys, home = table.keys, home_in_block(table, i)
    difference = (table.words[home + LOW] ^ keys[i]) | (table.words[home + HIGH] ^ keys[BLOCK + i])
    long_bits = keys[BLOCK + i] >> 60  # Only _LONG_TAG reaches that high.
    return (difference | long_bits) == 0


@inline
def home_in_block(table: PretokenTable, i: int) -> int:
    return table.keys[2 * BLOCK + i]


@inline
def key_in_block(table: PretokenTable, i: int) -> tuple[int, int]:
    return table.keys[i], table.keys[BLOCK + i]


@inline
def find(table: PretokenTable, low: int, high: int, entry: int, text: Bytes, start: int) -> int:
    """Probe from `entry` on. Returns the pre-token's entry, or the empty one where it belongs."""
    words = table.words
    while True:
        if ((words[entry + LOW] ^ low) | (words[entry + HIGH] ^ high)) == 0:
            if is_pretoken_at(table.arena, words[entry + PLACE], high, text, start):
                return entry
        elif not words[entry + HIGH]:
            return entry
        entry = (entry + WIDTH) & (len(words) - 1)


@inline
def value_of(table: PretokenTable, low: int, high: int, text: Bytes, start: int) -> int:
    """Return the pre-token's value, or -1 if it is missing. In a table of IDs, -1 is NO_TOKEN."""
    entry = find(table, low, high, home_of(table, low, high), text, start)
    return table.words[entry + VALUE] if table.words[entry + HIGH] else -1


@inline
def insert(table: PretokenTable, entry: int, low: int, high: int, text: Bytes, start: int) -> None:
    place, size = table.used[ARENA_BYTES], size_of(high)
    table.words[entry + LOW], table.words[entry + HIGH] = low, high
    table.words[entry + PLACE] = place
    copy_bytes(table.arena, place, text, start, size)
    table.used[ENTRIES] += 1
    table.used[ARENA_BYTES] += size


@inline
def size_of(high: int) -> int:
    return high >> 56 if high < _LONG_TAG else high ^ _LONG_TAG


@inline
def is_pretoken_at(stored: Bytes, place: int, high: int, text: Bytes, start: int) -> bool:
    """Whether the pre-token equals the stored one, given that their keys are equal.

    Equal keys already settle short pre-tokens, and the last eight bytes of long ones.
    """
    difference = 0
    for i in range(0, (high ^ _LONG_TAG) - 8 if high >= _LONG_TAG else 0, 8):
        difference |= load_word(stored, place + i) ^ load_word(text, start + i)
    return difference == 0
