"""A problem's other tables: queries.parquet, corpus_tokens.parquet and query_tokens.parquet."""

from pathlib import Path

import numpy as np

from bpestage.core.arrays import Int32s, Ragged
from bpestage.core.formats import parquet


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
