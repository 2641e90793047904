"""The hash of a solved problem: FNV-1a over whole numbers."""

import numpy as np

from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Int32s, Int64s, Ragged
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import signed, wrapping_multiply

_BASIS = signed(0xCBF29CE484222325)
_PRIME = 0x100000001B3


def fold(merges: Merges, corpus_tokens: Int32s, query_tokens: Ragged) -> int:
    pairs = np.column_stack([merges.left, merges.right]).ravel()
    offsets = query_tokens.offsets
    return _fold(pairs, corpus_tokens, query_tokens.values, offsets) % (1 << 64)


@kernel
def _fold(pairs: Int32s, corpus: Int32s, queries: Int32s, offsets: Int64s) -> int:
    value = _with_all(_with(_BASIS, len(pairs) >> 1), pairs, 0, len(pairs))
    value = _with_all(_with(value, len(corpus)), corpus, 0, len(corpus))
    value = _with(value, len(offsets) - 1)
    for query in range(len(offsets) - 1):
        start, stop = offsets[query], offsets[query + 1]
        value = _with_all(_with(value, stop - start), queries, start, stop)
    return value


@inline
def _with_all(value: int, numbers: Int32s, start: int, stop: int) -> int:
    for i in range(start, stop):
        value = _with(value, numbers[i])
    return value


@inline
def _with(value: int, number: int) -> int:
    return wrapping_multiply(value ^ number, _PRIME)
