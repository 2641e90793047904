"""A problem's Parquet files: its merges and vocabulary, its queries, and the tokens of each."""

from pathlib import Path

import numpy as np

from bpestage.bpe.merges import N_BYTES, Merges
from bpestage.bpe.merges_file import write_merges
from bpestage.core.arrays import Int32s, Ragged
from bpestage.core.display import preview
from bpestage.core.formats import parquet
from bpestage.tokenizer.token_kinds import BYTE, LEARNED

_SPELLED_BYTES = 256  # A problem's tokens can spell gigabytes together, so long ones are cut.


def write_tables(folder: Path, merges: Merges) -> None:
    """Write merges.parquet, and vocab.parquet with a row for each byte and each merge."""
    lengths, starts = [1] * N_BYTES, [bytes([byte]) for byte in range(N_BYTES)]
    for left, right in zip(merges.left.tolist(), merges.right.tolist(), strict=True):
        lengths.append(lengths[left] + lengths[right])
        starts.append((starts[left] + starts[right])[:_SPELLED_BYTES])
    texts, sizes = list(map(preview, starts, lengths)), np.array(lengths, np.int64)
    write_merges(folder / "merges.parquet", merges, lengths[N_BYTES:], texts[N_BYTES:])
    columns = {
        "id": parquet.numbers(np.arange(len(sizes), dtype=np.int32)),
        "bytes": parquet.binaries(Ragged.of_bytes(starts), is_given=sizes <= _SPELLED_BYTES),
        "text": parquet.strings(texts),
        "kind": parquet.strings([BYTE] * N_BYTES + [LEARNED] * len(merges)),
        "length": parquet.numbers(sizes),
    }
    parquet.write(folder / "vocab.parquet", "problem_vocab", columns)


def write_queries(path: Path, queries: Ragged) -> None:
    numbers = parquet.numbers(np.arange(len(queries), dtype=np.int32))
    parquet.write(path, "queries", {"query": numbers, "bytes": parquet.binaries(queries)})


def read_queries(path: Path) -> Ragged:
    return parquet.Table.read(path, "queries").binaries("bytes")


def write_corpus_tokens(path: Path, tokens: Int32s) -> None:
    parquet.write(path, "corpus_tokens", {"token": parquet.numbers(tokens)})


def read_corpus_tokens(path: Path) -> Int32s:
    return parquet.Table.read(path, "corpus_tokens").numbers("token", np.int32)


def write_query_tokens(path: Path, tokens: Ragged) -> None:
    numbers = parquet.numbers(np.arange(len(tokens), dtype=np.int32))
    parquet.write(path, "query_tokens", {"query": numbers, "tokens": parquet.lists(tokens)})


def read_query_tokens(path: Path) -> Ragged:
    return parquet.Table.read(path, "query_tokens").lists("tokens", np.int32)
