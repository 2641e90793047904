"""Writes a dataset's Parquet file: its side columns, `input_ids`, and for chats `labels`."""

import io
import os
from typing import Any, BinaryIO

import numpy as np

from bpestage.core.arrays import Array, Ragged
from bpestage.core.errors import InputError
from bpestage.core.formats.versions import METADATA_KEY, parquet_metadata
from bpestage.datasets.parquet_writer import structures as form
from bpestage.datasets.parquet_writer import thrift
from bpestage.datasets.parquet_writer.list_column import ListColumn
from bpestage.datasets.parquet_writer.side_columns import SideColumns
from bpestage.datasets.parquet_writer.thrift import I64

IGNORED = -100  # The label of a token that is not trained on.

_MAX_ROW_TOKENS = (1 << 31) - (1 << 26)  # Readers index a row group's values with int32.

_GROUP_TOKENS, _GROUP_ROWS = 1 << 24, 1 << 17
_COPIED_BYTES = 1 << 18


def check_fits_a_row(n_tokens: int, place: str) -> None:
    if n_tokens > _MAX_ROW_TOKENS:
        raise InputError(f"{place}: too many tokens for one Parquet row; use the format bin")


class TokenParquetWriter:
    """Writes rows of token IDs with their side columns."""

    def __init__(
        self,
        file: BinaryIO,
        dtype: np.dtype,
        n_ids: int,
        tokenizer: str,
        side: SideColumns,
        has_labels: bool = False,
    ) -> None:
        self._file, self._tokenizer, self._side = file, tokenizer, side
        self.ids = ListColumn("input_ids", file, dtype, n_ids)
        # A row group has each column in one piece, so the labels wait until the IDs are written.
        self._waiting = io.BytesIO()
        self._labels = ListColumn("labels", self._waiting, np.dtype(np.int32))
        self._lists = [self.ids, self._labels] if has_labels else [self.ids]
        self._groups: list[Any] = []
        self._n_rows = self._n_open_rows = 0
        self._group_start = file.write(form.MAGIC)

    def add(
        self, tokens: Ragged, side: Any, resumes: bool, continues: bool, mask: Array | None = None
    ) -> None:
        """Add rows of tokens with their side columns. `mask` marks the tokens that get a label.

        Under `resumes`, the first row continues the previous call's last row, and has no side
        columns. Under `continues`, the last row goes on in the next call.
        """
        self.ids.add(tokens, resumes)
        if mask is not None:
            labels = np.where(mask, tokens.values.astype(np.int32), np.int32(IGNORED))
            self._labels.add(Ragged(labels, tokens.offsets), resumes)
        self._side.add(side)
        self._n_open_rows += len(side)
        is_full = self.ids.n_levels >= _GROUP_TOKENS or self._n_open_rows >= _GROUP_ROWS
        if (is_full or self._side.is_large) and not continues:
            self._close_group()

    def append_file(self, other: BinaryIO) -> None:
        """Copy the row groups of a file that a writer like this one has written."""
        other.seek(-8, os.SEEK_END)
        end = other.seek(-8 - int.from_bytes(other.read(4), "little"), os.SEEK_END)
        footer, shift = thrift.decode(iter(other.read())), self._file.tell() - len(form.MAGIC)
        for at in range(other.seek(len(form.MAGIC)), end, _COPIED_BYTES):
            self._file.write(other.read(min(_COPIED_BYTES, end - at)))
        self._groups += form.moved_groups(footer, shift)
        self._n_rows += form.count_rows(footer)

    def close(self) -> None:
        if self._n_open_rows:
            self._close_group()
        n_side, side = self._side.schema()
        schema = [
            form.ELEMENT(name="schema", num_children=n_side + len(self._lists)),
            *side,
            *(element for column in self._lists for element in column.schema()),
        ]
        metadata = {METADATA_KEY: parquet_metadata("dataset", tokenizer=self._tokenizer)}
        metadata |= self._side.metadata({column.name: column.dtype for column in self._lists})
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

    def _close_group(self) -> None:
        file, lists = self._file, [self.ids.close_group()]
        if self._labels in self._lists:
            lists.append(self._labels.close_group(shift=file.tell()))
            file.write(self._waiting.getvalue())
            self._waiting.truncate(self._waiting.seek(0))
        columns = [*self._side.flush(file), *lists]
        size = I64(file.tell() - self._group_start)
        self._groups.append(
            form.ROW_GROUP(columns=columns, total_byte_size=size, num_rows=I64(self._n_open_rows))
        )
        self._n_rows += self._n_open_rows
        self._n_open_rows, self._group_start = 0, file.tell()
