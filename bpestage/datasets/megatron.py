"""Megatron's index for a flat file of tokens. Each document is one sequence."""

import struct
from pathlib import Path

import numpy as np

from bpestage.arrays import Int32s, Int64s, offsets_of
from bpestage.errors import InputError

_MAGIC = b"MMIDIDX\0\0"
_HEADER = struct.Struct("<9sQBQQ")  # Magic, version, dtype, sequences, documents + 1.
_DTYPE_CODES = {2: 8, 4: 4}  # By size: uint16, and int32, which holds every ID that we allow.


def write_index(path: Path, lengths: Int64s, dtype: np.dtype) -> None:
    for document in np.flatnonzero(lengths >= 1 << 31):
        raise InputError(f"document {document} has too many tokens for Megatron's 32-bit lengths")
    n = len(lengths)
    with open(path, "wb") as file:
        file.write(_HEADER.pack(_MAGIC, 1, _DTYPE_CODES[dtype.itemsize], n, n + 1))
        file.write(lengths.astype("<i4").data)
        file.write((offsets_of(lengths)[:-1] * dtype.itemsize).data)
        file.write(np.arange(n + 1, dtype="<i8").data)


def read_lengths(path: Path) -> Int32s:
    data = path.read_bytes()
    n = _HEADER.unpack_from(data)[3] if len(data) >= _HEADER.size else -1
    if not data.startswith(_MAGIC) or not 0 <= 4 * n <= len(data) - _HEADER.size:
        raise InputError(f"{path}: not a whole Megatron index")
    return np.frombuffer(data, "<i4", n, _HEADER.size)
