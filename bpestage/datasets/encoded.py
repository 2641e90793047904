"""A batch of documents with its tokens."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xxhash

from bpestage.core.arrays import Array, Int64s, Ragged
from bpestage.corpus.batches import Batch
from bpestage.datasets.parquet_writer.writer import TokenParquetWriter

TOTALS = ("documents", "tokens", "bytes", "skipped", "lost_bytes")


class ChatFacts(NamedTuple):
    """What a batch of chats has besides its tokens. Each of its rows counts as a document."""

    mask: Array  # 1 for each token to train on, and otherwise 0.
    hashes: Array  # As from `hashes_of`. A plain document's are computed from its text.
    row_numbers: Int64s  # Which of its chat's rows each row is, counted from 0.
    ignored: Mapping[str, int]  # The number of texts that no row has, by kind.
    unused_fields: Collection[str]


class Encoded(NamedTuple):
    batch: Batch
    tokens: Ragged
    lengths: Int64s  # Tokens per document, counting those from earlier batches.
    lost_bytes: int  # The bytes of text for which the tokenizer has no token.
    chats: ChatFacts | None = None

    @property
    def finished(self) -> Int64s:
        return self.lengths[: len(self.lengths) - self.batch.continues]

    @property
    def totals(self) -> dict[str, int]:
        """What the batch adds to each of a dataset's `TOTALS`."""
        batch, lengths = self.batch, self.finished
        sizes = len(lengths), int(lengths.sum()), len(batch.documents.values)
        return dict(zip(TOTALS, (*sizes, len(batch.skipped), self.lost_bytes), strict=True))

    def add_to(self, table: TokenParquetWriter) -> None:
        resumes = self.batch.resumes_at > 0
        table.add(self.tokens, self.batch.sources[resumes:], resumes, self.batch.continues)


def hashes_of(for_lots: Iterable[Any], for_copies: Iterable[Any]) -> Array:
    """A row for each document: the 64-bit hash of one text, and the 128-bit hash of another."""
    return as_words(map(xxhash.xxh3_64_digest, for_lots), map(xxhash.xxh3_128_digest, for_copies))


def as_words(short: Iterable[bytes], long: Iterable[bytes]) -> Array:
    words = [np.frombuffer(b"".join(each), ">u8") for each in (short, long)]
    return np.column_stack([words[0], words[1].reshape(-1, 2)]).astype(np.uint64)
