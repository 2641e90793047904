"""A chunk: one output file's worth of a dataset's rows, stored as a folder.

Each encoded shard is stored as a chunk too. A chunk's Parquet file is the only copy of its tokens,
and later stages read them from it by position.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bpestage.core.digests import DigestingFile
from bpestage.core.files import read_json, write_json
from bpestage.datasets import documents
from bpestage.datasets.arrangement import MASK
from bpestage.datasets.documents import Table
from bpestage.datasets.paged import PagedArray
from bpestage.datasets.parquet_writer.side_columns import SideColumns
from bpestage.datasets.parquet_writer.writer import TokenParquetWriter

TOKENS = "tokens.parquet"

_DOCUMENTS, _PAGES, _FACTS = "documents.arrows", "pages.bin", "shard.json"
SKIPS = "skipped.arrows"  # An encoded shard has it if it skipped a record.


class ChunkWriter(NamedTuple):
    tokens: TokenParquetWriter
    documents: BinaryIO
    mask: BinaryIO  # It stays empty unless the documents are chats.


@contextmanager
def writing_chunk(
    folder: Path, facts: dict[str, Any], side: SideColumns, has_labels: bool = False
) -> Iterator[ChunkWriter]:
    """Yield a chunk's writers. `facts` has `tokenizer`, `dtype` and `n_ids`, and may gain more."""
    with (
        open(folder / TOKENS, "wb") as raw,
        open(folder / _DOCUMENTS, "wb") as described,
        open(folder / MASK, "wb") as mask,
    ):
        file: Any = DigestingFile(raw)
        dtype, n_ids = np.dtype(facts["dtype"]), facts["n_ids"]
        tokens = TokenParquetWriter(file, dtype, n_ids, facts["tokenizer"], side, has_labels)
        yield ChunkWriter(tokens, described, mask)
        tokens.close()
    (folder / _PAGES).write_bytes(np.array(tokens.ids.pages, "<i8").tobytes())
    write_json(folder / _FACTS, {**facts, "parquet": file.digest})


class Chunks:
    """Reads several chunks as if their tokens were one long array, `ids`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.facts = [read_json(folder / _FACTS) for folder in folders]
        pages = [np.fromfile(folder / _PAGES, "<i8").reshape(-1, 2) for folder in folders]
        dtype = np.dtype(self.facts[0]["dtype"])
        self.ids = PagedArray([folder / TOKENS for folder in folders], pages, dtype)
        self.mask = None
        if self.facts[0]["has_labels"]:
            whole = [np.array([[0, each[:, 1].sum()]]) for each in pages]
            self.mask = PagedArray([folder / MASK for folder in folders], whole, np.dtype(np.uint8))

    def skips(self) -> Iterator[Table]:
        for folder in self._folders:
            if (folder / SKIPS).exists():
                yield from documents.read(folder / SKIPS)

    def documents(self, chosen: slice = slice(None)) -> Iterator[Table]:
        """The tables of the `chosen` chunks, whose `start` is a position in `ids`."""
        for folder, first in zip(self._folders[chosen], self.ids.file_starts[chosen], strict=False):
            for table in documents.read(folder / _DOCUMENTS):
                start = first + documents.numbers(table, "start")
                yield documents.with_numbers(table, start=start)
