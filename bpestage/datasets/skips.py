"""skipped.parquet: the records that gave no row, each with its place and its cause."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from bpestage.core.formats import parquet
from bpestage.corpus.batches import Skip
from bpestage.datasets import documents
from bpestage.datasets.documents import Table

_TEXT = pa.large_string()
_SCHEMA = pa.schema([("source", _TEXT), ("line", pa.int64()), ("cause", _TEXT), ("message", _TEXT)])


def as_table(skips: Sequence[Skip]) -> Table:
    def strings(texts: Iterable[str]) -> pa.Array:
        return parquet.strings([text.encode(errors="backslashreplace").decode() for text in texts])

    sources, lines, causes, messages = zip(*skips, strict=True)
    columns = (
        strings(sources),
        parquet.numbers(np.array(lines, np.int64)),
        *map(strings, (causes, messages)),
    )
    return pa.Table.from_arrays(list(columns), schema=_SCHEMA)


def write_skipped(path: Path, tables: Iterable[Table]) -> None:
    with parquet.writing(path, "skipped", _SCHEMA) as writer:
        for table in documents.regrouped(tables, by_rows_alone=True):
            writer.write_table(table)
