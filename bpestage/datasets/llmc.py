"""The header that llm.c reads before a file's IDs."""

from pathlib import Path

import numpy as np

from bpestage.core.errors import InputError

HEADER_BYTES = 1024

_MAGIC_AND_VERSION = {2: (20240520, 1), 4: (20240801, 7)}  # By an ID's size in bytes.


def header(n_tokens: int, dtype: np.dtype) -> bytes:
    if n_tokens >= 1 << 31:
        raise InputError(f"{n_tokens:,} tokens are too many for one llmc file; lower `shard_bytes`")
    words = np.array([*_MAGIC_AND_VERSION[dtype.itemsize], n_tokens], "<i4")
    return words.tobytes().ljust(HEADER_BYTES, b"\0")


def header_size(path: Path, dtype: np.dtype) -> int:
    """The size of the file's llm.c header, or 0 for a file of bare IDs."""
    with open(path, "rb") as file:
        start = file.read(HEADER_BYTES)
    is_llmc = len(start) == HEADER_BYTES and start[:8] == header(0, dtype)[:8]
    if is_llmc and start != header((path.stat().st_size - HEADER_BYTES) // dtype.itemsize, dtype):
        raise InputError(f"{path}: its size is not the one in its llm.c header, so it is cut")
    return HEADER_BYTES if is_llmc else 0
