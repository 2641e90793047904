"""Reads and rewrites safetensors files, a tensor at a time.

A file holds the size of a JSON header, the header, and then each tensor's bytes. The safetensors
library needs all tensors of a file in memory to write it, and gives numpy no bfloat16.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from bpestage.core.arrays import Array
from bpestage.core.errors import InputError, excerpt

# numpy has no bfloat16, so its values are held as their 16 bits.
FLOAT_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}

_METADATA = "__metadata__"
_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.
_COPIED_BYTES = 1 << 22
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Entry(msgspec.Struct):
    dtype: str
    shape: list[_Count]
    data_offsets: tuple[_Count, _Count]


class Tensor(NamedTuple):
    path: Path
    name: str
    dtype: str
    shape: list[int]
    start: int  # In the file.
    n_bytes: int

    def mapped(self) -> Array:
        """The values of a tensor of one of `FLOAT_TYPES`, mapped from its file."""
        stored = FLOAT_TYPES[self.dtype]
        return np.asarray(np.memmap(self.path, stored, "r", self.start, tuple(self.shape)))


class Shard(NamedTuple):
    path: Path
    metadata: dict[str, str] | None
    tensors: list[Tensor]  # In the order of their bytes.


class Replacement(NamedTuple):
    """A tensor's new shape, and a function that yields its new values in portions."""

    shape: list[int]
    portions: Callable[[], Iterable[Array]]


def read_shard(path: Path) -> Shard:
    """Read a file's header, and check that its tensors fill the rest of the file."""
    size = path.stat().st_size
    with open(path, "rb") as file:
        n_header = int.from_bytes(file.read(8), "little")
        if n_header > min(size - 8, _MAX_HEADER_BYTES):
            raise InputError(
                f"{path}: not a safetensors file; it may be cut short, or a Git LFS pointer"
            )
        try:
            header = msgspec.json.decode(file.read(n_header), type=dict[str, object])
            metadata = msgspec.convert(header.pop(_METADATA, None), dict[str, str] | None)
            entries = msgspec.convert(header, dict[str, _Entry])
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: not a usable safetensors header: {error}") from None
    tensors, at = [], 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1].data_offsets):
        start, end = entry.data_offsets
        if start != at or end < start:
            raise InputError(f"{path}: {excerpt(name)} does not start where the last tensor ends")
        if entry.dtype in FLOAT_TYPES:
            item_bytes = np.dtype(FLOAT_TYPES[entry.dtype]).itemsize
            if end - start != math.prod(entry.shape) * item_bytes:
                raise InputError(f"{path}: {excerpt(name)} does not fit its shape")
        tensors.append(Tensor(path, name, entry.dtype, entry.shape, 8 + n_header + start, end - at))
        at = end
    if 8 + n_header + at != size:
        raise InputError(f"{path}: it has {size:,} bytes, but should have {8 + n_header + at:,}")
    return Shard(path, metadata, tensors)


def write_shard(path: Path, shard: Shard, replacements: Mapping[str, Replacement]) -> None:
    """Copy a shard to `path`, with some of its tensors replaced."""
    header: dict[str, object] = {_METADATA: shard.metadata} if shard.metadata else {}
    at = 0
    for tensor in shard.tensors:
        shape, n_bytes = tensor.shape, tensor.n_bytes
        if tensor.name in replacements:
            shape = replacements[tensor.name].shape
            n_bytes = n_bytes // math.prod(tensor.shape) * math.prod(shape)
        offsets = [at, at + n_bytes]
        header[tensor.name] = {"dtype": tensor.dtype, "shape": shape, "data_offsets": offsets}
        at += n_bytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)  # Readers map the tensors, which must then be aligned.
    with open(shard.path, "rb") as source, open(path, "wb") as target:
        target.write(len(text).to_bytes(8, "little") + text)
        for tensor in shard.tensors:
            if tensor.name in replacements:
                target.writelines(each.tobytes() for each in replacements[tensor.name].portions())
                continue
            source.seek(tensor.start)
            for done in range(0, tensor.n_bytes, _COPIED_BYTES):
                target.write(source.read(min(_COPIED_BYTES, tensor.n_bytes - done)))


def as_numbers(stored: Array) -> Array:
    """Convert stored values to float64."""
    if stored.dtype.kind == "u":
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float64)


def as_stored(numbers: Array, stored: np.dtype) -> Array:
    """Round numbers to the nearest value of a stored type."""
    if stored.kind != "u":
        return numbers.astype(stored)
    bits = numbers.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(stored)  # Ties go to even.
