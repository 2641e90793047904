"""Turns a bit mask into a list of positions, inside kernels."""

from bpestage.core.arrays import Int32s
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import count_ones, trailing_zeros, wrapping_add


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
