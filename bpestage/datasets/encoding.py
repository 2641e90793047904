"""Streams batches of documents through an encoder."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from bpestage.core.arrays import Array, Int64s, Ragged, as_bytes
from bpestage.core.lazy import cached_property
from bpestage.core.strings import utf8
from bpestage.corpus.batches import Batch, Cuts, PendingBatch
from bpestage.corpus.driving import encode_all
from bpestage.datasets.longest_match import LongestMatchEncoder
from bpestage.datasets.parquet_writer.labels import SourceLabels
from bpestage.datasets.parquet_writer.writer import TokenParquetWriter, check_fits_a_row
from bpestage.datasets.spec import Encoding
from bpestage.text.pipeline import unknown_token
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.exchange.token_lists import TokenList
from bpestage.tokenizer.vocabulary import Vocabulary, id_type

TOTALS = ("documents", "tokens", "bytes", "skipped", "lost_bytes")


class BatchEncoder(Protocol):
    @property
    def cuts(self) -> Cuts: ...
    def encode(self, batch: Batch, end_of_text: int | None = None) -> Ragged: ...
    def lost_bytes(self, documents: Ragged) -> int: ...


class Encoded(NamedTuple):
    batch: Batch
    tokens: Ragged
    lengths: Int64s  # Tokens per document, counting those from earlier batches.
    lost_bytes: int  # The bytes of text for which the tokenizer has no token.

    @property
    def finished(self) -> Int64s:
        return self.lengths[: len(self.lengths) - self.batch.continues]

    @property
    def totals(self) -> dict[str, int]:
        """What the batch adds to each of a dataset's `TOTALS`."""
        batch, lengths = self.batch, self.finished
        sizes = len(lengths), int(lengths.sum()), len(batch.documents.values)
        return dict(zip(TOTALS, (*sizes, batch.skipped, self.lost_bytes), strict=True))

    def add_to(self, table: TokenParquetWriter) -> None:
        resumes = self.batch.resumes_at > 0
        table.add(self.tokens, self.batch.sources[resumes:], resumes, self.batch.continues)


class DatasetEncoder:
    """Encodes documents with a tokenizer, or with a bare list of tokens and their IDs."""

    def __init__(self, tokenizer: Vocabulary | TokenList, options: Encoding) -> None:
        self._ids, self.digest = tokenizer.ids, tokenizer.digest
        self._make: Callable[[], BatchEncoder]
        if options.encoder == "bpe" and isinstance(tokenizer, Vocabulary):
            self._specials, self.n_ids = tokenizer.added_ids, len(tokenizer)
            self._make = partial(Encoder, tokenizer, allow_special=options.allow_special)
        else:
            self._specials = tokenizer.specials if isinstance(tokenizer, Vocabulary) else {}
            self.n_ids = 1 + max([*self._ids.values(), *self._specials.values()], default=0)
            found = self._specials if options.allow_special else {}
            sought = {name.encode(): token for name, token in found.items()}
            self._make = partial(LongestMatchEncoder, self._ids, sought, id_type(self.n_ids - 1))
        self.dtype = id_type(self.n_ids - 1)
        self.begin_of_text = self.id_of("begin_of_text", options.begin_of_text)
        self.end_of_text = self.id_of("end_of_text", options.end_of_text)

    def id_of(self, key: str, name: str | None) -> int | None:
        if name is None:
            return None
        token = self._specials.get(name, self._ids.get(utf8(name)))
        if token is None:
            raise unknown_token(key, name, list(self._specials))
        return token

    @cached_property
    def _encoder(self) -> BatchEncoder:
        return self._make()

    @property
    def cuts(self) -> Cuts:
        return self._encoder.cuts

    def encode_text(self, text: bytes) -> Array:
        return self._encode(Batch(Ragged.single(as_bytes(text)), ["the text"])).values

    def encode(self, batches: Iterable[PendingBatch], threads: int) -> Iterator[Encoded]:
        unfinished = 0

        def work(batch: Batch) -> tuple[Ragged, int]:
            return self._encode(batch), self._encoder.lost_bytes(batch.documents)

        for batch, (tokens, lost_bytes) in encode_all(work, batches, threads):
            lengths = tokens.lengths
            lengths[:1] += unfinished
            unfinished = lengths[-1] if batch.continues else 0
            yield Encoded(batch, tokens, lengths, lost_bytes)

    def _encode(self, batch: Batch) -> Ragged:
        tokens = self._encoder.encode(batch, self.end_of_text)
        # A resumed document is alone in its batch.
        if self.begin_of_text is None or batch.resumes_at:
            return tokens
        return tokens.framed(np.array([self.begin_of_text]), np.zeros(0))

    def write_bin(self, path: Path, encoded: Iterable[Encoded]) -> None:
        with open(path, "wb") as file:
            file.writelines(each.tokens.values.data for each in encoded)

    def write_parquet(self, path: Path, encoded: Iterable[Encoded]) -> None:
        with open(path, "wb") as file:
            table = TokenParquetWriter(file, self.dtype, self.n_ids, self.digest, SourceLabels())
            for each in encoded:
                if len(each.lengths):
                    check_fits_a_row(each.lengths[0], each.batch.place(0))
                each.add_to(table)
            table.close()
