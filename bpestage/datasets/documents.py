"""Tables that describe documents, or their segments, while the tokens stay on disk.

| Column | Holds |
| `source`, `record` | Where the document came from |
| `offset`, `length` | Which of the document's tokens this row describes |
| `start` | Where those tokens lie in their chunk, or in the train or validation set |
| `hash` | The 64-bit hash of the document's text |
| `high`, `low` | The halves of its 128-bit hash |
| `untrained` | How many of its tokens come before the first that is trained on |
| `chat_row` | Which of its chat's rows the document is. It is 0 for plain text. |
| `opens_row` | 1 if this is the first segment of a row, and otherwise 0 |
| `at` | Where those tokens lie among the tokens of all shards |
| `truncated` | How many of the document's tokens `too_long: truncate` leaves out |

The kept fields follow, each named `KEPT` plus the field's name.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Array
from bpestage.core.formats import parquet

Table = Any  # pyarrow has no types.

KEPT = "kept "
HASHES = ("hash", "high", "low")
GROUP_ROWS = 1 << 16
GROUP_BYTES = 1 << 25

_JOINED_BYTES = 1 << 20
_NUMBERS = [(name, pa.int64()) for name in ("record", "offset", "length", "start")]
SCHEMA = pa.schema([("source", pa.large_string()), *_NUMBERS])


def numbers(table: Table, name: str) -> Array:
    return parquet.Table("", table, {}).numbers(name, np.uint64 if name in HASHES else np.int64)


def with_numbers(table: Table, **columns: Array) -> Table:
    for name, values in columns.items():
        if (place := table.schema.get_field_index(name)) < 0:
            table = table.append_column(name, parquet.numbers(values))
        else:
            table = table.set_column(place, name, parquet.numbers(values))
    return table


def take(table: Table, rows: Array) -> Table:
    return table.take(parquet.numbers(rows))


def where(table: Table, wanted: Array) -> Table:
    """The rows that a boolean array marks."""
    return table if wanted.all() else take(table, np.flatnonzero(wanted))


def starts_chat(hashes: Array, chat_rows: Array) -> Array:
    """Mark each document but those that are a further row of the chat before them."""
    return np.append(True, (np.diff(hashes) != 0) | (np.diff(chat_rows) <= 0))[: len(hashes)]


def empty(schema: pa.Schema) -> Table:
    return pa.Table.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema=schema)


def append(file: BinaryIO, table: Table) -> None:
    """Append a table to the file as its own Arrow stream, since kept fields' types may vary."""
    with pa.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table)


def append_to(path: Path, table: Table) -> None:
    with open(path, "ab") as file:
        append(file, table)


def append_together(file: BinaryIO, tables: Iterable[Table]) -> None:
    """Append the tables, joining small ones of one schema, which are then quicker to read."""
    waiting: list[Table] = []
    size = 0
    for table in chain(tables, [None]):
        if waiting and (
            table is None or size >= _JOINED_BYTES or table.schema != waiting[0].schema
        ):
            append(file, pa.concat_tables(waiting).combine_chunks())
            waiting, size = [], 0
        if table is not None:
            waiting.append(table)
            size += table.get_total_buffer_size()


def read(path: Path) -> Iterator[Table]:
    with open(path, "rb") as file, parquet.naming_damage(path, "Arrow"):
        while file.peek(1):
            table = pa.ipc.open_stream(file).read_all()
            table.validate(full=True)
            yield table


def regrouped(tables: Iterable[Table], by_rows_alone: bool = False) -> Iterator[Table]:
    """The same rows, in tables of `GROUP_ROWS`, or of fewer if they fill `GROUP_BYTES`."""
    waiting, n_rows, size = [], 0, 0
    for table in tables:
        while len(table):
            head = table.slice(0, GROUP_ROWS - n_rows)
            table = table.slice(len(head))
            waiting.append(head)
            n_rows, size = n_rows + len(head), size + head.nbytes
            if n_rows == GROUP_ROWS or (size >= GROUP_BYTES and not by_rows_alone):
                yield pa.concat_tables(waiting).combine_chunks()
                waiting, n_rows, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()
