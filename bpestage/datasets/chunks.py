"""A chunk: one output file's worth of a dataset's rows, stored as a folder.

Each encoded shard is stored as a chunk too. A chunk's Parquet file is the only copy of its tokens,
and later stages read them from it by position.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Int64s, offsets_of
from bpestage.core.errors import InputError
from bpestage.core.files import read_json, write_json
from bpestage.core.formats.manifest import file_digest
from bpestage.datasets import documents
from bpestage.datasets.documents import Table
from bpestage.datasets.parquet_writer.labels import Labels
from bpestage.datasets.parquet_writer.writer import TokenParquetWriter

TOKENS = "tokens.parquet"

_DOCUMENTS, _PAGES, _FACTS = "documents.arrows", "pages.bin", "shard.json"


class ChunkWriter(NamedTuple):
    tokens: TokenParquetWriter
    documents: BinaryIO


@contextmanager
def writing_chunk(folder: Path, facts: dict[str, Any], labels: Labels) -> Iterator[ChunkWriter]:
    """Yield a chunk's writers. `facts` has `tokenizer`, `dtype` and `n_ids`, and may gain more."""
    with open(folder / TOKENS, "wb") as file, open(folder / _DOCUMENTS, "wb") as described:
        dtype = np.dtype(facts["dtype"])
        tokens = TokenParquetWriter(file, dtype, facts["n_ids"], facts["tokenizer"], labels)
        yield ChunkWriter(tokens, described)
        tokens.close()
    (folder / _PAGES).write_bytes(np.array(tokens.pages, "<i8").tobytes())
    write_json(folder / _FACTS, {**facts, "parquet": file_digest(folder / TOKENS, "xxh128")})


class Chunks:
    """Reads several chunks as if their tokens were one long array."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.facts = [read_json(folder / _FACTS) for folder in folders]
        self.dtype = np.dtype(self.facts[0]["dtype"])
        pages = [np.fromfile(folder / _PAGES, "<i8").reshape(-1, 2) for folder in folders]
        self._firsts = offsets_of([each[:, 1].sum() for each in pages])
        self._page_chunks = np.repeat(np.arange(len(pages)), list(map(len, pages)))
        self._page_places, sizes = np.concatenate(pages).T
        self._page_starts = offsets_of(sizes)
        self.n_tokens = int(self._firsts[-1])

    def documents(self) -> Iterator[Table]:
        for folder, first in zip(self._folders, self._firsts, strict=False):
            for table in documents.read(folder / _DOCUMENTS):
                start = first + documents.numbers(table, "start")
                yield documents.with_numbers(table, start=start)

    def read(self, start: int, stop: int) -> Array:
        ids = np.empty(stop - start, self.dtype)
        self.gather(np.array([start]), np.array([stop - start]), ids, np.array([0]))
        return ids

    def gather(self, starts: Int64s, lengths: Int64s, ids: Array, targets: Int64s) -> None:
        """Copy runs of tokens to their targets in `ids`.

        The files are read and not memory-mapped, so a run costs the same however large they are.
        """
        pages, starts, lengths, targets = self._by_page(*_joined(starts, lengths, targets))
        size, view = self.dtype.itemsize, ids.data.cast("B")
        places = self._page_places[pages] + (starts - self._page_starts[pages]) * size
        chunks = self._page_chunks[pages]
        reads = np.column_stack([places, targets * size, (targets + lengths) * size])
        for chunk in np.unique(chunks).tolist():
            path = self._folders[chunk] / TOKENS
            own = reads[np.searchsorted(chunks, chunk) : np.searchsorted(chunks, chunk, "right")]
            with open(path, "rb", buffering=0) as file:
                handle = file.fileno()
                found = [os.preadv(handle, [view[a:b]], at) for at, a, b in own.tolist()]
            if sum(found) != (own[:, 2] - own[:, 1]).sum():
                raise InputError(f"{path}: it was cut short")

    def _by_page(self, starts: Int64s, lengths: Int64s, targets: Int64s) -> tuple[Int64s, ...]:
        """Cut runs at page ends. Returns the new runs' pages, starts, lengths and targets."""
        edges, stops = self._page_starts, starts + lengths
        first = np.searchsorted(edges, starts, "right") - 1
        counts = np.searchsorted(edges, stops) - first
        run = np.repeat(np.arange(len(starts)), counts)
        pages = np.arange(len(run)) + (first - offsets_of(counts)[:-1])[run]
        begins, ends = (
            np.maximum(edges[pages], starts[run]),
            np.minimum(edges[pages + 1], stops[run]),
        )
        return pages, begins, ends - begins, targets[run] + begins - starts[run]


def _joined(starts: Int64s, lengths: Int64s, targets: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """Sort the runs by position, drop the empty ones, and join those that are adjacent."""
    order = np.flatnonzero(lengths)
    order = order[np.argsort(starts[order])]
    starts, lengths, targets = starts[order], lengths[order], targets[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(starts) != lengths[:-1]) | (np.diff(targets) != lengths[:-1])
    firsts = np.flatnonzero(is_new)
    return starts[firsts], np.add.reduceat(lengths, firsts), targets[firsts]
