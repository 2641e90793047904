"""BPE's kernels. The pre-tokens that the cache misses are merged many at a time, in lanes."""

from typing import NamedTuple

from bpestage.bpe import lanes
from bpestage.bpe.lanes import Lanes
from bpestage.bpe.pretoken_merge import Links, merge_symbols
from bpestage.bpe.ranks import NO_TOKEN, Ranks
from bpestage.bpe.symbols import is_plain, put_symbols
from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.ids import Ids
from bpestage.core.jit.intrinsics import prefetch
from bpestage.text.counts import pretoken_table as pt
from bpestage.text.counts.pretoken_table import PretokenTable
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.text.splitting.scan import Scanner, scan_stretch
from bpestage.tokenizer import pretoken_cache
from bpestage.tokenizer.pretoken_cache import BLOCK, Cache
from bpestage.tokenizer.pretoken_encoding import (
    EncodeOne,
    encode_documents,
    learn_block,
    write,
)

LANES = 128
_LOOK_AHEAD = 8  # How many pre-tokens ahead the table of whole tokens is prefetched.


class Tables(NamedTuple):
    """The encoder's lookup tables, which all threads share."""

    ranks: Ranks
    whole: PretokenTable  # Pre-tokens that have an ID without merging.


class Memory(NamedTuple):
    """The encoder's working memory, which each thread has to itself."""

    cache: Cache
    links: Links
    lanes: Lanes


@kernel
def merge_documents(
    tables: Tables,
    memory: Memory,
    pretokens: Pretokens,
    added_ids: Int32s,
    out: Ids,
    offsets: Int64s,
) -> None:
    encode_documents(_learn, _merge_long, tables, memory, pretokens, added_ids, out, offsets)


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
    """Split and encode one short document in a single call, since calls are most of its cost."""
    n = bounds[0] = 0
    n_pretokens = scan_stretch(scanner, text, size[0], bounds, 0)
    for block in range(0, n_pretokens, BLOCK):
        learn_block(
            _learn, _merge_long, tables, memory, text, bounds, block, n_pretokens, out.width
        )
        stop = min(block + BLOCK, n_pretokens)
        n = write(_merge_long, tables, memory, text, bounds, block, block, stop, out, n)
    return n


@inline
def _learn(
    _: EncodeOne,
    tables: Tables,
    memory: Memory,
    text: Bytes,
    bounds: Int32s,
    block: int,
    n_missed: int,
    width: int,
) -> None:
    cache, shift = memory.cache, width >> 1
    for first in range(0, n_missed, LANES):
        n_lanes = min(LANES, n_missed - first)
        _merge_missed(tables, memory, text, bounds, block, first, n_lanes)
        for lane in range(n_lanes):
            i, at = cache.missed[first + lane], pretoken_cache.next_tokens(cache) >> shift
            n_tokens = lanes.write_lane(memory.lanes, lane, Ids(cache.entries, width), at) - at
            pretoken_cache.finish(cache, i, n_tokens << shift, text, bounds[block + i])


@inline
def _merge_missed(
    tables: Tables, memory: Memory, text: Bytes, bounds: Int32s, block: int, first: int, n: int
) -> None:
    ranks, cache, own, n_asked = tables.ranks, memory.cache, memory.lanes, 0
    for lane in range(min(_LOOK_AHEAD, n)):
        _ask_whole(tables.whole, cache, first + lane)
    for lane in range(n):
        _ask_whole(tables.whole, cache, first + min(lane + _LOOK_AHEAD, n - 1))
        i, at = cache.missed[first + lane], own.starts[lane]
        start, end = bounds[block + i], bounds[block + i + 1]
        low, high = pretoken_cache.key_in_block(cache, i)
        token = pt.value_of(tables.whole, low, high, text, start)
        if token == NO_TOKEN and is_plain(ranks.alphabet, text, start, end):
            lanes.add_bytes(ranks, own, lane, text, start, end - start)
            continue
        own.tokens[at], size = token, 1
        if token == NO_TOKEN:
            size = put_symbols(ranks.alphabet, text, start, end, own.tokens, at) - at
        n_asked = lanes.add_symbols(own, lane, size, n_asked)
    lanes.merge_lanes(ranks, own, n, n_asked)


@inline
def _ask_whole(whole: PretokenTable, cache: Cache, missed: int) -> None:
    low, high = pretoken_cache.key_in_block(cache, cache.missed[missed])
    prefetch(whole.words, pt.home_of(whole, low, high))
    prefetch(whole.words, pt.home_of(whole, low, high) + 2 * pt.WIDTH)


@inline
def _merge_long(
    tables: Tables, memory: Memory, text: Bytes, start: int, end: int, out: Ids, n: int
) -> int:
    """Merge a pre-token that is too long for a lane, or is empty."""
    symbols, n_symbols = memory.links.symbols, 1
    low, high = pt.key_of(text, start, end - start)
    symbols[0] = pt.value_of(tables.whole, low, high, text, start)
    if symbols[0] == NO_TOKEN:
        n_symbols = put_symbols(tables.ranks.alphabet, text, start, end, symbols, 0)
    return merge_symbols(tables.ranks, memory.links, n_symbols, out, n)
