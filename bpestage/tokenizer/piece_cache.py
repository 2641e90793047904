"""The encoder's inner loop: most pieces have been seen before, and their tokens are copied."""

from typing import NamedTuple

from bpestage.arrays import Bytes, Int32s, Int64s
from bpestage.bpe import lanes
from bpestage.bpe.lanes import LANE_SYMBOLS, Lanes
from bpestage.bpe.piece_merge import Links, merge_symbols
from bpestage.bpe.ranks import NO_TOKEN, Ranks
from bpestage.bpe.symbols import is_plain, put_symbols
from bpestage.counts import piece_table as pt
from bpestage.counts.piece_table import (
    ARENA_BYTES,
    BLOCK,
    HIGH,
    PLACE,
    PLACE_BITS,
    VALUE,
    PieceTable,
)
from bpestage.jit import inline, kernel
from bpestage.jit.ids import Ids, set_id
from bpestage.jit.intrinsics import copy_bytes, likely, prefetch
from bpestage.split.pieces import Pieces
from bpestage.split.scan import Scanner, scan_stretch

# An entry fills a cache line. Tokens that do not fit in it lie in the arena, at its VALUE.
_WIDTH = 8
INLINE_BYTES = 8 * (_WIDTH - VALUE)
_MAX_CACHED_PIECE = 1024
_BLOCK_ARENA_BYTES = BLOCK * _MAX_CACHED_PIECE * 5


class Tables(NamedTuple):
    """What all threads share."""

    ranks: Ranks
    whole: PieceTable  # Pieces that have an ID without merging.


class Memory(NamedTuple):
    """What each thread has to itself."""

    cache: PieceTable
    links: Links
    lanes: Lanes
    missed: Int64s  # For the new pieces of a block: the number and the entry of each.


def new_cache(slots: int, most_slots: int) -> PieceTable:
    """A cache, which starts afresh when it is half full. Its arena will do for `most_slots`."""
    return pt.new_table(slots, _WIDTH, 32 * most_slots + _BLOCK_ARENA_BYTES)


class Framing(NamedTuple):
    """The tokens that are written without merging."""

    added_ids: Int32s  # By the number of an added token.
    end_of_text: int
    n_ending: int  # So many documents get it, from the first on.


@kernel
def encode_documents(
    tables: Tables, memory: Memory, pieces: Pieces, framing: Framing, out: Ids, offsets: Int64s
) -> None:
    """Document d becomes out[offsets[d] : offsets[d + 1]]."""
    n = passed = offsets[0] = 0
    for document in range(len(pieces.firsts) - 1):
        first, last = pieces.firsts[document], pieces.firsts[document + 1]
        while first < last:
            stop = min(pieces.added[passed], last) if passed < len(pieces.added) else last
            n = _encode(tables, memory, pieces.text, pieces.bounds, first, stop, out, n)
            if stop < last:
                set_id(out, n, framing.added_ids[pieces.numbers[passed]])
                n, passed = n + 1, passed + 1
            first = stop + 1
        if document < framing.n_ending:
            set_id(out, n, framing.end_of_text)
            n += 1
        offsets[document + 1] = n


@kernel
def scan_and_encode(
    scanner: Scanner,
    tables: Tables,
    memory: Memory,
    text: Bytes,
    size: Int64s,
    bounds: Int32s,
    out: Ids,
) -> int:
    """One plain document in one call, for short ones, where the call is most of the cost."""
    bounds[0] = 0
    n_pieces = scan_stretch(scanner, text, size[0], bounds, 0)
    return _encode(tables, memory, text, bounds, 0, n_pieces, out, 0)


@inline
def _encode(
    tables: Tables,
    memory: Memory,
    text: Bytes,
    bounds: Int32s,
    first: int,
    last: int,
    out: Ids,
    n: int,
) -> int:
    """Encode the pieces from `first` up to `last` into out[n:], and return the new n."""
    cache, shift = memory.cache, out.width >> 1
    written = n << shift
    for block in range(first, last, BLOCK):
        stop = min(block + BLOCK, last)
        if not pt.has_room(cache, BLOCK, _BLOCK_ARENA_BYTES):
            _clear(cache)
        pt.prepare_block(cache, text, bounds, block, stop)
        for i in range(stop - block):
            entry = pt.home_in_block(cache, i)
            size = cache.words[entry + PLACE] >> PLACE_BITS
            if likely(pt.is_at_home(cache, i)) and likely(size <= INLINE_BYTES):
                _copy_inline(cache, entry, out.raw, written)
            else:
                size = _find_or_encode(tables, memory, text, bounds, block, i, stop, out, written)
            written += size
    return written >> shift


@inline
def _find_or_encode(
    tables: Tables,
    memory: Memory,
    text: Bytes,
    bounds: Int32s,
    block: int,
    i: int,
    stop: int,
    out: Ids,
    written: int,
) -> int:
    """Write the tokens of piece i of the block. Returns their size in bytes."""
    cache, start, end = memory.cache, bounds[block + i], bounds[block + i + 1]
    if start == end:  # No entry can stand for it.
        return 0
    entry = _entry_of(cache, i, text, start)
    if not cache.words[entry + HIGH]:
        if end - start > LANE_SYMBOLS:
            size = _encode_long(tables, memory, i, text, start, end, out, written)
            if end - start <= _MAX_CACHED_PIECE:
                low, high = pt.key_in_block(cache, i)
                pt.insert(cache, entry, low, high, text, start)
                _remember(cache, entry, out.raw, written, size)
            return size
        n_missed = _insert_missed(tables, memory, text, bounds, block, i, stop)
        _encode_missed(tables, memory, text, bounds, block, n_missed, out, written)
    size = cache.words[entry + PLACE] >> PLACE_BITS
    if size > INLINE_BYTES:
        copy_bytes(out.raw, written, cache.arena, cache.words[entry + VALUE], size)
    else:
        _copy_inline(cache, entry, out.raw, written)
    return size


@inline
def _entry_of(cache: PieceTable, i: int, text: Bytes, start: int) -> int:
    low, high = pt.key_in_block(cache, i)
    return pt.find(cache, low, high, pt.home_in_block(cache, i), text, start)


@inline
def _insert_missed(
    tables: Tables, memory: Memory, text: Bytes, bounds: Int32s, block: int, first: int, stop: int
) -> int:
    """Give an entry to each short piece that lacks one, from this one to the block's end."""
    cache, n = memory.cache, 0
    for i in range(first, stop - block):
        if likely(pt.is_at_home(cache, i)):
            continue
        start = bounds[block + i]
        entry = _entry_of(cache, i, text, start)
        if not cache.words[entry + HIGH] and 0 < bounds[block + i + 1] - start <= LANE_SYMBOLS:
            low, high = pt.key_in_block(cache, i)
            pt.insert(cache, entry, low, high, text, start)
            prefetch(tables.whole.words, pt.home_of(tables.whole, low, high))
            memory.missed[2 * n], memory.missed[2 * n + 1] = i, entry
            n += 1
    return n


@inline
def _encode_missed(
    tables: Tables,
    memory: Memory,
    text: Bytes,
    bounds: Int32s,
    block: int,
    n_missed: int,
    out: Ids,
    written: int,
) -> None:
    """Fill their entries. What lies beyond `written` serves as scratch."""
    ranks, own, n_asked = tables.ranks, memory.lanes, 0
    for lane in range(n_missed):
        i, first = memory.missed[2 * lane], own.starts[lane]
        start, end = bounds[block + i], bounds[block + i + 1]
        low, high = pt.key_in_block(memory.cache, i)
        token = whole_token(tables.whole, low, high, text, start)
        if token == NO_TOKEN and is_plain(ranks.alphabet, text, start, end):
            lanes.add_bytes(ranks, own, lane, text, start, end - start)
            continue
        own.tokens[first], size = token, 1
        if token == NO_TOKEN:
            size = put_symbols(ranks.alphabet, text, start, end, own.tokens, first) - first
        n_asked = lanes.add_symbols(ranks, own, lane, size, n_asked)
    lanes.merge_lanes(ranks, own, n_missed, n_asked)
    shift = out.width >> 1
    for lane in range(n_missed):
        size = (lanes.write_lane(own, lane, out, written >> shift) << shift) - written
        _remember(memory.cache, memory.missed[2 * lane + 1], out.raw, written, size)


@inline
def _encode_long(
    tables: Tables,
    memory: Memory,
    i: int,
    text: Bytes,
    start: int,
    end: int,
    out: Ids,
    written: int,
) -> int:
    shift = out.width >> 1
    low, high = pt.key_in_block(memory.cache, i)
    memory.links.symbols[0], size = whole_token(tables.whole, low, high, text, start), 1
    if memory.links.symbols[0] == NO_TOKEN:
        size = put_symbols(tables.ranks.alphabet, text, start, end, memory.links.symbols, 0)
    return (
        merge_symbols(tables.ranks, memory.links, size, out, written >> shift) << shift
    ) - written


@inline
def whole_token(whole: PieceTable, low: int, high: int, text: Bytes, start: int) -> int:
    entry = pt.find(whole, low, high, pt.home_of(whole, low, high), text, start)
    return whole.words[entry + VALUE] if whole.words[entry + HIGH] else NO_TOKEN


@inline
def _copy_inline(cache: PieceTable, entry: int, out: Bytes, written: int) -> None:
    """All of the entry is copied, which is quicker than its real size would be."""
    copy_bytes(out, written, cache.words, 8 * (entry + VALUE), INLINE_BYTES)


@inline
def _remember(cache: PieceTable, entry: int, out: Bytes, start: int, size: int) -> None:
    cache.words[entry + PLACE] |= size << PLACE_BITS
    if size <= INLINE_BYTES:
        copy_bytes(cache.words, 8 * (entry + VALUE), out, start, INLINE_BYTES)
    else:
        cache.words[entry + VALUE] = cache.used[ARENA_BYTES]
        copy_bytes(cache.arena, cache.used[ARENA_BYTES], out, start, size)
        cache.used[ARENA_BYTES] += size


@inline
def _clear(cache: PieceTable) -> None:
    for entry in range(0, len(cache.words), _WIDTH):
        cache.words[entry + HIGH] = cache.words[entry + PLACE] = 0
    cache.used[pt.ENTRIES] = cache.used[ARENA_BYTES] = 0
