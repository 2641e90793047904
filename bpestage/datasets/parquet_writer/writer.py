"""Writes a dataset's Parquet file: the rows' labels, and `input_ids`.

pyarrow needs each row whole in memory, and encodes lists far more slowly than we make them. Here a
batch becomes a page as it is, and a row may span pages. 16-bit IDs are written as bit-packed
indices into the dictionary 0, 1, 2, ..., which makes them their own encoding.
"""

from typing import Any, BinaryIO

import numpy as np

from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.errors import InputError
from bpestage.core.formats.versions import METADATA_KEY, parquet_metadata
from bpestage.datasets.parquet_writer import structures as form
from bpestage.datasets.parquet_writer import thrift
from bpestage.datasets.parquet_writer.labels import Labels
from bpestage.datasets.parquet_writer.thrift import I64

_MAX_ROW_TOKENS = (1 << 31) - (1 << 26)  # Readers index a row group's values with int32.

_GROUP_TOKENS, _GROUP_ROWS = 1 << 24, 1 << 17


def check_fits_a_row(n_tokens: int, place: str) -> None:
    if n_tokens > _MAX_ROW_TOKENS:
        raise InputError(f"{place}: too many tokens for one Parquet row; use the format bin")


class TokenParquetWriter:
    """Writes rows of token IDs with their labels.

    `pages` lists each page's file offset and number of IDs, so that they can be read without a
    Parquet reader.
    """

    def __init__(
        self, file: BinaryIO, dtype: np.dtype, n_ids: int, tokenizer: str, labels: Labels
    ) -> None:
        self._file, self._dtype, self._tokenizer, self._labels = file, dtype, tokenizer, labels
        self._dictionary = np.arange(n_ids, dtype="<i4") if dtype == np.uint16 else None
        self._groups: list[Any] = []
        self.pages: list[tuple[int, int]] = []
        self._n_rows = 0
        self._n_open_rows = self._n_levels = self._start = self._first_data_page = 0
        file.write(form.MAGIC)

    def add(self, tokens: Ragged, labels: Any, resumes: bool, continues: bool) -> None:
        """Add rows of tokens with their labels.

        Under `resumes`, the first row continues the previous call's last row, and has no label.
        Under `continues`, the last row goes on in the next call.
        """
        lengths, resumed = tokens.lengths, int(resumes)
        entries = np.maximum(lengths, 1)  # An empty list takes a level, but no value.
        entries[:resumed] = lengths[:resumed]
        starts = offsets_of(entries)
        if starts[-1]:
            self._write_tokens(
                tokens.values, int(starts[-1]), starts[resumed:-1], lengths[resumed:] == 0
            )
        self._labels.add(labels)
        self._n_open_rows += len(labels)
        is_full = self._n_levels >= _GROUP_TOKENS or self._n_open_rows >= _GROUP_ROWS
        if (is_full or self._labels.is_large) and not continues:
            self._close_group()

    def close(self) -> None:
        if self._n_open_rows:
            self._close_group()
        id_type = form.UINT_32 if self._dictionary is None else form.UINT_16
        n_labels, labels = self._labels.schema()
        schema = [
            form.ELEMENT(name="schema", num_children=n_labels + 1),
            *labels,
            form.ELEMENT(
                name="input_ids", repetition=form.REQUIRED, num_children=1, converted_type=form.LIST
            ),
            form.ELEMENT(name="list", repetition=form.REPEATED, num_children=1),
            form.ELEMENT(
                name="element", repetition=form.REQUIRED, type=form.INT32, converted_type=id_type
            ),
        ]
        metadata = {METADATA_KEY: parquet_metadata("dataset", tokenizer=self._tokenizer)}
        metadata |= self._labels.metadata(self._dtype)
        footer = thrift.encode(
            form.FILE(
                version=1,
                schema=schema,
                num_rows=I64(self._n_rows),
                row_groups=self._groups,
                key_value_metadata=[form.KEY_VALUE(key=k, value=v) for k, v in metadata.items()],
                created_by="bpestage",
            )
        )
        self._file.write(footer + len(footer).to_bytes(4, "little") + form.MAGIC)

    def _write_tokens(self, ids: Array, n_levels: int, row_starts: Array, is_empty: Array) -> None:
        file = self._file
        if not self._n_levels:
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
        self._n_levels += n_levels

    def _close_group(self) -> None:
        path, end = ["input_ids", "list", "element"], self._file.tell()
        ids = form.column_chunk(
            form.INT32, path, self._n_levels, self._start, self._first_data_page, end
        )
        columns = [*self._labels.flush(self._file), ids]
        size = I64(self._file.tell() - self._start)
        self._groups.append(
            form.ROW_GROUP(columns=columns, total_byte_size=size, num_rows=I64(self._n_open_rows))
        )
        self._n_rows += self._n_open_rows
        self._n_open_rows = self._n_levels = 0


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
