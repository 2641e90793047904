"""Artifacts as lines of readable text. `limit` cuts the rows, and the tokens in a row."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.cli import token_texts
from bpestage.datasets import megatron
from bpestage.display import printable
from bpestage.formats import manifest, parquet
from bpestage.tokenizer.vocabulary import id_type

_BYTES_PER_TOKEN = 4  # Raw bytes are cut about where that many tokens would end.


def view(path: Path, limit: int | None, model: Path | None) -> Iterator[str]:
    if path.is_dir():
        return _text(path / manifest.NAME, limit)
    if path.suffix == ".parquet":
        return _table(path, limit, model)
    if path.suffix == ".idx":
        lengths = megatron.read_lengths(path)
        rows = [[str(i), str(length)] for i, length in enumerate(lengths[:limit].tolist())]
        return _listing("index", len(lengths), ["document", "tokens"], rows)
    if path.suffix == ".bin" and (model or token_texts.dataset_folder(path)):
        return _flat_tokens(path, limit, model)
    return _text(path, limit)


def _text(path: Path, limit: int | None) -> Iterator[str]:
    with open(path, "rb") as file:
        for line in islice(iter(lambda: file.readline(1000 if limit else -1), b""), limit):
            yield printable(line.removesuffix(b"\n"))
        if file.read(1):
            yield f"… {path.stat().st_size:,} bytes in all"


def _flat_tokens(path: Path, limit: int | None, model: Path | None) -> Iterator[str]:
    texts, folder = token_texts.of_dataset(path, model), token_texts.dataset_folder(path)
    dtype = np.dtype(manifest.read_manifest(folder)["dtype"]) if folder else id_type(max(texts))
    ids = np.fromfile(path, dtype, limit or -1).tolist()
    rows = [[str(token), _quoted(texts.get(token))] for token in ids]
    return _listing(
        f"{dtype} tokens", path.stat().st_size // dtype.itemsize, ["token", "text"], rows
    )


def _table(path: Path, limit: int | None, model: Path | None) -> Iterator[str]:
    with parquet.reading(path) as file:
        kind = parquet.details_of(file, path).get("kind", "table")
        total, names = file.metadata.num_rows, file.schema_arrow.names
        batches = file.iter_batches(min(limit or 1024, 1024))
        rows = list(islice((row for batch in batches for row in _rows(batch)), limit))
    texts = token_texts.of_dataset(path, model) if kind == "dataset" else {}
    if kind in ("corpus_tokens", "query_tokens"):
        texts = token_texts.of_problem(path)
    if kind == "corpus_tokens":
        names, rows = [*names, "text"], [[row[0], texts.get(row[0])] for row in rows]
    cell = partial(_cell, texts=texts, limit=limit)
    return _listing(kind, total, names, [list(map(cell, names, row)) for row in rows])


def _rows(batch: Any) -> Iterator[Sequence[Any]]:
    """Python values, except that a list stays an Arrow array, since it may be huge."""
    columns = [
        [c.values if hasattr(c, "values") else c.as_py() for c in each] for each in batch.columns
    ]
    return zip(*columns, strict=True)


def _cell(name: str, value: Any, texts: dict[int, str], limit: int | None) -> str:
    def tokens(ids: Any) -> str:
        return " ".join(
            f"{i}:{_quoted(texts.get(i))}" if texts else str(i) for i in ids.to_pylist()
        )

    if hasattr(value, "to_pylist"):
        return _some(value, limit, tokens, "tokens")
    if isinstance(value, bytes):
        return _some(
            value,
            limit and limit * _BYTES_PER_TOKEN,
            lambda data: _quoted(printable(data)),
            "bytes",
        )
    if isinstance(value, str) and name in ("text", "token"):
        return _quoted(value) if value.isprintable() else json.dumps(value)
    return printable(str(value).encode())


def _quoted(text: str | None) -> str:
    return "?" if text is None else f'"{text}"'


def _some(items: Any, limit: int | None, show: Callable[[Any], str], unit: str) -> str:
    is_cut = limit is not None and len(items) > limit
    return show(items[:limit]) + f" … {len(items):,} {unit} in all" * is_cut


def _listing(kind: str, total: int, names: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield f"{kind}: {total:,} rows"
    widths = [min(max(map(len, column)), 40) for column in zip(names, *rows, strict=True)]
    for row in (names, *rows):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    if total > len(rows):
        yield f"… {total - len(rows):,} more; --limit 0 shows all"
