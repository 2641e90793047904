"""JSON Lines: each record is a document."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from bpestage.core.arrays import Array, Bytes, Ragged, as_bytes
from bpestage.core.errors import InputError
from bpestage.core.formats import parquet
from bpestage.corpus import batches, large_json
from bpestage.corpus.batches import Batch, PendingBatch
from bpestage.corpus.options import Reading
from bpestage.corpus.records import Picker, Unreadable, nested_column, value_at
from bpestage.corpus.streams import Stream, as_utf8

# int() refuses very long numbers.
DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits[:50]))

_SCALARS = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_EXACT_FLOATS = 1 << 53


def read_json_lines(stream: Stream, reading: Reading) -> Iterator[PendingBatch]:
    path, picker = stream.name, Picker(stream.name, reading)
    text, line, rest = as_utf8(stream), 1, as_bytes(b"")
    while True:
        block = text.extend(rest, batches.bytes_to_add(rest))  # `rest` is the start of a line.
        ends = len(rest) + np.flatnonzero(block[len(rest) :] == ord("\n"))
        if not len(ends) and len(block) > batches.MAX_UNCUT_BYTES:
            limit = batches.MAX_UNCUT_BYTES >> 20
            raise InputError.at(path, line, f"the record is larger than the limit of {limit} MiB")
        if len(block) == len(rest):
            break
        whole = ends[-1] + 1 if len(ends) else 0
        if whole:
            yield partial(_parse, block[:whole], ends, line, picker)
        line, rest = line + len(ends), block[whole:]
    if len(rest):
        yield partial(_parse, rest, np.array([len(rest)]), line, picker)


def _parse(block: Bytes, ends: Array, first: int, picker: Picker) -> Batch:
    """Parse the lines that end at `ends`, of which the first has the number `first`."""
    batch = _parse_quickly(block, ends, first, picker)
    return batch or picker.of_objects(_records(block, first, picker))


def _parse_quickly(block: Bytes, ends: Array, first: int, picker: Picker) -> Batch | None:
    """Parse a block with Arrow, which releases the interpreter lock.

    Returns None for anything unusual, which `_records` then handles.
    """
    reading = picker.reading
    if reading.chat or len(block) > large_json.LARGE or not _is_plain(block, ends):
        return None
    if not (schema := _schema(_types(block, first, picker))):
        return None
    try:
        raw = parquet.binaries(Ragged.single(block))
        raw.cast(pa.large_string())  # Checks the UTF-8.
        table = pa.json.read_json(
            pa.BufferReader(block.data),
            pa.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pa.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
        (rows,) = table.combine_chunks().to_batches()
        columns = {name: _column(rows, name) for name in reading.names}
        is_exact = all(_is_exact(columns[name]) for name in reading.keep)
    except pa.ArrowException:
        return None
    has_gaps = any(columns[field].null_count for field in reading.fields)
    if rows.num_rows != len(ends) or not is_exact or (has_gaps and not reading.skips):
        return None
    batch = picker.of_columns(columns, first)
    return replace(batch, kept=_without_guesses(batch.kept)) if reading.keep else batch


def _types(block: Bytes, first: int, picker: Picker) -> dict[str, pa.DataType]:
    """Choose the Arrow type of each field.

    Kept fields get their type in the block's first document, and Arrow refuses any other type.
    """
    reading, model = picker.reading, {}
    for _, record in _records(block, first, picker) if reading.keep else ():
        is_object = isinstance(record, dict)
        if is_object and all(value_at(record, field) is not None for field in reading.fields):
            model = record
            break
    kept = {name: _SCALARS.get(type(value_at(model, name)), pa.string()) for name in reading.keep}
    return kept | dict.fromkeys(reading.fields, pa.string())


def _schema(types: dict[str, pa.DataType]) -> pa.Schema | None:
    """Build the schema to parse with, or None if one field lies inside another.

    A dotted name is listed both as a key and as a nested path.
    """
    if any(inner.startswith(f"{outer}.") for inner in types for outer in types):
        return None
    paths = {tuple(name.split(".")): kind for name, kind in types.items()}
    return pa.schema(_nested(paths | {(name,): kind for name, kind in types.items()}))


def _nested(types: dict[tuple[str, ...], pa.DataType]) -> list[pa.Field]:
    fields = []
    for key in dict.fromkeys(path[0] for path in types):
        inside = {path[1:]: kind for path, kind in types.items() if path[0] == key}
        fields.append(pa.field(key, inside[()] if () in inside else pa.struct(_nested(inside))))
    return fields


def _column(rows: pa.RecordBatch, name: str) -> pa.Array:
    column = rows.column(name)
    if "." not in name or not column.null_count:
        return column
    nested = nested_column(rows, name)
    return nested if column.null_count == len(column) else column.fill_null(nested)


def _is_exact(column: pa.Array) -> bool:
    """Whether Arrow read a kept column without loss.

    Arrow rounds a large integer among floats. It also accepts half a surrogate pair, for which the
    validation here raises.
    """
    column.validate(full=True)
    is_float = column.type == pa.float64()
    return not is_float or all(abs(each or 0) < _EXACT_FLOATS for each in column.to_pylist())


def _without_guesses(kept: pa.Table) -> pa.Table:
    """Give each all-null column the null type, since its type was only a guess."""
    columns = [pa.nulls(len(c)) if c.null_count == len(c) else c for c in kept.columns]
    return pa.Table.from_arrays(columns, kept.column_names)


def _is_plain(block: Bytes, ends: Array) -> bool:
    """Whether each line looks like one object. Arrow would let objects share or span lines."""
    firsts, lasts = np.append(0, ends[:-1] + 1), ends - 1
    lasts -= block[lasts] == ord("\r")
    return bool(np.all(block[firsts] == ord("{")) and np.all(block[lasts] == ord("}")))


def _records(block: Bytes, first: int, picker: Picker) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.BytesIO(block.data), first):
        if line.strip():
            yield number, _record(line.removesuffix(b"\n"), picker)


def _record(line: bytes, picker: Picker) -> Any:
    try:
        text = line.decode("utf-8-sig")  # Concatenated files keep their BOMs.
        is_large = len(text) > large_json.LARGE
        return DECODER.decode(large_json.trimmed(text, picker.reading.names) if is_large else text)
    except UnicodeDecodeError as error:
        cause = f"byte 0x{error.object[error.start]:02x} in column {error.start + 1} is not UTF-8"
    except json.JSONDecodeError as error:
        cause = f"not a JSON record: {error.msg} (column {error.colno})"
    except ValueError as error:
        cause = f"not a JSON record: {error}"
    except RecursionError:
        cause = "the record is nested too deeply"
    return Unreadable(cause)
