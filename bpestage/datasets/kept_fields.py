"""Gives each kept field one type throughout a dataset, since its sources may differ."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from bpestage.core.errors import InputError, excerpt
from bpestage.datasets import documents
from bpestage.datasets.documents import KEPT, Table
from bpestage.datasets.parquet_writer.side_columns import TableColumns


def common_fields(tables: Iterable[Table], keep: Sequence[str]) -> list[pa.Field]:
    """Find for each field to `keep` the type that holds all its values."""
    fields = {KEPT + name: pa.null() for name in keep}
    for table in tables if fields else ():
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
    for name in keep:
        _check_storable(name, fields[KEPT + name])
    return [pa.field(name, kind) for name, kind in fields.items()]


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
        TableColumns(documents.empty(pa.schema([(name, kind)]))).schema()
    except pa.ArrowException:
        raise InputError(
            f"keep: {excerpt(name)} holds {kind}, which Parquet cannot store"
        ) from None


def conformed(table: Table, schema: pa.Schema) -> Table:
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
