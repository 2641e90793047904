"""The encoder's inner loop: most pieces have been seen before, and their tokens are copied."""

from typing import NamedTuple

from bpestage.arrays import Bytes, Int32s, Int64s
from bpestage.bpe.piece_merge import Links, merge_piece
from bpestage.bpe.ranks import Ranks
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

# An entry fills a cache line. Tokens that do not fit in it follow the piece in the arena.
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


def new_cache(slots: int) -> PieceTable:
    """A cache of a fixed size, which starts afresh when it is half full."""
    return pt.new_table(slots, _WIDTH, 32 * slots + _BLOCK_ARENA_BYTES)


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
                start, end = bounds[block + i], bounds[block + i + 1]
                size = _find_or_encode(tables, memory, i, text, start, end, out, written)
            written += size
    return written >> shift


@inline
def _find_or_encode(
    tables: Tables,
    memory: Memory,
    i: int,
    text: Bytes,
    start: int,
    end: int,
    out: Ids,
    written: int,
) -> int:
    """Write the tokens of piece i of the block. Returns their size in bytes."""
    cache, shift = memory.cache, out.width >> 1
    low, high = pt.key_in_block(cache, i)
    entry = pt.find(cache, low, high, pt.home_in_block(cache, i), text, start)
    size = cache.words[entry + PLACE] >> PLACE_BITS
    if size > INLINE_BYTES:
        copy_bytes(out.raw, written, cache.arena, pt.place_of(cache, entry) + end - start, size)
    elif size:
        _copy_inline(cache, entry, out.raw, written)
    else:
        n = _encode_piece(tables, memory, i, text, start, end, out, written >> shift)
        size = (n << shift) - written
        if end - start <= _MAX_CACHED_PIECE:
            pt.insert(cache, entry, low, high, text, start)
            _remember(cache, entry, out.raw, written, size)
    return size


@inline
def _copy_inline(cache: PieceTable, entry: int, out: Bytes, written: int) -> None:
    """All of the entry is copied, which is quicker than its real size would be."""
    copy_bytes(out, written, cache.words, 8 * (entry + VALUE), INLINE_BYTES)


@inline
def _encode_piece(
    tables: Tables, memory: Memory, i: int, text: Bytes, start: int, end: int, out: Ids, n: int
) -> int:
    whole = tables.whole
    low, high = pt.key_in_block(memory.cache, i)
    home = pt.home_of(whole, low, high)
    prefetch(whole.words, home)  # It arrives while the piece is merged.
    merged = merge_piece(tables.ranks, memory.links, text, start, end, out, n)
    entry = pt.find(whole, low, high, home, text, start)
    if not whole.words[entry + HIGH]:
        return merged
    set_id(out, n, whole.words[entry + VALUE])
    return n + 1


@inline
def _remember(cache: PieceTable, entry: int, out: Bytes, start: int, size: int) -> None:
    cache.words[entry + PLACE] |= size << PLACE_BITS
    if size <= INLINE_BYTES:
        copy_bytes(cache.words, 8 * (entry + VALUE), out, start, INLINE_BYTES)
    else:
        copy_bytes(cache.arena, cache.used[ARENA_BYTES], out, start, size)
        cache.used[ARENA_BYTES] += size


@inline
def _clear(cache: PieceTable) -> None:
    for entry in range(0, len(cache.words), _WIDTH):
        cache.words[entry + HIGH] = cache.words[entry + PLACE] = 0
    cache.used[pt.ENTRIES] = cache.used[ARENA_BYTES] = 0
