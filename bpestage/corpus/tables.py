"""Parquet as a source: a column of documents, or pieces with their counts."""

from collections.abc import Iterator

import numpy as np
import pyarrow.parquet

from bpestage.arrays import Int64s, Ragged
from bpestage.corpus import batches
from bpestage.corpus.batches import Batch
from bpestage.errors import InputError, excerpt
from bpestage.formats import parquet

_MAX_COUNT = 1 << 53  # Leaves room to add counts up in 64 bits.


def counted_pieces(table: parquet.Table) -> tuple[Ragged, Int64s]:
    pieces, counts = table.binaries("piece"), table.numbers("count", np.int64)
    if counts.max(initial=0) > _MAX_COUNT:
        raise InputError(f"{table.path}: a count is above the limit of {_MAX_COUNT:,}")
    wanted = (pieces.lengths > 0) & (counts > 0)
    return (pieces, counts) if wanted.all() else (pieces.where(wanted), counts[wanted])


def read_parquet_source(path: str, field: str) -> Iterator[Batch]:
    with parquet.reading(path) as file:
        details, names = parquet.details_of(file, path), file.schema_arrow.names
        is_counts = field not in names and {"piece", "count"} <= set(names)
        if field not in names and not is_counts:
            raise InputError(
                f"{path}: no column {field!r} among {excerpt(names, 80)}; set `text_field`"
            )
        columns = ["piece", "count"] if is_counts else [field]
        row = 1
        for rows in file.iter_batches(_rows_per_batch(file), columns=columns, use_threads=False):
            if rows.column(0).null_count:
                missing = row + rows.column(0).to_pylist().index(None)
                raise InputError(f"{path}, row {missing}: the column {columns[0]!r} is null")
            table = parquet.Table(path, rows, details)
            if is_counts:
                pieces, counts = counted_pieces(table)
                yield Batch(pieces, [path], counts=counts, counted_with=details.get("pattern"))
            else:
                yield from _document_batches(table.binaries(columns[0]), path, row)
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
