"""Lays documents out in rows. A segment is a document, or a stretch of one, within a row.

Each table that comes out has the columns `start` and `opens_row`, and holds only whole rows.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Array, Int64s, offsets_of
from bpestage.core.jit import kernel
from bpestage.core.jit.intrinsics import trailing_zeros
from bpestage.datasets import documents
from bpestage.datasets.arrangement import Packing
from bpestage.datasets.documents import Table, numbers, take, with_numbers


def laid_out(tables: Iterable[Table], pack: Packing | None) -> Iterator[Table]:
    joined = _end_to_end(documents.regrouped(tables))
    if pack is None:
        return (with_numbers(each, opens_row=np.ones(len(each), np.int64)) for each in joined)
    rows = (
        with_numbers(each, opens_row=(numbers(each, "start") % pack.length == 0).astype(np.int64))
        for each in (_concat if pack.method == "concat" else _best_fit)(joined, pack.length)
    )
    return rows if pack.fills_rows else _end_to_end(rows)


def _end_to_end(tables: Iterable[Table]) -> Iterator[Table]:
    position = 0
    for table in tables:
        offsets = position + offsets_of(numbers(table, "length"))
        yield with_numbers(table, start=offsets[:-1])
        position = offsets[-1]


def _segments(table: Table, leads: Array, length: int) -> Iterator[Table]:
    """Cut the documents into segments at row ends. `leads` is each one's start in its first row."""
    lengths, start, at = (numbers(table, name) for name in ("length", "start", "at"))
    firsts = offsets_of(np.where(lengths, -(-(leads + lengths) // length), 0))
    for first in range(0, firsts[-1], documents.GROUP_ROWS):  # One document may give millions.
        segment = np.arange(first, min(first + documents.GROUP_ROWS, firsts[-1]))
        owner = np.searchsorted(firsts, segment, "right") - 1
        row_start = (segment - firsts[owner]) * length - leads[owner]
        offset = np.maximum(row_start, 0)
        yield with_numbers(
            take(table, owner),
            offset=offset,
            length=np.minimum(row_start + length, lengths[owner]) - offset,
            start=start[owner] + offset,
            at=at[owner] + offset,
        )


def _concat(tables: Iterable[Table], length: int) -> Iterator[Table]:
    unfinished: list[Table] = []  # The last row's segments. At the end they are dropped.
    for table in tables:
        for new in _segments(table, numbers(table, "start") % length, length):
            segments = pa.concat_tables([*unfinished, new])
            start = numbers(segments, "start")
            end = start[-1] + numbers(new, "length")[-1]
            n_finished = np.searchsorted(start, end - end % length)
            unfinished = [segments.slice(n_finished)]
            yield segments.slice(0, n_finished)


def _best_fit(tables: Iterable[Table], length: int) -> Iterator[Table]:
    """Pack by best fit, a window of segments at a time.

    Each window's emptiest row is held back, and packed again with the next window.
    """
    cut = (each for t in tables for each in _segments(t, np.zeros(len(t), np.int64), length))
    emptiest: list[Table] = []
    n_rows = 0
    for window in documents.regrouped(cut, by_rows_alone=True):
        segments = pa.concat_tables([*emptiest, window])
        rows = rows_by_best_fit(numbers(segments, "length"), length)
        held = np.argmin(np.bincount(rows, numbers(segments, "length")))
        emptiest = [take(segments, np.flatnonzero(rows == held))]
        order = np.argsort(rows, kind="stable")
        order = order[rows[order] != held]
        yield _in_rows(take(segments, order), n_rows + (rows - (rows > held))[order], length)
        n_rows += rows.max()
    for segments in emptiest:
        yield _in_rows(segments, np.full(len(segments), n_rows), length)


def _in_rows(segments: Table, rows: Array, length: int) -> Table:
    offsets = offsets_of(numbers(segments, "length"))[:-1]
    within = offsets - offsets[np.searchsorted(rows, rows)]
    return with_numbers(segments, start=rows * length + within)


def rows_by_best_fit(lengths: Int64s, row_length: int) -> Int64s:
    """Return each segment's row. Rows are numbered in the order of their longest segments."""
    longest_first = np.argsort(-lengths, kind="stable")
    openers, below = np.empty_like(lengths), np.empty_like(lengths)
    tops, has_room = np.full(row_length + 1, -1), np.zeros(row_length // 64 + 1, np.int64)
    _fit(lengths, longest_first, row_length, tops, below, has_room, openers)
    return (np.cumsum(openers == np.arange(len(lengths))) - 1)[openers]


@kernel
def _fit(
    lengths: Int64s,
    order: Int64s,
    row_length: int,
    tops: Int64s,
    below: Int64s,
    has_room: Int64s,
    openers: Int64s,
) -> None:
    """Put each segment into the fullest row that has room. A row is named by its first segment.

    Rows with equal room form a stack, which starts at `tops[room]` and is linked by `below`.
    `has_room` has a bit for each stack that is not empty.
    """
    for turn in range(len(order)):
        segment = order[turn]
        length = lengths[segment]
        word = length >> 6
        bits = has_room[word] & (-1 << (length & 63))
        while bits == 0 and word + 1 < len(has_room):
            word += 1
            bits = has_room[word]
        row, room = segment, row_length
        if bits:
            room = 64 * word + trailing_zeros(bits)
            row = tops[room]
            tops[room] = below[row]
            if tops[room] < 0:
                has_room[word] ^= 1 << (room & 63)
        openers[segment] = row
        room -= length
        below[row] = tops[room]
        tops[room] = row
        has_room[room >> 6] |= 1 << (room & 63)
