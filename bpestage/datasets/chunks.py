"""A chunk: the rows of one Parquet file, with the tables that describe them.

Each encoded piece is a chunk, and so is each file of an arranged dataset. A job's folder holds
several chunks, such as `00000.parquet` beside `00000.documents.arrows`, and `shard.json` lists
them. The Parquet file is the only copy of a chunk's tokens, which later stages read by position.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bpestage.core.arrays import Array
from bpestage.core.digests import DigestingFile
from bpestage.core.files import read_json, write_bytes
from bpestage.datasets import documents
from bpestage.datasets.arrangement import MASK, TOKENS, chunk_file
from bpestage.datasets.documents import Table
from bpestage.datasets.paged import PagedArray
from bpestage.datasets.parquet_writer.side_columns import SideColumns
from bpestage.datasets.parquet_writer.writer import TokenParquetWriter

_DOCUMENTS, _SKIPS, _FACTS = "documents.arrows", "skipped.arrows", "shard.json"


class ChunkWriter(NamedTuple):
    tokens: TokenParquetWriter
    documents: BinaryIO
    mask: Path  # Only a chunk of chats has this file,
    skips: Path  # and only an encoded piece that skipped a record has this one.
    facts: dict[str, Any]  # What `list_chunks` is to record of the chunk.


@contextmanager
def writing_chunk(
    folder: Path,
    number: int,
    shared: Mapping[str, Any],
    side: SideColumns,
    has_labels: bool = False,
) -> Iterator[ChunkWriter]:
    """Yield a chunk's writers. The `shared` facts have `tokenizer`, `dtype` and `n_ids`."""
    table, described, mask, skips = (
        folder / chunk_file(number, kind) for kind in (TOKENS, _DOCUMENTS, MASK, _SKIPS)
    )
    if shared["has_labels"]:
        mask.touch()
    with open(table, "wb") as raw, open(described, "wb") as documents_file:
        file: Any = DigestingFile(raw)
        dtype, n_ids = np.dtype(shared["dtype"]), shared["n_ids"]
        tokens = TokenParquetWriter(file, dtype, n_ids, shared["tokenizer"], side, has_labels)
        yield (writer := ChunkWriter(tokens, documents_file, mask, skips, {}))
        tokens.close()
    writer.facts.update(parquet=file.digest, pages=tokens.ids.pages)


def append_mask(writer: ChunkWriter, mask: Array) -> None:
    with open(writer.mask, "ab") as file:
        file.write(mask.data)


def list_chunks(folder: Path, shared: Mapping[str, Any], chunks: list[dict[str, Any]]) -> None:
    write_bytes(folder / _FACTS, json.dumps({**shared, "chunks": chunks}).encode())


class Chunks:
    """Reads the chunks of several folders as if their tokens were one long array, `ids`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.listings = [read_json(folder / _FACTS) for folder in folders]
        self.shared = self.listings[0]
        self.facts = [each for listing in self.listings for each in listing["chunks"]]
        self._places = [
            (folder, number)
            for folder, listing in zip(folders, self.listings, strict=True)
            for number in range(len(listing["chunks"]))
        ]
        self.tables = self._files(TOKENS)
        pages = [np.array(each["pages"], np.int64).reshape(-1, 2) for each in self.facts]
        self.ids = PagedArray(self.tables, pages, np.dtype(self.shared["dtype"]))
        self.mask = None
        if self.shared["has_labels"]:
            whole = [np.array([[0, each[:, 1].sum()]]) for each in pages]
            self.mask = PagedArray(self._files(MASK), whole, np.dtype(np.uint8))

    def skips(self) -> Iterator[Table]:
        for path, facts in zip(self._files(_SKIPS), self.facts, strict=True):
            if facts["totals"]["skipped"]:
                yield from (_renumbered(table, "line", facts) for table in documents.read(path))

    def documents(self, chosen: slice = slice(None)) -> Iterator[Table]:
        """The tables of the `chosen` chunks, whose `start` is a position in `ids`."""
        chunks = list(zip(self._files(_DOCUMENTS), self.facts, self.ids.file_starts, strict=False))
        for path, facts, first in chunks[chosen]:
            for table in documents.read(path):
                start = first + documents.numbers(table, "start")
                yield _renumbered(documents.with_numbers(table, start=start), "record", facts)

    def _files(self, kind: str) -> list[Path]:
        return [folder / chunk_file(number, kind) for folder, number in self._places]


def _renumbered(table: Table, column: str, facts: Mapping[str, Any]) -> Table:
    """Count a span's records from the start of their file."""
    if not (before := facts.get("records_before")):
        return table
    return documents.with_numbers(table, **{column: before + documents.numbers(table, column)})
