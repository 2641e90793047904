"""Writes one chunk of an arranged dataset, by fetching its tokens from the encoded shards."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Int64s, Ragged
from bpestage.core.files import read_json
from bpestage.core.formats import parquet
from bpestage.datasets import documents
from bpestage.datasets.arranging import ROWS, table_of
from bpestage.datasets.chunks import Chunks, writing_chunk
from bpestage.datasets.documents import KEPT, Table, numbers, with_numbers
from bpestage.datasets.parquet_writer.labels import TableLabels

_PAGE_TOKENS = 1 << 21


def gather(folder: Path, shards: Chunks, arranged: Path, chunk: str) -> None:
    rows = read_json(arranged / ROWS)
    tables = documents.read(table_of(arranged, chunk))
    facts = {key: shards.facts[0][key] for key in ("tokenizer", "dtype", "n_ids")}
    labels = TableLabels(_labels(next(tables), rows["length"]))
    n_written = 0
    with writing_chunk(folder, facts, labels) as writer:
        for table in tables:
            start, lengths, at = (numbers(table, name) for name in ("start", "length", "at"))
            start = start - start[0]
            edges = _row_edges(start, start[-1] + lengths[-1], rows["length"])
            labelled = _labels(table, rows["length"])
            for first, last, begin, end in _pages(edges):
                ids = np.full(end - begin, rows["pad"] or 0, shards.dtype)
                begins, ends = np.clip(start, begin, end), np.clip(start + lengths, begin, end)
                shards.gather(at + begins - start, ends - begins, ids, begins - begin)
                resumes, continues = bool(begin > edges[first]), bool(end < edges[last])
                tokens = Ragged(ids, np.clip(edges[first : last + 1], begin, end) - begin)
                writer.tokens.add(tokens, labelled[first + resumes : last], resumes, continues)
            placed = with_numbers(table.select(documents.SCHEMA.names), start=n_written + start)
            documents.append(writer.documents, placed)
            n_written += edges[-1]


def _row_edges(start: Int64s, end: int, row_length: int | None) -> Int64s:
    return np.arange(0, end + row_length, row_length) if row_length else np.append(start, end)


def _pages(edges: Int64s) -> Iterator[tuple[int, int, int, int]]:
    """Yield each page's range of rows and range of tokens.

    A page holds whole rows, or a portion of one long row.
    """
    first = begin = 0
    while first < len(edges) - 1:
        last = int(np.searchsorted(edges, begin + _PAGE_TOKENS, "right")) - 1
        end = int(edges[last]) if last > first else begin + _PAGE_TOKENS
        yield first, max(last, first + 1), begin, end
        first, begin = last, end


def _labels(table: Table, row_length: int | None) -> Table:
    """The columns that go beside `input_ids`. A packed row has a list with an item per segment."""
    kept = [name for name in table.column_names if name.startswith(KEPT)]
    columns = {
        name.removeprefix(KEPT): table[name].combine_chunks()
        for name in ("source", "record", *kept)
    }
    if row_length:
        columns["seq_lengths"] = parquet.numbers(numbers(table, "length").astype(np.int32))
        firsts = np.flatnonzero(numbers(table, "start") % row_length == 0)
        offsets = parquet.numbers(np.append(firsts, len(table)))
        columns = {name: pa.LargeListArray.from_arrays(offsets, c) for name, c in columns.items()}
    return pa.Table.from_arrays(list(columns.values()), list(columns))
