"""Encodes each piece into a chunk, with what arranging needs to know of its documents."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.formats import parquet
from bpestage.corpus.batches import Batch
from bpestage.corpus.traversal import Traversal
from bpestage.datasets import documents, skips
from bpestage.datasets.chunks import ChunkWriter, append_mask, list_chunks, writing_chunk
from bpestage.datasets.documents import HASHES, KEPT, Table
from bpestage.datasets.encoded import Encoded, as_words, hashes_of
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.datasets.figures import noting
from bpestage.datasets.parquet_writer.side_columns import SourceColumn


def write_shard(folder: Path, encoder: DatasetEncoder, traversal: Traversal) -> None:
    shared: dict[str, Any] = {
        "tokenizer": encoder.digest,
        "dtype": encoder.dtype.name,
        "n_ids": encoder.n_ids,
        "frame": encoder.frame_ids,
        "n_closing": encoder.n_closing,
        "has_labels": encoder.has_labels,
    }
    chunks = encoder.encode_pieces(traversal, partial(_write_piece, folder, shared))
    for facts, before in zip(chunks, traversal.records_before, strict=True):
        facts["records_before"] = before
    list_chunks(folder, shared | {"skipped_files": traversal.skipped_files}, chunks)


def _write_piece(
    folder: Path, shared: dict[str, Any], number: int, encoded: Iterable[Encoded]
) -> dict[str, Any]:
    with writing_chunk(folder, number, shared, SourceColumn()) as writer:
        documents.append_together(writer.documents, _writing(writer, encoded))
    return writer.facts


def _writing(writer: ChunkWriter, encoded: Iterable[Encoded]) -> Iterator[Table]:
    """Write each batch's tokens, and yield the table of its documents."""
    hasher = _TextHasher()
    for each in noting(encoded, writer.facts):
        each.add_to(writer.tokens)
        if each.batch.skipped:
            documents.append_to(writer.skips, skips.as_table(each.batch.skipped))
        if each.chats:
            append_mask(writer, each.chats.mask)
        if len(hashes := each.chats.hashes if each.chats else hasher.finished(each.batch)):
            yield _described(each, writer.facts["totals"]["tokens"], hashes)


class _TextHasher:
    """Hashes each document's text. A document that spans batches is alone in each of them."""

    def __init__(self) -> None:
        self._unfinished = xxhash.xxh3_64(), xxhash.xxh3_128()

    def finished(self, batch: Batch) -> Array:
        """A row for each document that ends in the batch, with its `HASHES`."""
        text, edges = batch.documents.values.data, pairwise(batch.documents.offsets.tolist())
        if not (batch.resumes_at or batch.continues):
            texts = [text[a:b] for a, b in edges]
            return hashes_of(texts, texts)
        for hasher in self._unfinished:
            if not batch.resumes_at:
                hasher.reset()
            hasher.update(text)
        return as_words(*([] if batch.continues else [each.digest()] for each in self._unfinished))


def _described(encoded: Encoded, start: int, hashes: Array) -> Table:
    batch, lengths = encoded.batch, encoded.finished
    starts, untrained = offsets_of(lengths)[:-1], np.zeros_like(lengths)
    if chats := encoded.chats:
        trained = np.append(np.flatnonzero(chats.mask), len(chats.mask))
        untrained = trained[np.searchsorted(trained, starts)] - starts
    names = {name: name.encode(errors="backslashreplace") for name in set(batch.sources)}
    sources = parquet.binaries(Ragged.of_bytes([names[name] for name in batch.sources]))
    records = np.array(batch.records, np.int64)
    columns = {
        "source": sources.view(pa.large_string()),
        "record": parquet.numbers(records) if len(records) else pa.nulls(len(lengths), pa.int64()),
        "offset": parquet.numbers(np.zeros_like(lengths)),
        "length": parquet.numbers(lengths),
        "start": parquet.numbers(start + starts),
        "opens_row": parquet.numbers(np.ones_like(lengths)),
        "untrained": parquet.numbers(untrained),
        "chat_row": parquet.numbers(chats.row_numbers if chats else np.zeros_like(lengths)),
        **{name: parquet.numbers(hashes[:, i]) for i, name in enumerate(HASHES)},
    }
    if batch.kept is not None:
        columns |= {KEPT + name: batch.kept[name] for name in batch.kept.column_names}
    return pa.Table.from_arrays(list(columns.values()), list(columns))
