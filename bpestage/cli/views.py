"""Artifacts as lines of readable text."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.bpe.merges import N_BYTES
from bpestage.display import printable
from bpestage.errors import InputError
from bpestage.formats import parquet

_BYTES_PER_ITEM = 4  # Raw bytes are cut where that many tokens would about end.


def view(path: Path, limit: int | None) -> Iterator[str]:
    with open(path, "rb") as file:
        is_parquet = file.read(4) == b"PAR1" and path.suffix != ".bin"
    if is_parquet or path.suffix == ".parquet":
        return _TableView(path, limit).lines()
    return _text_lines(path, limit)


def _text_lines(path: Path, limit: int | None) -> Iterator[str]:
    with open(path, "rb") as file:
        for line in islice(iter(lambda: file.readline(1000 if limit else -1), b""), limit):
            yield printable(line.removesuffix(b"\n"))
        if file.read(1):
            yield f"… {path.stat().st_size:,} bytes in all"


class _TableView:
    def __init__(self, path: Path, limit: int | None) -> None:
        self._path = path
        self._limit = limit

    def lines(self) -> Iterator[str]:
        with parquet.reading(self._path) as file:
            kind = parquet.details_of(file, self._path).get("kind", "table")
            total, names = file.metadata.num_rows, file.schema_arrow.names
            batches = file.iter_batches(min(self._limit or 1024, 1024))
            rows = list(islice((row for batch in batches for row in _rows(batch)), self._limit))
        if kind == "corpus_tokens":
            names.append("text")
            rows = [[token, self._token_text(token)] for (token,) in rows]
        yield f"{kind}: {total:,} rows"
        yield from _aligned(names, [list(map(self._cell, names, row)) for row in rows])
        if total > len(rows):
            yield f"… {total - len(rows):,} more; --limit 0 shows all"

    def _cell(self, name: str, value: Any) -> str:
        if name in ("tokens", "input_ids"):
            return self._some(value, self._limit, self._tokens, "tokens")
        if isinstance(value, bytes):
            limit = self._limit and self._limit * _BYTES_PER_ITEM
            return self._some(value, limit, lambda data: f'"{printable(data)}"', "bytes")
        if name == "text":
            return f'"{value}"' if value.isprintable() else json.dumps(value)
        return printable(str(value).encode())

    def _tokens(self, ids: Any) -> str:
        return " ".join(f'{token}:"{self._token_text(token)}"' for token in ids.to_pylist())

    @staticmethod
    def _some(items: Any, limit: int | None, show: Callable[[Any], str], unit: str) -> str:
        is_cut = limit is not None and len(items) > limit
        return show(items[:limit]) + f" … {len(items):,} {unit} in all" * is_cut

    def _token_text(self, token: int) -> str:
        if token not in self._texts:
            raise InputError(f"{self._path}: token {token} is not in the table beside it")
        return self._texts[token]

    @cached_property
    def _texts(self) -> dict[int, str]:
        table = parquet.Table.read(self._path.with_name("merges.parquet"), "merges")
        texts = {byte: printable(bytes([byte])) for byte in range(N_BYTES)}
        tokens = table.numbers("token", np.int32).tolist()
        return texts | dict(zip(tokens, table.strings("text"), strict=True))


def _rows(batch: Any) -> Iterable[Sequence[Any]]:
    """Python values, except that a list stays an Arrow array, since it may be huge."""
    columns = [
        [cell.values if hasattr(cell, "values") else cell.as_py() for cell in column]
        for column in batch.columns
    ]
    return zip(*columns, strict=True)


def _aligned(names: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = [min(max(map(len, column)), 40) for column in zip(names, *rows, strict=True)]
    for row in (names, *rows):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
