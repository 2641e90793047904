"""Encodes a shard into a chunk, and records what arranging needs to know of each document."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.formats import parquet
from bpestage.corpus.batches import Batch
from bpestage.datasets import documents
from bpestage.datasets.chunks import writing_chunk
from bpestage.datasets.documents import KEPT, Table
from bpestage.datasets.encoding import TOTALS, DatasetEncoder, Encoded
from bpestage.datasets.parquet_writer.labels import SourceLabels


def write_shard(
    folder: Path,
    encoder: DatasetEncoder,
    encoded: Iterable[Encoded],
    skipped_files: Mapping[str, int],
) -> None:
    """Write an encoded shard as a chunk. The reader fills `skipped_files` as the batches pass."""
    totals = Counter(dict.fromkeys(TOTALS, 0))
    facts: dict[str, Any] = {
        "tokenizer": encoder.digest,
        "dtype": encoder.dtype.name,
        "n_ids": encoder.n_ids,
        "begin_of_text_id": encoder.begin_of_text,
        "end_of_text_id": encoder.end_of_text,
        "totals": totals,
        "skipped_files": skipped_files,
    }
    hasher = _TextHasher()
    with writing_chunk(folder, facts, SourceLabels()) as writer:
        for each in encoded:
            each.add_to(writer.tokens)
            batch, lengths, hashes = each.batch, each.finished, hasher.finished(each.batch)
            if len(lengths):
                starts = totals["tokens"] + offsets_of(lengths)[:-1]
                documents.append(writer.documents, _described(batch, starts, lengths, hashes))
            totals.update(each.totals)


class _TextHasher:
    """Hashes each document's text. A document that spans batches is alone in each of them."""

    def __init__(self) -> None:
        self._unfinished = xxhash.xxh3_64()

    def finished(self, batch: Batch) -> Array:
        text, edges = batch.documents.values.data, pairwise(batch.documents.offsets.tolist())
        if not (batch.resumes_at or batch.continues):
            return np.array([xxhash.xxh3_64_intdigest(text[a:b]) for a, b in edges], np.uint64)
        if not batch.resumes_at:
            self._unfinished.reset()
        self._unfinished.update(text)
        return np.array([] if batch.continues else [self._unfinished.intdigest()], np.uint64)


def _described(batch: Batch, starts: Array, lengths: Array, hashes: Array) -> Table:
    names = {name: name.encode(errors="backslashreplace") for name in set(batch.sources)}
    sources = parquet.binaries(Ragged.of_bytes([names[name] for name in batch.sources]))
    records = np.array(batch.records, np.int64)
    columns = {
        "source": sources.view(pa.large_string()),
        "record": parquet.numbers(records) if len(records) else pa.nulls(len(lengths), pa.int64()),
        "offset": parquet.numbers(np.zeros_like(lengths)),
        "length": parquet.numbers(lengths),
        "start": parquet.numbers(starts),
        "hash": parquet.numbers(hashes),
    }
    if batch.kept is not None:
        columns |= {KEPT + name: batch.kept[name] for name in batch.kept.column_names}
    return pa.Table.from_arrays(list(columns.values()), list(columns))
