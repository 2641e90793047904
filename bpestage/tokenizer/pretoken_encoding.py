"""The encoder's inner loop: most pre-tokens have been seen before, and their tokens are copied."""

from typing import NamedTuple

from bpestage.bpe import lanes
from bpestage.bpe.lanes import Lanes
from bpestage.bpe.pretoken_merge import Links, merge_symbols
from bpestage.bpe.ranks import NO_TOKEN, Ranks
from bpestage.bpe.symbols import is_plain, put_symbols
from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.ids import Ids, set_id
from bpestage.core.jit.intrinsics import copy_bytes, likely, prefetch
from bpestage.text.counts import pretoken_table as pt
from bpestage.text.counts.pretoken_table import PretokenTable
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.text.splitting.scan import Scanner, scan_stretch
from bpestage.tokenizer import pretoken_cache
from bpestage.tokenizer.pretoken_cache import BLOCK, COPIED_BYTES, NO_ENTRY, TOKENS, Cache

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


class Framing(NamedTuple):
    """The tokens that are written without merging."""

    added_ids: Int32s  # The ID of each of the pipeline's added tokens.
    end_of_text: int
    n_ending: int  # The first `n_ending` documents get `end_of_text`.


@kernel
def encode_documents(
    tables: Tables,
    memory: Memory,
    pretokens: Pretokens,
    framing: Framing,
    out: Ids,
    offsets: Int64s,
) -> None:
    """Encode the pre-tokens. Document d becomes out[offsets[d] : offsets[d + 1]]."""
    text, bounds, block = pretokens.text, pretokens.bounds, -BLOCK
    n = passed = offsets[0] = 0
    for document in range(len(pretokens.firsts) - 1):
        first, last = pretokens.firsts[document], pretokens.firsts[document + 1]
        while first < last:
            added = pretokens.added[passed] if passed < len(pretokens.added) else last
            if first == added:
                set_id(out, n, framing.added_ids[pretokens.numbers[passed]])
                n, passed, first = n + 1, passed + 1, first + 1
                continue
            if first >= block + BLOCK:
                block = first
                _learn_block(tables, memory, text, bounds, block, len(bounds) - 1, out.width)
            stop = min(added, last, block + BLOCK)
            n, first = _write(tables, memory, text, bounds, block, first, stop, out, n), stop
        n = offsets[document + 1] = end_document(framing, document, out, n)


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
        _learn_block(tables, memory, text, bounds, block, n_pretokens, out.width)
        n = _write(
            tables, memory, text, bounds, block, block, min(block + BLOCK, n_pretokens), out, n
        )
    return n


@inline
def _learn_block(
    tables: Tables, memory: Memory, text: Bytes, bounds: Int32s, block: int, last: int, width: int
) -> None:
    """Find an entry for each pre-token from `block` on, and merge those that are new."""
    cache, shift = memory.cache, width >> 1
    n_drafted, n_missed = pretoken_cache.look_up(
        cache, text, bounds, block, min(block + BLOCK, last)
    )
    for first in range(0, n_missed, LANES):
        n_lanes = min(LANES, n_missed - first)
        _merge_missed(tables, memory, text, bounds, block, first, n_lanes)
        for lane in range(n_lanes):
            i, at = cache.missed[first + lane], pretoken_cache.next_tokens(cache) >> shift
            n_tokens = lanes.write_lane(memory.lanes, lane, Ids(cache.entries, width), at) - at
            pretoken_cache.finish(cache, i, n_tokens << shift, text, bounds[block + i])
    pretoken_cache.settle(cache, n_drafted)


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
def _write(
    tables: Tables,
    memory: Memory,
    text: Bytes,
    bounds: Int32s,
    block: int,
    first: int,
    stop: int,
    out: Ids,
    n: int,
) -> int:
    """Write the tokens of pre-tokens `first` to `stop` from out[n] on. Returns the new n."""
    cache, shift = memory.cache, out.width >> 1
    written = n << shift
    for i in range(first - block, stop - block):
        entry = cache.found[i]
        size = pretoken_cache.size_of(cache, entry)
        if likely(size <= COPIED_BYTES):
            copy_bytes(out.raw, written, cache.entries, entry + TOKENS, COPIED_BYTES)
        elif entry != NO_ENTRY:
            copy_bytes(out.raw, written, cache.entries, entry + TOKENS, size)
        else:
            n_symbols = _load(tables, memory, i, text, bounds[block + i], bounds[block + i + 1])
            n = merge_symbols(tables.ranks, memory.links, n_symbols, out, written >> shift)
            size = (n << shift) - written
        written += size
    return written >> shift


@inline
def _load(tables: Tables, memory: Memory, i: int, text: Bytes, start: int, end: int) -> int:
    """Load a pre-token that is too long for a lane into the links. Returns its symbol count."""
    low, high = pretoken_cache.key_in_block(memory.cache, i)
    memory.links.symbols[0] = pt.value_of(tables.whole, low, high, text, start)
    if memory.links.symbols[0] != NO_TOKEN:
        return 1
    return put_symbols(tables.ranks.alphabet, text, start, end, memory.links.symbols, 0)


@inline
def end_document(framing: Framing, document: int, out: Ids, n: int) -> int:
    """Write the end-of-text token if this document gets one. Returns the new n."""
    if document >= framing.n_ending:
        return n
    set_id(out, n, framing.end_of_text)
    return n + 1
