"""The columns that stand beside `input_ids` and `labels` in a dataset's Parquet file."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, Protocol

from bpestage.datasets.parquet_writer import structures as form

_LARGE_BYTES = 1 << 25


class SideColumns(Protocol):
    """Collects the side columns of one row group at a time."""

    @property
    def is_large(self) -> bool: ...
    def add(self, rows: Any) -> None: ...
    def flush(self, file: BinaryIO) -> list[Any]:
        """Write the collected rows, and return the metadata of their Parquet column chunks."""

    def schema(self) -> tuple[int, list[Any]]:
        """The number of side columns, and their Parquet schema elements."""

    def metadata(self, lists: Mapping[str, Any]) -> dict[str, str]:
        """Extra metadata for the file's footer. `lists` has the other columns' types of item."""


class SourceColumn:
    """The `source` column alone, from a list of names."""

    is_large = False

    def __init__(self) -> None:
        self._names: list[str] = []

    def add(self, rows: Sequence[str]) -> None:
        self._names += rows

    def flush(self, file: BinaryIO) -> list[Any]:
        start, names, self._names = file.tell(), self._names, []
        encoded = {name: name.encode(errors="backslashreplace") for name in set(names)}
        plain = {name: len(data).to_bytes(4, "little") + data for name, data in encoded.items()}
        form.write_data_page(
            file, len(names), form.PLAIN, b"".join([plain[name] for name in names])
        )
        return [
            form.column_chunk(form.BYTE_ARRAY, ["source"], len(names), start, start, file.tell())
        ]

    def metadata(self, lists: Mapping[str, Any]) -> dict[str, str]:
        return {}

    def schema(self) -> tuple[int, list[Any]]:
        return 1, [
            form.ELEMENT(
                name="source",
                repetition=form.REQUIRED,
                type=form.BYTE_ARRAY,
                converted_type=form.UTF8,
            )
        ]


class TableColumns:
    """Columns of any type, from Arrow tables. pyarrow encodes them, and we copy its pages."""

    def __init__(self, empty: Any) -> None:
        self._tables, self._size = [empty], 0

    @property
    def is_large(self) -> bool:
        return self._size >= _LARGE_BYTES

    def add(self, rows: Any) -> None:
        self._tables.append(rows)
        self._size += rows.nbytes

    def flush(self, file: BinaryIO) -> list[Any]:
        pages, _, chunks = self._written()
        shift = file.tell() - len(form.MAGIC)
        file.write(pages)
        del self._tables[1:]
        self._size = 0
        return [form.moved_chunk(chunk, shift) for chunk in chunks]

    def schema(self) -> tuple[int, list[Any]]:
        return self._tables[0].num_columns, self._written()[1]

    def metadata(self, lists: Mapping[str, Any]) -> dict[str, str]:
        """An Arrow schema for the footer, if needed. Parquet has no durations or time zones."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        wanted = self._tables[0].schema
        lossy = {each.name for each in wanted if re.search(r"duration\[|, tz=", str(each.type))}
        if not lossy:
            return {}
        plain = pq.read_schema(self._as_file())
        fields = [(wanted if name in lossy else plain).field(name) for name in wanted.names]
        for name, dtype in lists.items():
            item = pa.field("element", pa.from_numpy_dtype(dtype), nullable=False)
            fields.append(pa.field(name, pa.list_(item), nullable=False))
        schema = pa.schema(fields)
        return {"ARROW:schema": base64.b64encode(schema.serialize()).decode()}

    def _written(self) -> tuple[memoryview, list[Any], list[Any]]:
        return form.taken_apart(self._as_file().getbuffer())

    def _as_file(self) -> io.BytesIO:
        import pyarrow as pa
        import pyarrow.parquet as pq

        table, sink = pa.concat_tables(self._tables), io.BytesIO()
        pq.write_table(table, sink, len(table) + 1, write_statistics=False, store_schema=False)
        return sink
