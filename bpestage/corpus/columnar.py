"""Parquet and Arrow: a column of documents, or pre-tokens with their counts."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bpestage.core.arrays import Int64s, Ragged
from bpestage.core.errors import InputError, excerpt
from bpestage.core.formats import parquet
from bpestage.corpus import batches
from bpestage.corpus.batches import Batch
from bpestage.corpus.options import Reading
from bpestage.corpus.pieces import Span
from bpestage.corpus.records import Picker, column_at
from bpestage.corpus.streams import Stream

_COUNTS_COLUMNS = ["piece", "count"]
_END_OF_ARROW_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_MAX_COUNT = 1 << 53  # Leaves room to add counts up in 64 bits.
# Rows decoded at once. It is small, because a file does not tell how far repeated values expand.
_STEP = 64


def counted_pretokens(table: parquet.Table) -> tuple[Ragged, Int64s]:
    pretokens, counts = table.binaries("piece"), table.numbers("count", np.int64)
    if counts.max(initial=0) > _MAX_COUNT:
        raise InputError(f"{table.path}: a count is above the limit of {_MAX_COUNT:,}")
    wanted = (pretokens.lengths > 0) & (counts > 0)
    return (pretokens, counts) if wanted.all() else (pretokens.where(wanted), counts[wanted])


def read_parquet(
    stream: Stream,
    reading: Reading,
    before: int = 0,
    span: Span = Span(),  # noqa: B008
) -> Generator[Batch, None, int]:
    """Yield the batches of a span's row groups, and return its rows. `before` rows precede it."""
    name = stream.name
    with stream.on_disk() as raw, parquet.reading(name, raw) as file:
        groups = span.among(file.num_row_groups)
        described = list(map(file.metadata.row_group, groups))
        are_counts = _holds_counts(name, file.schema_arrow, reading)
        size = _rows_per_batch(described) if are_counts else min(_rows_per_batch(described), _STEP)
        available = file.schema_arrow.names
        columns = _COUNTS_COLUMNS if are_counts else reading.names_among(available)
        parts = file.iter_batches(size, groups, columns, use_threads=False)
        details = parquet.details_of(file, name)
        if are_counts:
            yield from _counts(name, parts, details)
        else:
            yield from _documents(name, parts, reading, available, before + 1)
        return sum(group.num_rows for group in described)


def count_row_groups(path: str) -> int:
    """A Parquet file's row groups, or 0 if it is damaged. Reading it then says why."""
    with suppress(InputError), parquet.reading(path) as file:
        return int(file.num_row_groups)
    return 0


def read_arrow(stream: Stream, reading: Reading) -> Iterator[Batch]:
    name = stream.name
    with stream.on_disk() as raw, parquet.naming_damage(name, "Arrow"):
        if stream.start.startswith(b"ARROW1"):
            file = pa.ipc.open_file(raw)
            parts = map(file.get_batch, range(file.num_record_batches))
        else:
            raw.seek(max(raw.seek(0, os.SEEK_END) - len(_END_OF_ARROW_STREAM), 0))
            if raw.read() != _END_OF_ARROW_STREAM:  # Arrow accepts a stream cut between batches.
                raise InputError(f"{name}: not a whole Arrow file: it has no end mark")
            raw.seek(0)
            parts = file = pa.ipc.open_stream(raw)
        are_counts = _holds_counts(name, file.schema, reading)
        available = file.schema.names
        wanted = _COUNTS_COLUMNS if are_counts else reading.names_among(available)
        tops = {*wanted, *(each.partition(".")[0] for each in wanted)}
        columns = [at for at, each in enumerate(file.schema.names) if each in tops]
        checked = (_validated(part.select(columns)) for part in parts)
        if are_counts:
            yield from _counts(name, checked, {})
        else:
            yield from _documents(name, checked, reading, available)


def _validated(rows: Any) -> Any:
    """Validate rows in full, because Arrow files have no checksums and kernels trust offsets."""
    rows.validate(full=True)
    return rows


def _holds_counts(name: str, schema: pa.Schema, reading: Reading) -> bool:
    """Whether the file holds counts and not text. A file with neither is refused."""
    names = list(_names_in(schema))
    if twice := next((each for each in reading.names if schema.names.count(each) > 1), None):
        raise InputError(f"{name}: two columns are named {twice!r}")
    missing = reading.missing(names)
    if missing and not set(_COUNTS_COLUMNS) <= set(names):
        found = excerpt(names, 80)
        raise InputError(
            f"{name}: no column {missing[0]!r} among {found}; set {reading.keys_for(names)}"
        )
    return bool(missing)


def _names_in(fields: Iterable[pa.Field]) -> Iterator[str]:
    for field in fields:
        yield field.name
        if pa.types.is_struct(field.type):
            inner = _names_in(each for each in field.type if "." not in each.name)
            yield from (f"{field.name}.{name}" for name in inner if "." not in field.name)


def _counts(name: str, parts: Iterable[Any], details: dict[str, Any]) -> Iterator[Batch]:
    for rows in parts:
        pretokens, counts = counted_pretokens(parquet.Table(name, rows, details))
        yield Batch(pretokens, [name], counts=counts, counted_with=details.get("pattern"))


def _documents(
    name: str, parts: Iterable[Any], reading: Reading, available: list[str], first: int = 1
) -> Iterator[Batch]:
    picker = Picker(name, reading, "row", is_table=True)
    names = reading.names_among(available)
    for group in batches.filled((rows, rows.get_total_buffer_size()) for rows in _decoded(parts)):
        rows = pa.concat_batches(group) if len(group) > 1 else group[0]
        found = {field: column_at(rows, field) for field in names}
        columns = {k: pa.nulls(len(rows)) if v is None else v for k, v in found.items()}
        yield from _portions(picker.of_columns(columns, first, available))
        first += len(rows)


def _decoded(parts: Iterable[Any]) -> Iterator[Any]:
    """Yield the record batches with their columns cast to plain types. See `_plain`."""
    plain = None
    for rows in parts:
        if plain is None:
            plain = pa.schema(map(_plain_field, rows.schema))
            is_plain = plain == rows.schema
        if is_plain:
            yield rows
        else:
            yield from (_cast(rows.slice(at, _STEP), plain) for at in range(0, len(rows), _STEP))


def _cast(rows: Any, plain: pa.Schema) -> Any:
    columns = [
        # Arrow's own cast of a list view gives broken offsets.
        pa.array(column.to_pylist(), kind)
        if "list_view<" in str(column.type)
        else column.cast(kind)
        for column, kind in zip(rows.columns, plain.types, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=plain)


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain(field.type))


def _plain(kind: pa.DataType) -> pa.DataType:
    """The equivalent Arrow type without dictionaries, views and extensions."""
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if pa.types.is_map(kind):
        return pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_plain_field(kind.value_field), kind.list_size)
    if pa.types.is_list(kind) or pa.types.is_list_view(kind):
        return pa.list_(_plain_field(kind.value_field))
    if pa.types.is_large_list(kind) or pa.types.is_large_list_view(kind):
        return pa.large_list(_plain_field(kind.value_field))
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return views.get(kind, kind)


def _portions(batch: Batch) -> Iterator[Batch]:
    """Cut an oversized batch into smaller ones. A file's writer may put all rows in one batch."""
    if (is_too_large := batch.documents.lengths > batches.MAX_UNCUT_BYTES).any():
        place, limit = batch.place(int(is_too_large.argmax())), batches.MAX_UNCUT_BYTES >> 20
        raise InputError(f"{place}: larger than the limit of {limit} MiB")
    if len(batch.documents.values) < 2 * batches.BATCH_BYTES:
        yield batch
        return
    start = 0
    for portion in batch.documents.portions(batches.BATCH_BYTES):
        rows = slice(start, start + len(portion))
        yield replace(
            batch,
            documents=portion,
            sources=batch.sources[rows],
            records=batch.records[rows],
            kept=None if batch.kept is None else batch.kept[rows],
            skipped=() if start else batch.skipped,
        )
        start = rows.stop


def _rows_per_batch(groups: list[pyarrow.parquet.RowGroupMetaData]) -> int:
    row_bytes = max(
        (group.total_byte_size // max(group.num_rows, 1) for group in groups), default=1
    )
    return max(1, min(2 * batches.BATCH_BYTES // max(row_bytes, 1), 8192))
