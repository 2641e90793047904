"""Megatron's index for a flat file of tokens. Each document is one sequence."""

import struct
from pathlib import Path

import numpy as np

from bpestage.arrays import Int64s, offsets_of
from bpestage.errors import InputError

_DTYPE_CODES = {2: 8, 4: 4}  # By size: uint16, and int32, which holds every ID that we allow.


def write_index(path: Path, lengths: Int64s, dtype: np.dtype) -> None:
    for document in np.flatnonzero(lengths >= 1 << 31):
        raise InputError(f"document {document} has too many tokens for Megatron's 32-bit lengths")
    n = len(lengths)
    with open(path, "wb") as file:
        file.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, _DTYPE_CODES[dtype.itemsize], n, n + 1))
        file.write(lengths.astype("<i4").data)
        file.write((offsets_of(lengths)[:-1] * dtype.itemsize).data)
        file.write(np.arange(n + 1, dtype="<i8").data)
