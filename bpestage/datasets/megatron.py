"""Megatron's index for a flat file of tokens. Each row is one sequence."""

import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bpestage.core.arrays import Int32s, Int64s, offsets_of
from bpestage.core.errors import InputError

_MAGIC = b"MMIDIDX\0\0"
_HEADER = struct.Struct("<9sQBQQ")  # Magic, version, dtype, sequences, documents + 1.
_DTYPE_CODES = {2: 8, 4: 4}  # By size: uint16, and int32, which holds every ID that we allow.


def write_index(path: Path, portions: Iterable[Int64s], n: int, dtype: np.dtype) -> None:
    """Write the index of `n` sequences, whose lengths arrive in `portions`."""
    done = n_tokens = 0
    with open(path, "wb") as file:
        file.write(_HEADER.pack(_MAGIC, 1, _DTYPE_CODES[dtype.itemsize], n, n + 1))
        file.seek(_HEADER.size + 12 * n)
        file.write(bytes(8))  # The first document starts at sequence 0.
        for lengths in portions:
            if (is_long := lengths >= 1 << 31).any():
                long = int(is_long.argmax())
                raise InputError(
                    f"document {done + long} has too many tokens for Megatron's 32-bit lengths"
                )
            offsets = n_tokens + offsets_of(lengths)
            sections = {
                4 * done: lengths.astype("<i4"),
                4 * n + 8 * done: offsets[:-1] * dtype.itemsize,
                12 * n + 8 * (done + 1): done + 1 + np.arange(len(lengths), dtype="<i8"),
            }
            for place, values in sections.items():
                file.seek(_HEADER.size + place)
                file.write(values.data)
            done, n_tokens = done + len(lengths), offsets[-1]


def read_lengths(path: Path) -> Int32s:
    data = path.read_bytes()
    n = _HEADER.unpack_from(data)[3] if len(data) >= _HEADER.size else -1
    if not data.startswith(_MAGIC) or not 0 <= 4 * n <= len(data) - _HEADER.size:
        raise InputError(f"{path}: not a whole Megatron index")
    return np.frombuffer(data, "<i4", n, _HEADER.size)
