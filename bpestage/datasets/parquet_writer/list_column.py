"""A Parquet column of lists of numbers, whose values can be read back by position.

pyarrow needs each row whole in memory, and encodes lists far more slowly than we make them. Here a
batch becomes a page as it is, and a row may span pages. 16-bit IDs are written as bit-packed
indices into the dictionary 0, 1, 2, ..., which makes them their own encoding.
"""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from bpestage.core.arrays import Array, Ragged, as_bytes, offsets_of
from bpestage.datasets.parquet_writer import structures as form
from bpestage.datasets.parquet_writer import thrift

_ANNOTATIONS = {"uint16": form.UINT_16, "uint32": form.UINT_32, "int32": None}
_LONGEST_HEADER = 64
_ONE_ZERO = b"\2\0"  # A run of levels: twice its length, and then the level.


class ListColumn:
    """Writes one column's pages into a file, a row group at a time.

    `pages` lists each page's file offset and number of values.
    """

    def __init__(self, name: str, file: BinaryIO, dtype: np.dtype, n_ids: int = 0) -> None:
        self.name, self.dtype, self._file = name, dtype, file
        self._dictionary = np.arange(n_ids, dtype="<i4") if dtype == np.uint16 else None
        self.pages: list[tuple[int, int]] = []
        self.n_levels = self._start = self._first_data_page = 0

    def add(self, rows: Ragged, resumes: bool) -> None:
        """Write the rows as a page. Under `resumes`, the first continues the last page's last."""
        lengths, resumed = rows.lengths, int(resumes)
        entries = np.maximum(lengths, 1)  # An empty list takes a level, but no value.
        entries[:resumed] = lengths[:resumed]
        starts = offsets_of(entries)
        if starts[-1]:
            self._write(rows.values, int(starts[-1]), starts[resumed:-1], lengths[resumed:] == 0)

    def close_group(self, shift: int = 0) -> Any:
        """Describe the row group's pages, which are to move by `shift` bytes, as a column chunk."""
        places = [shift + at for at in (self._start, self._first_data_page, self._file.tell())]
        path, n_levels, self.n_levels = [self.name, "list", "element"], self.n_levels, 0
        return form.column_chunk(form.INT32, path, n_levels, *places)

    def schema(self) -> list[Any]:
        item = {"type": form.INT32, "converted_type": _ANNOTATIONS[self.dtype.name]}
        return [
            form.ELEMENT(
                name=self.name, repetition=form.REQUIRED, num_children=1, converted_type=form.LIST
            ),
            form.ELEMENT(name="list", repetition=form.REPEATED, num_children=1),
            form.ELEMENT(name="element", repetition=form.REQUIRED, **item),
        ]

    def _write(self, ids: Array, n_levels: int, row_starts: Array, is_empty: Array) -> None:
        file = self._file
        if not self.n_levels:
            self._start = file.tell()
            if self._dictionary is not None:
                details = form.PAGE_DETAILS(num_values=len(self._dictionary), encoding=form.PLAIN)
                form.write_page(
                    file, [self._dictionary], type=form.DICTIONARY_PAGE, dictionary_page=details
                )
            self._first_data_page = file.tell()
        levels = _levels(n_levels, row_starts) + _levels(n_levels, row_starts[is_empty])
        if self._dictionary is None:
            filling = b""
            form.write_data_page(file, n_levels, form.PLAIN, levels, ids)
        else:
            run, filling = bytes([16]) + _bit_packed_header(len(ids)), bytes(-len(ids) % 8 * 2)
            form.write_data_page(file, n_levels, form.RLE_DICTIONARY, levels + run, ids, filling)
        self.pages.append((file.tell() - len(filling) - ids.nbytes, len(ids)))
        self.n_levels += n_levels


def find_pages(handle: int, start: int, size: int) -> Iterator[tuple[int, int]]:
    """Recover `ListColumn.pages` from the column chunk of `size` bytes at `start` in a file."""
    at = start
    while at < start + size:
        header = thrift.decode(iter(os.pread(handle, _LONGEST_HEADER, at)))
        at += len(thrift.encode(header))
        end, details = at + header[2], header.get(5)
        if details:
            n_levels, encoding = details[1], details[2]
            at += 4 + int.from_bytes(os.pread(handle, 4, at), "little")
            n_bytes = int.from_bytes(os.pread(handle, 4, at), "little")
            n_values = _count_ones(os.pread(handle, n_bytes, at + 4), n_levels)
            n_stored = 4 * n_values if encoding == form.PLAIN else 2 * (n_values + -n_values % 8)
            yield end - n_stored, n_values
        at = end


def _count_ones(levels: bytes, count: int) -> int:
    """How many of the `count` levels that `_levels` wrote are 1."""
    if levels[0] & 1:
        bits = np.unpackbits(as_bytes(levels[count // -8 :]), count=count, bitorder="little")
        return int(np.count_nonzero(bits))
    data, n_ones = iter(levels), 0
    while header := thrift.read_varint(data):
        n_ones += (header >> 1) * next(data)
    return n_ones


def _levels(count: int, zeros: Array) -> bytes:
    """`count` one-bit levels, which are 1 except at `zeros`, with their size in front."""
    if len(zeros) > 64:
        bits = np.full(-(-count // 8), 0xFF, np.uint8)
        np.bitwise_and.at(bits, zeros >> 3, ~(1 << (zeros & 7)).astype(np.uint8))
        runs = _bit_packed_header(count) + bits.tobytes()
    else:
        n_ones = np.diff(zeros, prepend=-1, append=count) - 1
        runs = _ONE_ZERO.join(map(_run_of_ones, n_ones.tolist()))
    return len(runs).to_bytes(4, "little") + runs


def _run_of_ones(length: int) -> bytes:
    return thrift.varint(length << 1) + b"\1" if length else b""


def _bit_packed_header(count: int) -> bytes:
    return thrift.varint((-(-count // 8) << 1) | 1)
