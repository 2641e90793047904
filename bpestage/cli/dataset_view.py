"""A dataset at a glance: its train and validation sets, its lengths and its first row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.cli import token_texts
from bpestage.core.display import aligned, counted, printable
from bpestage.core.formats import manifest, parquet
from bpestage.datasets import llmc
from bpestage.datasets.description import losses
from bpestage.tokenizer.exchange.reference import Reference

_FIGURES = ("documents", "rows", "tokens", "padding", "cuts")
_BAR_WIDTH = 40


def view(folder: Path, limit: int | None, model: Reference | None) -> Iterator[str]:
    described = manifest.read_manifest(folder)
    tokenizer = printable(described["tokenizer"]["name"].encode(errors="backslashreplace"))
    totals = [counted(described[f"{noun}s"], noun) for noun in ("document", "token", "byte")]
    yield f"dataset: {', '.join(totals)}; {described['dtype']} IDs of {tokenizer}"
    yield from losses(described)
    if splits := described.get("splits"):  # Older manifests lack these figures.
        rows = [[name, *(f"{each[key]:,}" for key in _FIGURES)] for name, each in splits.items()]
        yield from aligned([["split", *_FIGURES], *rows], right=range(1, 6))
        yield ""
        yield from _histogram(splits, "segments" if described["pack"] else "documents")
    yield from _first_row(folder, described, limit, model)


def _histogram(splits: dict[str, Any], noun: str) -> Iterator[str]:
    found = [each["lengths_up_to"] for each in splits.values()]
    bits = [int(length).bit_length() for each in found for length in each]
    lengths = [1 << bit for bit in range(min(bits, default=1) - 1, max(bits, default=0))]
    counts = [sum(each.get(str(length), 0) for each in found) for length in lengths]
    rows = [
        [f"{length:,}", f"{n:,}", "█" * -(-_BAR_WIDTH * n // max(counts))]
        for length, n in zip(lengths, counts, strict=True)
    ]
    return aligned([["tokens up to", noun, ""], *rows], right={0, 1})


def _first_row(
    folder: Path, described: dict[str, Any], limit: int | None, model: Reference | None
) -> Iterator[str]:
    if ids := _first_ids(folder, described, limit):
        tokens = token_texts.tokens_of_dataset(folder / manifest.NAME, model)
        text = b"".join(tokens.get(i, b"<%d>" % i) for i in ids[:limit])
        yield f'\nfirst row: "{printable(text)}"' + (" …" if limit and len(ids) > limit else "")


def _first_ids(folder: Path, described: dict[str, Any], limit: int | None) -> list[int]:
    """The first row's IDs, up to one more than `limit`, so that the caller can tell a cut row."""
    most, names = limit + 1 if limit else None, list(described["files"])
    if names[0].startswith("data/"):
        rows = _first(folder / names[0], "input_ids")
        return [i for row in rows for i in row.values[:most].to_pylist()]
    index, dtype = folder / "documents.parquet", np.dtype(described["dtype"])
    lengths = [each.as_py() for each in _first(index, "length")] if index.exists() else []
    if lengths and described["pack"]:
        lengths = [described["pack"]["length"]]
    path = folder / next(name for name in names if name.endswith(".bin"))
    count = min([*lengths, most or 1 << 62]) if lengths else 0
    return np.fromfile(path, dtype, count, offset=llmc.header_size(path, dtype)).tolist()


def _first(path: Path, column: str) -> list[Any]:
    with parquet.reading(path) as file:
        for rows in file.iter_batches(1, columns=[column]):
            return list(rows[0])
    return []
