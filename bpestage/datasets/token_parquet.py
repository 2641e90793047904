"""Writes a dataset's Parquet file: `source` and `input_ids`, a row for each document.

pyarrow needs each row whole in memory, and encodes lists far more slowly than we make them. Here a
batch becomes a page as it is, and a row may span pages. 16-bit IDs are written as bit-packed
indices into the dictionary 0, 1, 2, ..., which makes them their own encoding.
"""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from bpestage.arrays import Array, Ragged, offsets_of
from bpestage.corpus.batches import Batch
from bpestage.datasets import thrift
from bpestage.datasets.thrift import I64, struct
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
_UNCOMPRESSED = 0
_FILE = struct(version=1, schema=2, num_rows=3, row_groups=4, key_value_metadata=5, created_by=6)
_KEY_VALUE = struct(key=1, value=2)
_ELEMENT = struct(type=1, repetition=3, name=4, num_children=5, converted_type=6)
_ROW_GROUP = struct(columns=1, total_byte_size=2, num_rows=3)
_CHUNK = struct(file_offset=2, meta_data=3)
_COLUMN = struct(
    type=1,
    encodings=2,
    path=3,
    codec=4,
    num_values=5,
    size=6,
    compressed_size=7,
    data_page_offset=9,
    dictionary_page_offset=11,
)
_PAGE = struct(type=1, size=2, compressed_size=3, data_page=5, dictionary_page=7)
_PAGE_DETAILS = struct(num_values=1, encoding=2, definition_levels=3, repetition_levels=4)


class TokenParquetWriter:
    def __init__(self, file: BinaryIO, dtype: np.dtype, n_ids: int, tokenizer: str) -> None:
        self._file, self._tokenizer = file, tokenizer
        self._dictionary = np.arange(n_ids, dtype="<i4") if dtype == np.uint16 else None
        self._groups: list[Any] = []
        self._n_rows = 0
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
        id_type = _UINT_32 if self._dictionary is None else _UINT_16
        schema = [
            _ELEMENT(name="schema", num_children=2),
            _ELEMENT(name="source", repetition=_REQUIRED, type=_BYTE_ARRAY, converted_type=_UTF8),
            _ELEMENT(name="input_ids", repetition=_REQUIRED, num_children=1, converted_type=_LIST),
            _ELEMENT(name="list", repetition=_REPEATED, num_children=1),
            _ELEMENT(name="element", repetition=_REQUIRED, type=_INT32, converted_type=id_type),
        ]
        details = parquet_metadata("dataset", tokenizer=self._tokenizer)
        footer = thrift.encode(
            _FILE(
                version=1,
                schema=schema,
                num_rows=I64(self._n_rows),
                row_groups=self._groups,
                key_value_metadata=[_KEY_VALUE(key=METADATA_KEY, value=details)],
                created_by="bpestage",
            )
        )
        self._file.write(footer + len(footer).to_bytes(4, "little") + b"PAR1")

    def _write_tokens(self, ids: Array, n_levels: int, row_starts: Array, is_empty: Array) -> None:
        if not self._n_levels:
            self._start = self._file.tell()
            if self._dictionary is not None:
                details = _PAGE_DETAILS(num_values=len(self._dictionary), encoding=_PLAIN)
                self._page([self._dictionary], type=_DICTIONARY_PAGE, dictionary_page=details)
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
        size = I64(end - self._start)
        self._groups.append(
            _ROW_GROUP(columns=[source, ids], total_byte_size=size, num_rows=I64(n_rows))
        )
        self._n_rows += n_rows
        self._sources, self._n_levels = [], 0

    def _data_page(self, n_values: int, encoding: int, *parts: Any) -> None:
        details = _PAGE_DETAILS(
            num_values=n_values, encoding=encoding, definition_levels=_RLE, repetition_levels=_RLE
        )
        self._page(parts, type=_DATA_PAGE, data_page=details)

    def _page(self, parts: Sequence[Any], **header: Any) -> None:
        size = sum(memoryview(part).nbytes for part in parts)
        encoded = thrift.encode(_PAGE(size=size, compressed_size=size, **header))
        self._file.writelines([encoded, *parts])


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
    return thrift.varint((-(-count // 8) << 1) | 1)


def _column(kind: int, path: list[str], n_values: int, start: int, data: int, end: int) -> Any:
    """A column chunk from `start` to `end`, with a dictionary page unless `data` is its start."""
    encodings = [_PLAIN, _RLE] if data == start else [_PLAIN, _RLE, _RLE_DICTIONARY]
    details = _COLUMN(
        type=kind,
        encodings=encodings,
        path=path,
        codec=_UNCOMPRESSED,
        num_values=I64(n_values),
        size=I64(end - start),
        compressed_size=I64(end - start),
        data_page_offset=I64(data),
        dictionary_page_offset=None if data == start else I64(start),
    )
    return _CHUNK(file_offset=I64(0), meta_data=details)
