"""The hash of a solved problem: FNV-1a over whole numbers."""

import numpy as np

from bpestage.arrays import Int32s, Ragged
from bpestage.bpe.merges import Merges
from bpestage.jit import kernel
from bpestage.jit.intrinsics import signed, wrapping_multiply

_BASIS = signed(0xCBF29CE484222325)
_PRIME = 0x100000001B3


def fold(merges: Merges, corpus_tokens: Int32s, query_tokens: Ragged) -> int:
    pairs = np.column_stack([merges.left, merges.right]).ravel()
    value = _fold(_BASIS, len(merges), pairs)
    value = _fold(value, len(corpus_tokens), corpus_tokens)
    value = _fold(value, len(query_tokens), pairs[:0])
    for tokens in query_tokens:
        value = _fold(value, len(tokens), tokens)
    return value % (1 << 64)


@kernel
def _fold(value: int, length: int, numbers: Int32s) -> int:
    value = wrapping_multiply(value ^ length, _PRIME)
    for i in range(len(numbers)):
        value = wrapping_multiply(value ^ numbers[i], _PRIME)
    return value
