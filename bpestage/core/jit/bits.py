"""From a mask to a list."""

from bpestage.core.arrays import Int32s
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import count_ones, trailing_zeros, wrapping_add


@inline
def append_ones(places: Int32s, n: int, at: int, mask: int) -> int:
    """From places[n] on, write `at` plus the place of each one. Returns the new n.

    Eight are written at a time, to save branches, so up to eight more items are overwritten.
    """
    total = n + count_ones(mask)
    while True:
        for i in range(8):
            places[n + i] = at + trailing_zeros(mask)
            mask &= wrapping_add(mask, -1)
        n += 8
        if n >= total:
            return total
