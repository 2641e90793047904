"""Named array types, lists of arrays, and memory that costs nothing until it is used."""

import contextlib
import mmap
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

# The second argument tells the kernel compiler the type of the items.
Bytes = Annotated[NDArray[np.uint8], np.dtype(np.uint8)]
Int32s = Annotated[NDArray[np.int32], np.dtype(np.int32)]
Int64s = Annotated[NDArray[np.int64], np.dtype(np.int64)]
Float64s = Annotated[NDArray[np.float64], np.dtype(np.float64)]
Array = NDArray[Any]

_HUGE_PAGE = 1 << 21
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0


def as_bytes(data: bytes | bytearray | memoryview) -> Bytes:
    return np.frombuffer(data, np.uint8)


def reserve(length: int, dtype: DTypeLike, *, huge_pages: bool = True) -> Array:
    """Allocate a zeroed array for a worst case. Only the pages that are touched take memory."""
    size = length * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE:
        return np.zeros(length, dtype)
    size += -size % _HUGE_PAGE
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE if huge_pages else mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype, length)


def offsets_of(lengths: Sequence[int] | Array) -> Int64s:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(np.asarray(lengths, np.int64), out=offsets[1:])
    return offsets


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 1).bit_length()


class Ragged(Sequence[Array]):
    """Many arrays in one: row i is `values[offsets[i]:offsets[i + 1]]`, and offsets[0] is 0."""

    __slots__ = ("offsets", "values")

    def __init__(self, values: Array, offsets: Int64s) -> None:
        self.values = values
        self.offsets = offsets

    @classmethod
    def single(cls, row: Array) -> "Ragged":
        return cls(row, np.array([0, len(row)], np.int64))

    @classmethod
    def of_bytes(cls, rows: Sequence[bytes]) -> "Ragged":
        return cls.of_sizes(b"".join(rows), np.fromiter(map(len, rows), np.int64, len(rows)))

    @classmethod
    def of_sizes(cls, data: bytes, sizes: Sequence[int] | Array) -> "Ragged":
        return cls(as_bytes(data), offsets_of(sizes))

    @classmethod
    def joined(cls, parts: Sequence["Ragged"]) -> "Ragged":
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        return cls(values, offsets_of(np.concatenate([part.lengths for part in parts])))

    @property
    def lengths(self) -> Int64s:
        return np.diff(self.offsets)

    def where(self, wanted: Array) -> "Ragged":
        """The rows that a boolean array marks."""
        lengths = self.lengths
        return Ragged(self.values[np.repeat(wanted, lengths)], offsets_of(lengths[wanted]))

    def rows(self, start: int, stop: int) -> "Ragged":
        offsets = self.offsets[start : stop + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def portions(self, size: int) -> Iterator["Ragged"]:
        """Yield runs of whole rows that each hold about `size` values.

        There is at least one run.
        """
        cuts = np.searchsorted(self.offsets, np.arange(size, len(self.values), size))
        inner = sorted(set(cuts.tolist()) - {0, len(self)})
        return (self.rows(start, stop) for start, stop in pairwise([0, *inner, len(self)]))

    def framed(self, before: Array, after: Array) -> "Ragged":
        """Return a copy with `before` at the start of each row and `after` at its end."""
        places = np.column_stack(
            [
                np.tile(self.offsets[:-1, None], len(before)),
                np.tile(self.offsets[1:, None], len(after)),
            ]
        )
        extra = np.tile(np.concatenate([before, after]).astype(self.values.dtype), len(self))
        offsets = self.offsets + np.arange(len(self.offsets)) * (len(before) + len(after))
        return Ragged(np.insert(self.values, places.ravel(), extra), offsets)

    def to_bytes(self) -> list[bytes]:
        data = self.values.tobytes()
        return [data[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Array]:
        return (self.values[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> list[Array]: ...
    def __getitem__(self, index: int | slice) -> Array | list[Array]:
        row = range(len(self))[index]
        if isinstance(row, range):
            return [self[i] for i in row]
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def __repr__(self) -> str:
        return f"<{len(self)} arrays of {self.values.dtype}, {len(self.values)} values in all>"


Ragged.__module__ = "bpestage"  # So that a pickle outlives a move of this module.


class Scratch:
    """An array that one thread reuses between calls, because fresh memory is slow to fill."""

    def __init__(self, dtype: DTypeLike, *, huge_pages: bool = True) -> None:
        self._huge_pages = huge_pages
        self._array: Array = np.empty(0, dtype)

    def at_least(self, length: int) -> Array:
        if len(self._array) < length:
            room, dtype = length + length // 4, self._array.dtype
            self._array = reserve(room, dtype, huge_pages=self._huge_pages)
        return self._array
