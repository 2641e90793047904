"""Arrays of IDs of any width, which kernels take as bytes so that one signature serves all."""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes
from bpestage.core.jit import inline


class Ids(NamedTuple):
    raw: Bytes
    width: int  # 1, 2 or 4 bytes


def ids_of(array: Array) -> Ids:
    """View an array of IDs, none of them negative, for a kernel to read or write."""
    return Ids(array.view(np.uint8), array.itemsize)


@inline
def get_id(ids: Ids, index: int) -> int:
    raw, at = ids.raw, index * ids.width
    if ids.width == 1:
        return raw[at]
    if ids.width == 2:
        return raw[at] | (raw[at + 1] << 8)
    return raw[at] | (raw[at + 1] << 8) | (raw[at + 2] << 16) | (raw[at + 3] << 24)


@inline
def set_id(ids: Ids, index: int, value: int) -> None:
    """Store one ID. Only widths of 2 and 4 bytes are supported."""
    raw, at = ids.raw, index * ids.width
    raw[at], raw[at + 1] = value, value >> 8
    if ids.width == 4:
        raw[at + 2], raw[at + 3] = value >> 16, value >> 24
