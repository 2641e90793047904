"""Decides which documents each chunk of a dataset holds. It reads no tokens, only tables."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from bpestage.core.files import write_json
from bpestage.datasets import documents
from bpestage.datasets.arrangement import TRAIN, VALIDATION, Arrangement, chunk_names
from bpestage.datasets.blending import blended
from bpestage.datasets.chunks import Chunks
from bpestage.datasets.documents import Table, numbers
from bpestage.datasets.packing import laid_out
from bpestage.datasets.shuffling import shuffled
from bpestage.datasets.sifting import Sieve

ROWS = "rows.json"  # Holds the rows' length and the ID that pads them.
ACCOUNTS = "sources.json"  # Holds what became of each source's documents.


def arrange(
    folder: Path,
    shards: Chunks,
    piece_counts: Sequence[int],
    wanted: Arrangement,
    chunks: Mapping[str, int],
    pad: int | None,
) -> None:
    """Write a table for each chunk, which lists its documents or segments in order.

    `piece_counts` says how many of the encoded pieces belong to each source.
    """
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        sieve = Sieve(shards, piece_counts, wanted, Path(scratch))
        sources = sieve.sources()
        held_out = [source.pools[VALIDATION].whole() for source in sources]
        draws = {TRAIN: blended(sources, wanted), VALIDATION: held_out}
        for split, count in chunks.items():
            tables: Iterable[Table] = chain.from_iterable(each.tables for each in draws[split])
            if wanted.shuffle is not None:
                size = sum(each.size for each in draws[split])
                tables = shuffled(tables, wanted.shuffle, size, Path(scratch))
            paths = [table_of(folder, name) for name in chunk_names(split, count)]
            n_tokens = sum(each.n_tokens for each in draws[split])
            _deal(laid_out(tables, wanted.pack), paths, n_tokens, sieve.schema)
    write_json(folder / ROWS, {"length": wanted.pack and wanted.pack.length, "pad": pad})
    write_json(folder / ACCOUNTS, [source.account.to_json() for source in sources])


def table_of(folder: Path, chunk: str) -> Path:
    return folder / f"{chunk}.arrows"


def _deal(tables: Iterable[Table], paths: Sequence[Path], n_tokens: int, schema: pa.Schema) -> None:
    """Divide rows of about `n_tokens` tokens in all evenly among the files."""
    for path in paths:
        documents.append_to(path, documents.empty(schema))
    for table in tables:
        row_start = np.maximum.accumulate(numbers(table, "start") * numbers(table, "opens_row"))
        owners = np.minimum(row_start // (n_tokens // len(paths) + 1), len(paths) - 1)
        for owner, first, n in zip(*np.unique(owners, True, False, True), strict=True):
            documents.append_to(paths[owner], table.slice(first, n))
