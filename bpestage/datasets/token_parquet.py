"""Writes a dataset's Parquet file: `source` and `input_ids`, a row for each document.

pyarrow needs each row whole in memory, and encodes lists far more slowly than we make them. Here a
batch becomes a page as it is, and a row may span pages. 16-bit IDs are written as bit-packed
indices into the dictionary 0, 1, 2, ..., which makes them their own encoding.
"""

from typing import Any, BinaryIO

import numpy as np

from bpestage.arrays import Array, Ragged, offsets_of
from bpestage.corpus.batches import Batch
from bpestage.datasets import thrift
from bpestage.datasets.thrift import I64
from bpestage.errors import InputError
from bpestage.formats.versions import METADATA_KEY, parquet_metadata

MAX_ROW_TOKENS = (1 << 31) - (1 << 26)  # Readers index a row group's values with int32.

_GROUP_TOKENS, _GROUP_ROWS = 1 << 24, 1 << 17
# The numbers of parquet.thrift.
_INT32, _BYTE_ARRAY = 1, 6
_REQUIRED, _REPEATED = 0, 2
_UTF8, _LIST, _UINT_16, _UINT_32 = 0, 3, 12, 13
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2


class TokenParquetWriter:
    def __init__(self, file: BinaryIO, dtype: np.dtype, n_ids: int, tokenizer: str) -> None:
        self._file, self._tokenizer = file, tokenizer
        self._dictionary = np.arange(n_ids, dtype="<i4") if dtype == np.uint16 else None
        self._groups: list[Any] = []
        self._sources: list[str] = []  # Of the open row group, as are the next three.
        self._n_levels = self._start = self._first_data_page = 0
        file.write(b"PAR1")

    def add(self, batch: Batch, tokens: Ragged) -> None:
        resumed = int(batch.resumes_at > 0)
        lengths = tokens.lengths
        entries = np.maximum(lengths, 1)  # An empty list takes a level, but no value.
        entries[:resumed] = lengths[:resumed]
        starts = offsets_of(entries)
        if starts[-1]:
            self._write_tokens(
                tokens.values, int(starts[-1]), starts[resumed:-1], lengths[resumed:] == 0
            )
        self._sources += batch.sources[resumed:]
        if self._n_levels > MAX_ROW_TOKENS:
            raise InputError(
                f"{batch.place(0)}: too many tokens for one Parquet row; use the format bin"
            )
        is_full = self._n_levels >= _GROUP_TOKENS or len(self._sources) >= _GROUP_ROWS
        if is_full and not batch.continues:
            self._close_group()

    def close(self) -> None:
        if self._sources:
            self._close_group()
        schema: list[Any] = [  # Fields: 1 type, 3 repetition, 4 name, 5 children, 6 logical type.
            {4: "schema", 5: 2},
            {1: _BYTE_ARRAY, 3: _REQUIRED, 4: "source", 6: _UTF8},
            {3: _REQUIRED, 4: "input_ids", 5: 1, 6: _LIST},
            {3: _REPEATED, 4: "list", 5: 1},
            {
                1: _INT32,
                3: _REQUIRED,
                4: "element",
                6: _UINT_32 if self._dictionary is None else _UINT_16,
            },
        ]
        n_rows = I64(sum(group[3] for group in self._groups))
        metadata = {1: METADATA_KEY, 2: parquet_metadata("dataset", tokenizer=self._tokenizer)}
        footer = thrift.encode(
            {1: 1, 2: schema, 3: n_rows, 4: self._groups, 5: [{**metadata}], 6: "bpestage"}
        )
        self._file.write(footer + len(footer).to_bytes(4, "little") + b"PAR1")

    def _write_tokens(self, ids: Array, n_levels: int, row_starts: Array, is_empty: Array) -> None:
        if not self._n_levels:
            self._start = self._file.tell()
            if self._dictionary is not None:
                self._page(
                    _DICTIONARY_PAGE, {7: {1: len(self._dictionary), 2: _PLAIN}}, self._dictionary
                )
            self._first_data_page = self._file.tell()
        levels = _levels(n_levels, row_starts) + _levels(n_levels, row_starts[is_empty])
        if self._dictionary is None:
            self._data_page(n_levels, _PLAIN, levels, ids)
        else:
            run = bytes([16]) + _bit_packed_header(len(ids))
            self._data_page(n_levels, _RLE_DICTIONARY, levels + run, ids, bytes(-len(ids) % 8 * 2))
        self._n_levels += n_levels

    def _close_group(self) -> None:
        middle, n_rows = self._file.tell(), len(self._sources)
        encoded = {name: name.encode(errors="backslashreplace") for name in set(self._sources)}
        plain = {name: len(data).to_bytes(4, "little") + data for name, data in encoded.items()}
        self._data_page(n_rows, _PLAIN, b"".join([plain[name] for name in self._sources]))
        end = self._file.tell()
        source = _column(_BYTE_ARRAY, ["source"], n_rows, middle, middle, end)
        path = ["input_ids", "list", "element"]
        ids = _column(_INT32, path, self._n_levels, self._start, self._first_data_page, middle)
        self._groups.append({1: [source, ids], 2: I64(end - self._start), 3: I64(n_rows)})
        self._sources, self._n_levels = [], 0

    def _data_page(self, n_values: int, encoding: int, *parts: Any) -> None:
        self._page(_DATA_PAGE, {5: {1: n_values, 2: encoding, 3: _RLE, 4: _RLE}}, *parts)

    def _page(self, kind: int, details: dict[int, Any], *parts: Any) -> None:
        size = sum(memoryview(part).nbytes for part in parts)
        self._file.writelines([thrift.encode({1: kind, 2: size, 3: size, **details}), *parts])


def _levels(count: int, zeros: Array) -> bytes:
    """`count` one-bit levels, which are 1 except at `zeros`, with their size in front."""
    if len(zeros) > 64:
        bits = np.full(-(-count // 8), 0xFF, np.uint8)
        np.bitwise_and.at(bits, zeros >> 3, ~(1 << (zeros & 7)).astype(np.uint8))
        runs = _bit_packed_header(count) + bits.tobytes()
    else:
        runs, at = b"", 0
        for zero in [*zeros.tolist(), count]:
            runs += _run(zero - at, 1) + _run(int(zero < count), 0)
            at = zero + 1
    return len(runs).to_bytes(4, "little") + runs


def _run(length: int, level: int) -> bytes:
    return thrift.varint(length << 1) + bytes([level]) if length else b""


def _bit_packed_header(count: int) -> bytes:
    return thrift.varint(-(-count // 8) << 1 | 1)


def _column(kind: int, path: list[str], n_values: int, start: int, data: int, end: int) -> Any:
    """A column chunk from `start` to `end`, with a dictionary page unless `data` is its start."""
    encodings = [_PLAIN, _RLE] + [_RLE_DICTIONARY] * (data != start)
    size, uncompressed = I64(end - start), 0
    details = {
        1: kind,
        2: encodings,
        3: path,
        4: uncompressed,
        5: I64(n_values),
        6: size,
        7: size,
        9: I64(data),
    }
    return {2: I64(0), 3: details | ({11: I64(start)} if data != start else {})}
