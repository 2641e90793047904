"""Artifacts as lines of readable text. `limit` cuts the rows, and the tokens in a row."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bpestage.cli import dataset_view, token_texts
from bpestage.core.arrays import Array
from bpestage.core.display import PREVIEW_BYTES, aligned, counted, preview, printable
from bpestage.core.errors import InputError
from bpestage.core.files import read_json
from bpestage.core.formats import manifest, parquet
from bpestage.datasets import llmc, megatron
from bpestage.evaluation.report import printout
from bpestage.exchange.model_folder import read_model
from bpestage.exchange.reference import Reference
from bpestage.exchange.settings_files import roles_of
from bpestage.problems.problem_file import read_problem, starts_like_a_problem
from bpestage.text.model_settings import ALGORITHMS
from bpestage.tokenizer.vocabulary import id_type

_BYTES_PER_TOKEN = 4  # Raw bytes are cut after about `limit` tokens' worth.
_TOKEN_LISTS = ("input_ids", "tokens", "base_ids")


def view(path: Path, limit: int | None, model: Reference | None) -> Iterator[str]:
    if (path / "leaderboard.parquet").exists():
        return _comparison(path, limit)
    if path.is_dir():
        return _folder(path, limit, model)
    if path.suffix == ".parquet":
        return _table(path, limit, model)
    if path.suffix == ".idx":
        return _lengths(megatron.read_lengths(path), limit)
    if path.name.endswith("mask.bin") and token_texts.dataset_description(path):
        rows = [[str(flag)] for flag in np.fromfile(path, np.uint8, limit or -1).tolist()]
        return _listing("mask", path.stat().st_size, ["trained"], rows)
    is_tokens = path.suffix == ".bin" and path.name != "pages.bin"
    if is_tokens and (model or token_texts.dataset_description(path)):
        return _flat_tokens(path, limit, model)
    return _problem(path, limit) if starts_like_a_problem(path) else _text(path, limit)


def view_tokenizer(reference: Reference, limit: int | None) -> Iterator[str]:
    vocabulary = read_model(reference)
    pipeline = vocabulary.pipeline
    yield f"{reference.path}: {ALGORITHMS[pipeline.model.algorithm]}, split {pipeline.label}"
    if roles := roles_of(pipeline):
        yield "roles: " + ", ".join(f"{role} {token}" for role, token in roles.items())
    tokens = enumerate(zip(vocabulary.tokens[:limit], vocabulary.kinds, strict=False))
    rows = [[str(i), _quoted(preview(token, len(token))), kind] for i, (token, kind) in tokens]
    yield from _listing("vocab", len(vocabulary), ["id", "text", "kind"], rows)


def _comparison(folder: Path, limit: int | None) -> Iterator[str]:
    details = "The details are in report.html, and the figures in leaderboard.parquet."
    metrics = read_json(folder / "metrics.json")
    try:
        return iter(list(printout.lines(metrics, details, shows_all=limit is None)))
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{folder / 'metrics.json'}: not the metrics of a comparison") from None


def _folder(folder: Path, limit: int | None, model: Reference | None) -> Iterator[str]:
    """List each file with its size and a summary, and then show what the manifest says."""
    described = read_json(folder / manifest.NAME) if (folder / manifest.NAME).exists() else None
    if isinstance(described, dict) and described.get("kind") == "dataset":
        details = list(dataset_view.view(folder, limit, model))  # Any refusal comes before a line.
    else:
        details = [] if described is None else list(_text(folder / manifest.NAME, limit))
    found = (path for pattern in ("*", "data/*", "llmc/*") for path in sorted(folder.glob(pattern)))
    paths = [path for path in found if path.name[0] != "." and path.name not in ("data", "llmc")]
    rows = [
        [printable(os.fsencode(path.relative_to(folder))), _size(path), _gist(path)]
        for path in paths[:limit]
    ]
    yield from _listing("folder", len(paths), ["file", "bytes", "holds"], rows)
    yield from ["", *details] if details else ()


def _size(path: Path) -> str:
    return f"{path.stat().st_size:,}" if path.is_file() else ""


def _gist(path: Path) -> str:
    if not path.is_file():
        return "a folder" if path.is_dir() else "nothing: it is a link that leads nowhere"
    if path.suffix == ".parquet":
        with parquet.reading(path) as file:
            return f"{counted(file.metadata.num_rows, 'row')}: {', '.join(file.schema_arrow.names)}"
    if path.suffix == ".txt" or path.name == "corpus.bin":
        with open(path, "rb") as file:
            start = file.read(PREVIEW_BYTES + 2).removesuffix(b"\n")
        return _quoted(preview(start, len(start)))
    return ""


def _problem(path: Path, limit: int | None) -> Iterator[str]:
    problem = read_problem(path)
    yield f"problem: at most {counted(problem.max_merges, 'merge')}"
    yield f"corpus: {counted(len(problem.corpus), 'byte')}, {_cell('', problem.corpus, {}, limit)}"
    queries = enumerate(islice(problem.queries(), limit))
    rows = [[str(i), _cell("", query, {}, limit)] for i, query in queries]
    yield from _listing("queries", len(problem.query_sizes), ["query", "bytes"], rows)


def _lengths(lengths: Array, limit: int | None) -> Iterator[str]:
    rows = [[str(i), str(length)] for i, length in enumerate(lengths[:limit].tolist())]
    return _listing("index", len(lengths), ["document", "tokens"], rows)


def _text(path: Path, limit: int | None) -> Iterator[str]:
    with open(path, "rb") as file:
        for line in islice(iter(lambda: file.readline(1000 if limit else -1), b""), limit):
            yield printable(line.removesuffix(b"\n"))
        if file.read(1):
            yield f"… {path.stat().st_size:,} bytes in all"


def _flat_tokens(path: Path, limit: int | None, model: Reference | None) -> Iterator[str]:
    spelled, described = token_texts.spellings(path, model), token_texts.dataset_description(path)
    dtype = np.dtype(described["dtype"]) if described else id_type(max(spelled.tokens))
    if path.stat().st_size % dtype.itemsize:
        raise InputError(
            f"{path}: its size is no multiple of {dtype.itemsize}, so it is cut or not {dtype}"
        )
    header = llmc.header_size(path, dtype)
    ids = np.fromfile(path, dtype, limit or -1, offset=header).tolist()
    spelled.check(path, ids)
    texts = spelled.previews
    rows = [[str(token), _quoted(texts.get(token))] for token in ids]
    return _listing(
        f"{dtype} tokens", (path.stat().st_size - header) // dtype.itemsize, ["token", "text"], rows
    )


def _table(path: Path, limit: int | None, model: Reference | None) -> Iterator[str]:
    with parquet.reading(path) as file:
        details = parquet.details_of(file, path)
        total, names = file.metadata.num_rows, file.schema_arrow.names
        batches = file.iter_batches(min(limit or 1024, 1024))
        rows = list(islice((row for batch in batches for row in _rows(batch)), limit))
    kind, texts = details.get("kind", "table"), {}
    if "input_ids" in names and (kind == "dataset" or model):
        digest = str(details["tokenizer"]) if "tokenizer" in details else None
        spelled = token_texts.spellings(path, model, digest)
        for ids in (row[names.index("input_ids")] for row in rows):
            spelled.check(path, ids[:limit].to_pylist() if isinstance(ids, pa.Array) else ())
        texts = spelled.previews
    if kind in ("corpus_tokens", "query_tokens"):
        texts = token_texts.of_problem(path)
    if kind == "corpus_tokens":
        names, rows = [*names, "text"], [[row[0], texts.get(row[0])] for row in rows]
    cell = partial(_cell, texts=texts, limit=limit)
    return _listing(kind, total, names, [list(map(cell, names, row)) for row in rows])


def _rows(batch: Any) -> Iterator[Sequence[Any]]:
    """A batch's rows as Python values. A list stays an Arrow array, since it may be huge."""
    columns = [
        [c.values if isinstance(c, pa.ListScalar) else c.as_py() for c in each]
        for each in batch.columns
    ]
    return zip(*columns, strict=True)


def _cell(name: str, value: Any, texts: dict[int, str], limit: int | None) -> str:
    def tokens(ids: Any) -> str:
        return " ".join(
            f"{i}:{_quoted(texts.get(i))}" if texts else str(i) for i in ids.to_pylist()
        )

    if isinstance(value, pa.Array) and name in _TOKEN_LISTS:
        return _some(value, limit, tokens, "tokens")
    if isinstance(value, pa.Array):
        return _some(value, limit, lambda items: _cell("", items.to_pylist(), {}, limit), "items")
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
    return show(items[:limit]) + (f" … {len(items):,} {unit} in all" if is_cut else "")


def _listing(kind: str, total: int, names: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield f"{kind}: {counted(total, 'row')}"
    yield from aligned([names, *rows])
    if total > len(rows):
        yield f"… {total - len(rows):,} more; --limit 0 shows all"
