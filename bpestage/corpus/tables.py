"""Parquet and Arrow: a column of documents, or pieces with their counts."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bpestage.arrays import Int64s, Ragged
from bpestage.corpus import batches
from bpestage.corpus.batches import Batch
from bpestage.corpus.sources import Reading
from bpestage.corpus.streams import Stream
from bpestage.errors import InputError, excerpt
from bpestage.formats import parquet

_COUNTS_COLUMNS = ["piece", "count"]
_END_OF_ARROW_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_MAX_COUNT = 1 << 53  # Leaves room to add counts up in 64 bits.


def counted_pieces(table: parquet.Table) -> tuple[Ragged, Int64s]:
    pieces, counts = table.binaries("piece"), table.numbers("count", np.int64)
    if counts.max(initial=0) > _MAX_COUNT:
        raise InputError(f"{table.path}: a count is above the limit of {_MAX_COUNT:,}")
    wanted = (pieces.lengths > 0) & (counts > 0)
    return (pieces, counts) if wanted.all() else (pieces.where(wanted), counts[wanted])


def read_parquet(stream: Stream, reading: Reading) -> Iterator[Batch]:
    name = stream.name
    with stream.on_disk() as raw, parquet.reading(name, raw) as file:
        columns = _columns(name, file.schema_arrow.names, reading.field)
        parts = file.iter_batches(_rows_per_batch(file), columns=columns, use_threads=False)
        yield from _batches(name, parts, columns, parquet.details_of(file, name))


def read_arrow(stream: Stream, reading: Reading) -> Iterator[Batch]:
    name = stream.name
    with stream.on_disk() as raw, parquet.naming_damage(name, "Arrow"):
        if stream.start.startswith(b"ARROW1"):
            file = pa.ipc.open_file(raw)
            parts = map(file.get_batch, range(file.num_record_batches))
        else:
            raw.seek(max(raw.seek(0, os.SEEK_END) - len(_END_OF_ARROW_STREAM), 0))
            if raw.read() != _END_OF_ARROW_STREAM:  # Arrow reads up to any cut between batches.
                raise InputError(f"{name}: not a whole Arrow file: it has no end mark")
            raw.seek(0)
            parts = file = pa.ipc.open_stream(raw)
        columns = _columns(name, file.schema.names, reading.field)
        yield from _batches(name, (_validated(part.select(columns)) for part in parts), columns, {})


def _validated(rows: Any) -> Any:
    """Arrow files have no checksums, and kernels trust their offsets."""
    rows.validate(full=True)
    return rows


def _columns(name: str, names: list[str], field: str) -> list[str]:
    if names.count(field) == 1:
        return [field]
    if set(_COUNTS_COLUMNS) <= set(names):
        return _COUNTS_COLUMNS
    raise InputError(f"{name}: no column {field!r} among {excerpt(names, 80)}; set `text_field`")


def _batches(
    name: str, parts: Iterable[Any], columns: list[str], details: dict[str, Any]
) -> Iterator[Batch]:
    row = 1
    for rows in parts:
        if rows.column(0).null_count:
            missing = row + rows.column(0).to_pylist().index(None)
            raise InputError(f"{name}, row {missing}: the column {columns[0]!r} is null")
        table = parquet.Table(name, rows, details)
        if columns == _COUNTS_COLUMNS:
            pieces, counts = counted_pieces(table)
            yield Batch(pieces, [name], counts=counts, counted_with=details.get("pattern"))
        else:
            yield from _document_batches(table.binaries(columns[0]), name, row)
        row += rows.num_rows


def _document_batches(documents: Ragged, path: str, row: int) -> Iterator[Batch]:
    for too_large in np.flatnonzero(documents.lengths > batches.MAX_UNCUT_BYTES):
        limit = batches.MAX_UNCUT_BYTES >> 20
        raise InputError(f"{path}, row {row + too_large}: larger than the limit of {limit} MiB")
    for portion in documents.portions(batches.BATCH_BYTES):
        numbers = range(row, row + len(portion))
        yield Batch(portion, [path] * len(portion), records=numbers, unit="row")
        row += len(portion)


def _rows_per_batch(file: pyarrow.parquet.ParquetFile) -> int:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    row_bytes = max(
        (group.total_byte_size // max(group.num_rows, 1) for group in groups), default=1
    )
    return max(1, min(2 * batches.BATCH_BYTES // max(row_bytes, 1), 8192))
