"""Parquet artifacts: each names its kind and format version, and is checked as it is read."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import DTypeLike

from bpestage.core.arrays import Array, Ragged
from bpestage.core.errors import InputError
from bpestage.core.files import replacing
from bpestage.core.formats.versions import METADATA_KEY, check_version, parquet_metadata


def write(path: Path, kind: str, columns: Mapping[str, pa.Array], **details: Any) -> None:
    with replacing(path) as temporary, open(temporary, "wb") as file:
        _write_to(file, kind, columns, details)


def as_bytes(kind: str, columns: Mapping[str, pa.Array], **details: Any) -> bytes:
    file = io.BytesIO()
    _write_to(file, kind, columns, details)
    return file.getvalue()


@contextmanager
def writing(path: Path, kind: str, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    """Open a Parquet writer, for a table that is written a portion at a time."""
    schema = schema.with_metadata({METADATA_KEY: parquet_metadata(kind)})
    with (
        open(path, "wb") as file,
        pq.ParquetWriter(file, schema, write_page_checksum=True) as writer,
    ):
        yield writer


def _write_to(file: IO[bytes], kind: str, columns: Mapping[str, pa.Array], details: Any) -> None:
    metadata = {METADATA_KEY: parquet_metadata(kind, **details)}
    table = pa.Table.from_arrays(list(columns.values()), list(columns), metadata=metadata)
    pq.write_table(
        table, file, use_dictionary=False, write_statistics=False, write_page_checksum=True
    )


# pa.array would import pandas where that is installed, which takes longer than most stages.
def numbers(values: Array) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def binaries(rows: Ragged, is_given: Array | None = None) -> pa.Array:
    """Convert rows to an Arrow binary array. The rows that `is_given` does not mark are null."""
    marks = None if is_given is None else pa.py_buffer(np.packbits(is_given, bitorder="little"))
    buffers = [marks, pa.py_buffer(rows.offsets), pa.py_buffer(rows.values)]
    return pa.Array.from_buffers(pa.large_binary(), len(rows), buffers)


def strings(texts: Sequence[str]) -> pa.Array:
    return binaries(Ragged.of_bytes([text.encode() for text in texts])).view(pa.large_string())


def lists(rows: Ragged) -> pa.Array:
    return pa.LargeListArray.from_arrays(numbers(rows.offsets), numbers(rows.values))


@contextmanager
def reading(
    path: Path | str, opened: IO[bytes] | None = None, **options: Any
) -> Iterator[pq.ParquetFile]:
    """Open any Parquet file.

    Arrow's errors in the block become `InputError`s that name the file.
    """
    with (
        nullcontext(opened) if opened else open(path, "rb") as file,
        naming_damage(path, "Parquet"),
    ):
        yield pq.ParquetFile(
            file, page_checksum_verification=True, pre_buffer=False, buffer_size=1 << 20, **options
        )


@contextmanager
def naming_damage(path: Path | str, kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{path}: not a readable {kind} file: {cause}") from None


def details_of(file: pq.ParquetFile, path: Path | str) -> dict[str, Any]:
    """Return bpestage's metadata from the file, or {} if another program wrote it."""
    text = (file.metadata.metadata or {}).get(METADATA_KEY.encode())
    if text is None:
        return {}
    try:
        details: dict[str, Any] = json.loads(text)
        version, _ = int(details["format_version"]), details["kind"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: its bpestage metadata is damaged") from None
    check_version(path, version)
    return details


class Table:
    """Rows of a Parquet file. Columns are validated as they are read, so kernels can trust them."""

    def __init__(self, path: Path | str, rows: Any, details: dict[str, Any]) -> None:
        self.path = path
        self.details = details
        self._rows = rows

    @classmethod
    def read(cls, path: Path, kind: str, repetitive: Sequence[str] = ()) -> "Table":
        """Read a table of this kind. The `repetitive` columns are read dictionary-encoded."""
        with reading(path) as file:
            details = details_of(file, path)
            if details.get("kind") != kind:
                found = details.get("kind", "another program's data")
                raise InputError(f"{path}: expected a bpestage {kind} table, found {found}")
            if not (encoded := [name for name in repetitive if name in file.schema.names]):
                return cls(path, file.read(use_threads=False), details)
        with reading(path, read_dictionary=encoded) as file:
            return cls(path, file.read(use_threads=False), details)

    def numbers(self, name: str, dtype: DTypeLike) -> Array:
        """A column of whole numbers, none negative."""
        return self._as_numbers(name, self._column(name), dtype)

    def floats(self, name: str) -> Array:
        column = self._column(name)
        if column.type != pa.float64():
            raise InputError(f"{self.path}: column {name!r} holds {column.type}, not doubles")
        return np.frombuffer(column.buffers()[1] or b"", float, len(column), 8 * column.offset)

    def binaries(self, name: str) -> Ragged:
        column = self._column(name)
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if column.type in (pa.string_view(), pa.binary_view()):
            column = column.cast(pa.large_binary())
        if column.type not in (pa.binary(), pa.string(), pa.large_binary(), pa.large_string()):
            raise InputError(f"{self.path}: column {name!r} holds {column.type}, not text")
        is_large = column.type in (pa.large_binary(), pa.large_string())
        offsets = _offsets(column, np.int64 if is_large else np.int32)
        values = np.frombuffer(column.buffers()[2] or b"", np.uint8)
        return Ragged(values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def strings(self, name: str) -> list[str]:
        column = self._column(name)
        if pa.types.is_dictionary(column.type):  # Decode each distinct string only once.
            distinct = Table(self.path, pa.table({name: column.dictionary}), {}).strings(name)
            numbers = self._as_numbers(name, column.indices, np.int64)
            return np.array(distinct, object)[numbers].tolist()
        return [row.decode(errors="replace") for row in self.binaries(name).to_bytes()]

    def lists(self, name: str, dtype: DTypeLike) -> Ragged:
        column = self._column(name)
        is_large = pa.types.is_large_list(column.type)
        if not (is_large or pa.types.is_list(column.type)):
            raise InputError(f"{self.path}: column {name!r} holds {column.type}, not lists")
        offsets = _offsets(column, np.int64 if is_large else np.int32)
        values = column.values[int(offsets[0]) : int(offsets[-1])]
        return Ragged(self._as_numbers(name, values, dtype), offsets - offsets[0])

    def _column(self, name: str) -> pa.Array:
        if self._rows.schema.names.count(name) != 1:
            raise InputError(f"{self.path}: it has no column {name!r}")
        column = self._rows.column(name)
        if column.null_count:
            raise InputError(f"{self.path}: column {name!r} has missing values")
        if not isinstance(column, pa.ChunkedArray):
            return column
        return (
            column.chunk(0)
            if column.num_chunks == 1
            else pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])
        )

    def _as_numbers(self, name: str, column: pa.Array, dtype: DTypeLike) -> Array:
        if not pa.types.is_integer(column.type) or column.null_count:
            raise InputError(f"{self.path}: column {name!r} must hold whole numbers")
        if not len(column):
            return np.zeros(0, dtype)
        stored = np.dtype(str(column.type))
        values = np.frombuffer(
            column.buffers()[1], stored, len(column), column.offset * stored.itemsize
        )
        if values.min() < 0 or values.max() > np.iinfo(dtype).max:
            raise InputError(f"{self.path}: column {name!r} has a value out of range")
        return values.astype(dtype, copy=False)


def _offsets(column: pa.Array, dtype: DTypeLike) -> Array:
    if not len(column):
        return np.zeros(1, np.int64)
    offsets = np.frombuffer(column.buffers()[1], dtype, column.offset + len(column) + 1)
    return offsets[column.offset :].astype(np.int64)
