"""The encoder's inner loop: most pre-tokens have been seen before, and their tokens are copied.

The loop is the same for every model. A model's kernel calls it with two `@inline` functions, which
are so compiled into the loop:

- `encode_one(tables, memory, text, start, end, out, n)` writes the IDs of one pre-token from out[n]
  on, and returns the new n. It gets the pre-tokens that are too long for the cache.
- `learn(encode_one, tables, memory, text, bounds, block, n_missed, width)` puts the IDs of a
  block's missed pre-tokens into `memory.cache`. Most models use `learn_each`.
"""

from collections.abc import Callable
from typing import Any

from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline
from bpestage.core.jit.ids import Ids, set_id
from bpestage.core.jit.intrinsics import copy_bytes, likely
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.tokenizer import pretoken_cache
from bpestage.tokenizer.pretoken_cache import BLOCK, COPIED_BYTES, NO_ENTRY, TOKENS

Learn = Callable[..., None]
EncodeOne = Callable[..., int]


# One thread's encoder, with its own memory. It takes the last four arguments of `encode_documents`.
Worker = Callable[[Pretokens, Int32s, Ids, Int64s], object]


@inline
def encode_documents(
    learn: Learn,
    encode_one: EncodeOne,
    tables: Any,
    memory: Any,
    pretokens: Pretokens,
    added_ids: Int32s,
    out: Ids,
    offsets: Int64s,
) -> None:
    """Encode the pre-tokens. Document d becomes out[offsets[d] : offsets[d + 1]].

    `added_ids` has the ID of each of the pipeline's added tokens.
    """
    text, bounds, block = pretokens.text, pretokens.bounds, -BLOCK
    end = len(bounds) - 1
    n = passed = offsets[0] = 0
    for document in range(len(pretokens.firsts) - 1):
        first, last = pretokens.firsts[document], pretokens.firsts[document + 1]
        while first < last:
            added = pretokens.added[passed] if passed < len(pretokens.added) else last
            if first == added:
                set_id(out, n, added_ids[pretokens.numbers[passed]])
                n, passed, first = n + 1, passed + 1, first + 1
                continue
            if first >= block + BLOCK:
                block = first
                learn_block(learn, encode_one, tables, memory, text, bounds, block, end, out.width)
            stop = min(added, last, block + BLOCK)
            n = write(encode_one, tables, memory, text, bounds, block, first, stop, out, n)
            first = stop
        offsets[document + 1] = n


@inline
def learn_block(
    learn: Learn,
    encode_one: EncodeOne,
    tables: Any,
    memory: Any,
    text: Bytes,
    bounds: Int32s,
    block: int,
    last: int,
    width: int,
) -> None:
    """Find an entry for each pre-token from `block` on. The model encodes those that are new."""
    stop = min(block + BLOCK, last)
    n_drafted, n_missed = pretoken_cache.look_up(memory.cache, text, bounds, block, stop)
    learn(encode_one, tables, memory, text, bounds, block, n_missed, width)
    pretoken_cache.settle(memory.cache, n_drafted)


@inline
def learn_each(
    encode_one: EncodeOne,
    tables: Any,
    memory: Any,
    text: Bytes,
    bounds: Int32s,
    block: int,
    n_missed: int,
    width: int,
) -> None:
    """A `learn` for a model that encodes one pre-token after another."""
    cache, shift = memory.cache, width >> 1
    for missed in range(n_missed):
        i, at = cache.missed[missed], pretoken_cache.next_tokens(cache) >> shift
        start, end = bounds[block + i], bounds[block + i + 1]
        n_tokens = encode_one(tables, memory, text, start, end, Ids(cache.entries, width), at) - at
        pretoken_cache.finish(cache, i, n_tokens << shift, text, start)


@inline
def write(
    encode_one: EncodeOne,
    tables: Any,
    memory: Any,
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
            start, end = bounds[block + i], bounds[block + i + 1]
            n = encode_one(tables, memory, text, start, end, out, written >> shift)
            size = (n << shift) - written
        written += size
    return written >> shift
