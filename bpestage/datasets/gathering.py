"""Writes chunks of an arranged dataset, by fetching their tokens from the encoded shards."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Int64s, Ragged
from bpestage.core.files import read_json
from bpestage.core.formats import parquet
from bpestage.core.workers import Workers
from bpestage.datasets import documents
from bpestage.datasets.arranging import ROWS, table_of
from bpestage.datasets.chunks import Chunks, append_mask, list_chunks, writing_chunk
from bpestage.datasets.documents import KEPT, Table, numbers, with_numbers
from bpestage.datasets.parquet_writer.side_columns import TableColumns

_PAGE_TOKENS = 1 << 21


def gather(folder: Path, shards: Chunks, arranged: Path, chunks: list[str], cores: int) -> None:
    """Write the chunks of these names into the folder, each on one of the cores."""
    shared = {key: shards.shared[key] for key in ("tokenizer", "dtype", "n_ids", "has_labels")}
    write = partial(_write_chunk, folder, shared, shards, read_json(arranged / ROWS))
    tables = [(number, table_of(arranged, name)) for number, name in enumerate(chunks)]
    list_chunks(folder, shared, Workers(cores).map(lambda each: write(*each), tables))


def _write_chunk(
    folder: Path,
    shared: dict[str, Any],
    shards: Chunks,
    rows: dict[str, Any],
    number: int,
    arranged: Path,
) -> dict[str, Any]:
    tables, is_packed, n_written = documents.read(arranged), rows["length"] is not None, 0
    side = TableColumns(_side_columns(next(tables), is_packed))
    with writing_chunk(folder, number, shared, side, shared["has_labels"]) as writer:
        writer.facts["trained_tokens"] = 0
        for table in tables:
            start, lengths = numbers(table, "start"), numbers(table, "length")
            start = start - start[0]
            at, sizes, targets = _runs(table, start, rows["length"], shards.shared["n_closing"])
            edges = np.append(start[numbers(table, "opens_row") > 0], start[-1] + lengths[-1])
            if rows["pad"] is not None:
                edges[-1] = edges[-2] + rows["length"]
            beside = _side_columns(table, is_packed)
            for first, last, begin, end in _pages(edges):
                begins, ends = np.clip(targets, begin, end), np.clip(targets + sizes, begin, end)
                runs = at + begins - targets, ends - begins, begins - begin
                ids, mask = shards.ids.gather(*runs, end - begin, rows["pad"] or 0), None
                if shards.mask is not None:
                    mask = shards.mask.gather(*runs, end - begin)
                    if is_packed:  # A segment's first token would be predicted from another's.
                        mask[start[(begin <= start) & (start < end)] - begin] = 0
                    append_mask(writer, mask)
                    writer.facts["trained_tokens"] += int(np.count_nonzero(mask))
                resumes, continues = bool(begin > edges[first]), bool(end < edges[last])
                tokens = Ragged(ids, np.clip(edges[first : last + 1], begin, end) - begin)
                writer.tokens.add(tokens, beside[first + resumes : last], resumes, continues, mask)
            placed = table.select([*documents.SCHEMA.names, "opens_row"])
            documents.append(writer.documents, with_numbers(placed, start=n_written + start))
            n_written += edges[-1]
    return writer.facts


def _runs(
    table: Table, start: Int64s, row_length: int | None, n_closing: int
) -> tuple[Int64s, Int64s, Int64s]:
    """The runs of tokens to copy: their places in the shards, their lengths and their targets.

    A truncated document takes two runs, its start and its `n_closing` last tokens.
    """
    at, lengths, truncated = (numbers(table, name) for name in ("at", "length", "truncated"))
    if not (row_length and n_closing and truncated.any()):
        return at, lengths, start
    heads = np.clip(row_length - n_closing - numbers(table, "offset"), 0, lengths)
    return (
        np.append(at, at + heads + truncated),
        np.append(heads, lengths - heads),
        np.append(start, start + heads),
    )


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


def _side_columns(table: Table, is_packed: bool) -> Table:
    """The columns that go beside `input_ids`. A packed row has a list with an item per segment."""
    kept = [name for name in table.column_names if name.startswith(KEPT)]
    columns = {name.removeprefix(KEPT): _whole(table[name]) for name in ("source", "record", *kept)}
    if is_packed:
        columns["seq_lengths"] = parquet.numbers(numbers(table, "length").astype(np.int32))
        firsts = np.flatnonzero(numbers(table, "opens_row"))
        offsets = parquet.numbers(np.append(firsts, len(table)))
        columns = {name: pa.LargeListArray.from_arrays(offsets, c) for name, c in columns.items()}
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _whole(column: pa.ChunkedArray) -> pa.Array:
    # With no chunks, `combine_chunks` would import pandas in each worker, if it is installed.
    return column.combine_chunks() if column.num_chunks else pa.nulls(0, column.type)
