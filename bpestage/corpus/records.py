"""Turns records of any format into batches, with their text, kept fields and skip counts."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Ragged
from bpestage.core.errors import InputError, excerpt, shortened
from bpestage.core.formats import parquet
from bpestage.core.strings import utf8
from bpestage.corpus.batches import Batch, ChatBatch, Skip
from bpestage.corpus.options import Reading

MAX_KEPT_NESTING = 30  # Parquet readers refuse a schema that is much deeper.

_BETWEEN_FIELDS = b"\n\n"
_UNFIT = (ValueError, OverflowError, RecursionError, pa.ArrowException)


class Unreadable(NamedTuple):
    """Stands for a line that is no JSON."""

    cause: str


def _why_no_record(value: Any) -> str:
    is_unreadable = isinstance(value, Unreadable)
    return value.cause if is_unreadable else f"expected a JSON object, found {excerpt(value)}"


@dataclass(frozen=True)
class Picker:
    """Picks the text and the kept fields out of one source's records.

    It takes Python objects or Arrow columns, with the same result.
    """

    name: str
    reading: Reading
    unit: str = "line"
    is_table: bool = False

    def of_objects(self, places: Sequence[int], records: Sequence[Any]) -> Batch:
        """Build a batch from records, which may be `Unreadable`, and their lines or rows."""
        fields, keep = self.reading.fields, self.reading.keep
        if len(fields) == 1 and not self.reading.chat:
            with suppress(LookupError, TypeError, UnicodeError):  # Usually, every record has text.
                texts = list(map(str.encode, map(itemgetter(fields[0]), records)))
                kept = [self._kept(k, [value_at(r, k) for r in records], places) for k in keep]
                return self._batch(Ragged.of_bytes(texts), kept, places, [])
        text_of = partial(self._text, fields[0]) if len(fields) == 1 else self._joined_text
        numbers, texts, chats, skipped = [], [], [], []
        values: dict[str, list[Any]] = {field: [] for field in keep}
        for number, record in zip(places, records, strict=True):
            if self.reading.chat:  # Its faults are left to `bad_chats`.
                chats.append(record if isinstance(record, dict) else _why_no_record(record))
            elif not isinstance(record, dict):
                raise self.error(number, _why_no_record(record))
            elif (text := text_of(number, record)) is None:
                skipped.append(number)
                continue
            else:
                texts.append(text)
            numbers.append(number)
            for field, column in values.items():
                column.append(value_at(record, field) if isinstance(record, dict) else None)
        kept = [self._kept(field, values[field], numbers) for field in keep]
        if self.reading.chat:
            return self._chat_batch(chats, kept, numbers)
        return self._batch(Ragged.of_bytes(texts), kept, numbers, skipped)

    def of_columns(
        self, columns: dict[str, pa.Array], first: int, unread: Sequence[str] = ()
    ) -> Batch:
        """Build a batch from a column for each of `reading.names`. Records count from `first`.

        A chat's record also gets the names of the `unread` columns, for the summary to list.
        """
        fields, skipped = self.reading.fields, []
        numbers: Sequence[int] = range(first, first + len(columns[fields[0]]))
        if self.reading.chat:
            kept, blank = [columns[field] for field in self.reading.keep], dict.fromkeys(unread)
            chats = [blank | each for each in _without_nulls(pa.table(columns).to_pylist())]
            return self._chat_batch(chats, kept, numbers)
        if gaps := {field: _nulls(columns[field]) for field in fields if columns[field].null_count}:
            if not self.reading.skips:
                row, field = min((int(gap.argmax()), field) for field, gap in gaps.items())
                cause = f"the column {field!r} is null; `missing_text: skip` passes over such rows"
                raise self.error(first + row, cause)
            lacks_text = np.any(list(gaps.values()), axis=0)
            rows, skipped = (
                np.flatnonzero(~lacks_text),
                (np.flatnonzero(lacks_text) + first).tolist(),
            )
            columns = {name: each.take(parquet.numbers(rows)) for name, each in columns.items()}
            numbers = (rows + first).tolist()
        table = parquet.Table(self.name, pa.table(columns), {})
        parts = [table.binaries(field) if numbers else Ragged.of_bytes([]) for field in fields]
        kept = [columns[field] for field in self.reading.keep]
        return self._batch(_joined(parts), kept, numbers, skipped)

    def error(self, number: int, cause: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {number}: {cause}")

    def _batch(
        self, texts: Ragged, kept: list[Any], numbers: Sequence[int], skipped: list[int]
    ) -> Batch:
        return Batch(
            texts,
            [self.name] * len(numbers),
            records=numbers,
            unit=self.unit,
            kept=pa.Table.from_arrays(kept, list(self.reading.keep)) if kept else None,
            skipped=[Skip(self.name, number, "no_text") for number in skipped],
        )

    def _chat_batch(self, chats: list[Any], kept: list[Any], numbers: Sequence[int]) -> Batch:
        batch = self._batch(Ragged.of_bytes([]), kept, numbers, [])
        return ChatBatch(**vars(batch), chats=chats, is_table=self.is_table)

    def _joined_text(self, number: int, record: dict[str, Any]) -> bytes | None:
        found = [self._text(field, number, record) for field in self.reading.fields]
        parts = [part for part in found if part is not None]
        return _BETWEEN_FIELDS.join(parts) if len(parts) == len(found) else None

    def _text(self, field: str, number: int, record: dict[str, Any]) -> bytes | None:
        value = value_at(record, field)
        if isinstance(value, str):
            return utf8(value)
        if value is None and self.reading.skips:
            return None
        if value is None and field not in (names := list(_names_towards(record, field))):
            keys = self.reading.keys_for(names)
            cause = f"no field {field!r} among {excerpt(names, 80)}; set {keys}"
        else:
            cause = f"the field {field!r} is not a string: {shortened(json.dumps(value))}"
        cure = "; `missing_text: skip` passes over such records" if value is None else ""
        raise self.error(number, cause + cure)

    def _kept(self, field: str, values: list[Any], numbers: Sequence[int]) -> pa.Array:
        for value, number in zip(values, numbers, strict=True):
            if type(value) in (list, dict) and _is_nested_too_deeply(value):
                cause = f"it is nested deeper than the limit of {MAX_KEPT_NESTING}"
                raise self.error(number, f"cannot keep the field {field!r}: {cause}")
        if (column := _as_column(values)) is not None:
            return column
        at = bisect_left(range(len(values)), True, key=lambda i: not _as_column(values[: i + 1]))
        cause = "its type differs from that of the records before"
        if not _as_column([values[at]]):
            cause = "a column takes one type, whole numbers of 64 bits with a sign, and valid text"
        found = shortened(json.dumps(values[at]))
        raise self.error(numbers[at], f"cannot keep {found} of the field {field!r}: {cause}")


def value_at(record: Any, field: str) -> Any:
    """The field's value, or None. A key with a dot in its name wins over a nested field."""
    if (value := record.get(field)) is not None:
        return value
    for key in field.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def column_at(rows: pa.RecordBatch, field: str) -> pa.Array | None:
    """The field's column, or None. This is `value_at` for all rows at once."""
    return rows.column(field) if field in rows.schema.names else nested_column(rows, field)


def nested_column(rows: pa.RecordBatch, field: str) -> pa.Array | None:
    column = rows.to_struct_array()
    for key in field.split("."):
        if not pa.types.is_struct(column.type) or (at := column.type.get_field_index(key)) < 0:
            return None
        column = column.flatten()[at]  # Unlike `field`, this keeps the parent's nulls.
    return column


def _names_towards(record: dict[str, Any], field: str) -> Iterator[str]:
    """The record's keys for an error message, with the nested keys along the field's path."""
    head, _, rest = field.partition(".")
    if rest and isinstance(record.get(head), dict):
        yield from (f"{head}.{name}" for name in _names_towards(record[head], rest))
    yield from record


def _without_nulls(value: Any) -> Any:
    """Drop the null fields, with which a table fills up objects that have different keys."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _nulls(column: pa.Array) -> Any:
    return np.frombuffer(column.is_null().cast(pa.uint8()).buffers()[1], bool, len(column))


def _joined(parts: list[Ragged]) -> Ragged:
    if len(parts) == 1:
        return parts[0]
    rows = zip(*(part.to_bytes() for part in parts), strict=True)
    return Ragged.of_bytes(list(map(_BETWEEN_FIELDS.join, rows)))


def _is_nested_too_deeply(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_KEPT_NESTING):
        items = (each.values() if isinstance(each, dict) else each for each in level)
        if not (
            level := [item for each in items for item in each if isinstance(item, list | dict)]
        ):
            return False
    return True


def _as_column(values: list[Any]) -> pa.Array | None:
    """Convert the values to an Arrow column, or return None if no column holds them exactly."""
    try:
        return pa.array(values) if _are_alike(values) else None
    except _UNFIT:
        return None


def _are_alike(values: list[Any]) -> bool:
    """Whether the values have one type, so that Arrow converts them faithfully.

    Arrow would turn `true` among floats into 1.0, and a string among lists into its letters.
    """
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {list}:
        return _are_alike([item for value in values for item in value])
    if kinds == {dict}:
        keys = {key for value in values for key in value}
        return all(_are_alike([value.get(key) for value in values]) for key in keys)
    return len(kinds) <= 1 or kinds == {int, float}
