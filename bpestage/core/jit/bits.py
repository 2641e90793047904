"""Moves many positions or bytes in few instructions, inside kernels."""

from bpestage.core.arrays import Bytes, Int32s
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import (
    copy_bytes,
    count_ones,
    likely,
    trailing_zeros,
    wrapping_add,
)

_STRIDE = 32  # A copy of a fixed size is one or two instructions.


@inline
def append_ones(places: Int32s, n: int, at: int, mask: int) -> int:
    """Append `at` plus the index of each set bit of `mask` at places[n]. Returns the new n.

    Eight positions are written at a time, to save branches. So up to eight items past the new n are
    overwritten.
    """
    total = n + count_ones(mask)
    while True:
        for i in range(8):
            places[n + i] = at + trailing_zeros(mask)
            mask &= wrapping_add(mask, -1)
        n += 8
        if n >= total:
            return total


@inline
def copy_short(target: Bytes, to: int, source: Bytes, start: int, size: int) -> None:
    """`copy_bytes` for sizes that are mostly small. It may overwrite a few bytes after them."""
    if likely((size <= _STRIDE) & (to + _STRIDE <= len(target)) & (start + _STRIDE <= len(source))):
        copy_bytes(target, to, source, start, _STRIDE)
    else:
        copy_bytes(target, to, source, start, size)
