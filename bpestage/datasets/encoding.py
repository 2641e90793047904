"""Streams source files through an encoder into token files."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from bpestage.arrays import Array, Ragged, as_bytes
from bpestage.corpus.batches import Batch, Cuts
from bpestage.corpus.driving import encode_all
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Reading, Source
from bpestage.datasets.longest_match import LongestMatchEncoder
from bpestage.datasets.token_parquet import TokenParquetWriter
from bpestage.inputs.pipeline import unknown_token
from bpestage.inputs.text import utf8
from bpestage.progress import Advance, ignore
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary, id_type


class BatchEncoder(Protocol):
    @property
    def dtype(self) -> np.dtype: ...
    @property
    def cuts(self) -> Cuts: ...
    def encode(self, batch: Batch, end_of_text: int | None = None) -> Ragged: ...


class Totals(NamedTuple):
    documents: int
    tokens: int
    bytes: int
    sources: list[Source]


def end_of_text_id(
    name: str | None, specials: Mapping[str, int], ids: Mapping[bytes, int]
) -> int | None:
    if name is None:
        return None
    token = specials.get(name, ids.get(utf8(name)))
    if token is None:
        raise unknown_token("end_of_text", name, list(specials))
    return token


@dataclass(frozen=True)
class DatasetEncoder:
    encoder: BatchEncoder
    end_of_text: int | None
    n_ids: int
    digest: str  # The tokenizer's.

    @classmethod
    def of_bpe(
        cls, vocabulary: Vocabulary, end_of_text: str | None, allow_special: bool
    ) -> "DatasetEncoder":
        token = end_of_text_id(end_of_text, vocabulary.added_ids, vocabulary.ids)
        return cls(
            Encoder(vocabulary, allow_special=allow_special),
            token,
            len(vocabulary),
            vocabulary.digest,
        )

    @classmethod
    def of_longest_match(
        cls,
        ids: Mapping[bytes, int],
        specials: Mapping[str, int],
        digest: str,
        end_of_text: str | None,
        allow_special: bool,
    ) -> "DatasetEncoder":
        found = {name.encode(): token for name, token in specials.items()} if allow_special else {}
        n_ids = 1 + max([*ids.values(), *specials.values()], default=0)
        encoder = LongestMatchEncoder(ids, found, id_type(n_ids - 1))
        return cls(encoder, end_of_text_id(end_of_text, specials, ids), n_ids, digest)

    def encode_text(self, text: bytes) -> Array:
        return self.encoder.encode(
            Batch(Ragged.single(as_bytes(text)), ["the text"]), self.end_of_text
        ).values

    def write(
        self,
        paths: Iterable[str],
        reading: Reading,
        outputs: Mapping[str, Path],
        threads: int,
        advance: Advance = ignore,
    ) -> Totals:
        """`outputs` names any of `parquet`, `bin` (bare IDs) and `lengths` (an int64 each)."""
        reader = Reader(self.encoder.cuts, reading, advance)
        encode = partial(self.encoder.encode, end_of_text=self.end_of_text)
        n_documents = n_tokens = n_bytes = unfinished = 0
        with ExitStack() as stack:
            files = {kind: stack.enter_context(open(path, "wb")) for kind, path in outputs.items()}
            table = None
            if "parquet" in files:
                table = TokenParquetWriter(
                    files["parquet"], self.encoder.dtype, self.n_ids, self.digest
                )
            for batch, tokens in encode_all(encode, reader.batches(paths), threads):
                if table:
                    table.add(batch, tokens)
                if "bin" in files:
                    files["bin"].write(tokens.values.data)
                lengths = tokens.lengths
                lengths[:1] += unfinished
                unfinished = lengths[-1] if batch.continues else 0
                finished = lengths[: len(lengths) - batch.continues]
                if "lengths" in files:
                    files["lengths"].write(finished.data)
                n_documents += len(finished)
                n_tokens += len(tokens.values)
                n_bytes += len(batch.documents.values)
            if table:
                table.close()
        return Totals(n_documents, n_tokens, n_bytes, reader.sources)
