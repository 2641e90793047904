"""Decides which documents each chunk of a dataset holds. It reads no tokens, only tables."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Array
from bpestage.core.errors import InputError, excerpt
from bpestage.core.files import write_json
from bpestage.datasets import documents
from bpestage.datasets.arrangement import VALIDATION, Arrangement, chunk_names
from bpestage.datasets.chunks import Chunks
from bpestage.datasets.documents import KEPT, Table, numbers, take, with_numbers
from bpestage.datasets.packing import laid_out
from bpestage.datasets.parquet_writer.labels import TableLabels
from bpestage.datasets.shuffling import shuffled

ROWS = "rows.json"  # Holds the rows' length and the ID that pads them.


def arrange(
    folder: Path, shards: Chunks, wanted: Arrangement, chunks: Mapping[str, int], pad: int | None
) -> None:
    """Write a table for each chunk, which lists its documents or segments in order."""
    schema = _common_schema(shards, wanted)
    for split, count in chunks.items():
        size = n_tokens = 0
        for table in _documents_of(split, shards, wanted.validation, schema):
            size, n_tokens = size + table.nbytes, n_tokens + int(numbers(table, "length").sum())
        tables = _documents_of(split, shards, wanted.validation, schema)
        if wanted.shuffle is not None:
            tables = shuffled(tables, wanted.shuffle, size, folder)
        paths = [table_of(folder, name) for name in chunk_names(split, count)]
        for path in paths:
            _append(path, documents.empty(schema.append(pa.field("at", pa.int64()))))
        for table in laid_out(tables, wanted.pack):
            start = numbers(table, "start")
            row_start = start - start % wanted.pack.length if wanted.pack else start
            owners = np.minimum(row_start // (n_tokens // count + 1), count - 1)
            for owner, first, n in zip(*np.unique(owners, True, False, True), strict=True):
                _append(paths[owner], table.slice(first, n))
    write_json(folder / ROWS, {"length": wanted.pack and wanted.pack.length, "pad": pad})


def table_of(folder: Path, chunk: str) -> Path:
    return folder / f"{chunk}.arrows"


def _append(path: Path, table: Table) -> None:
    with open(path, "ab") as file:
        documents.append(file, table)


def is_validation(hashes: Array, share: float) -> Array:
    return hashes < np.uint64(share * 2**64)


def _documents_of(split: str, shards: Chunks, share: float, schema: pa.Schema) -> Iterator[Table]:
    for table in documents.regrouped(_conformed(each, schema) for each in shards.documents()):
        chosen = is_validation(numbers(table, "hash"), share) == (split == VALIDATION)
        yield take(with_numbers(table, at=numbers(table, "start")), np.flatnonzero(chosen))


def _common_schema(shards: Chunks, wanted: Arrangement) -> pa.Schema:
    """Find the schema that all chunks share. A kept field gets a type that holds all its values."""
    fields = {KEPT + name: pa.null() for name in wanted.keep}
    for table in shards.documents() if fields else ():
        for name in fields.keys() & table.column_names:
            kinds = [fields[name], table.schema.field(name).type]
            try:
                schemas = [pa.schema([(name, kind)]) for kind in kinds]
                fields[name] = pa.unify_schemas(schemas, promote_options="permissive")[0].type
                fits = all(_holds_exactly(fields[name], kind) for kind in kinds)
            except pa.ArrowException:
                fits = False
            if not fits:
                raise _misfit(table, name, f"{kinds[1]}, and elsewhere {kinds[0]}")
    for name in wanted.keep:
        _check_storable(name, fields[KEPT + name])
    return pa.schema([*documents.SCHEMA, ("hash", pa.uint64()), *fields.items()])


def _holds_exactly(common: pa.DataType, kind: pa.DataType) -> bool:
    """Whether type `common` holds values of type `kind` without loss.

    Arrow alone would also turn decimals into floats, strings into bytes, and dates into times.
    """
    if pa.types.is_struct(kind):
        return all(_holds_exactly(common.field(each.name).type, each.type) for each in kind)
    if kind.num_fields:
        return _holds_exactly(common.field(0).type, kind.field(0).type)
    if pa.types.is_null(kind) or pa.types.is_integer(kind):  # Casting checks each whole number.
        return True
    return _family(common) == _family(kind)


def _family(kind: pa.DataType) -> str:
    """The name of a type's family. Types of one family differ only in their width or unit."""
    name = re.sub(r"large_|fixed_size_|half|[\d[(].*", "", str(kind))
    return "float" if name == "double" else name


def _check_storable(name: str, kind: pa.DataType) -> None:
    if kind == pa.null():
        raise InputError(f"keep: no record has a value for {excerpt(name)}")
    try:
        TableLabels(documents.empty(pa.schema([(name, kind)]))).schema()
    except pa.ArrowException:
        raise InputError(
            f"keep: {excerpt(name)} holds {kind}, which Parquet cannot store"
        ) from None


def _conformed(table: Table, schema: pa.Schema) -> Table:
    if table.schema == schema:
        return table
    columns = []
    for name, kind in zip(schema.names, schema.types, strict=True):
        try:
            is_there = name in table.column_names
            columns.append(table[name].cast(kind) if is_there else pa.nulls(len(table), kind))
        except pa.ArrowException as error:
            raise _misfit(
                table, name, f"a value that is no {kind}, as others are: {error}"
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def _misfit(table: Table, column: str, what: str) -> InputError:
    first: dict[str, Any] = table.slice(0, 1).to_pylist()[0]
    place = f"{first['source']}, from record {first['record']} on"
    return InputError(f"{place}: the kept field {column.removeprefix(KEPT)!r} holds {what}")
