"""Finds the documents whose text an earlier document has too, by their 128-bit hashes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bpestage.core.arrays import Array
from bpestage.datasets import documents
from bpestage.datasets.chunks import Chunks
from bpestage.datasets.documents import Table, numbers, take, with_numbers
from bpestage.datasets.shuffling import sorted_by_hash

_ROW_BYTES = 24


class Duplicates:
    """The hashes are sorted on disk, in `scratch`. Memory holds one bit for each document."""

    def __init__(self, shards: Chunks, scratch: Path) -> None:
        n_documents = sum(each["totals"]["documents"] for each in shards.facts)
        self._is_first, self._n_asked = np.zeros(n_documents // 8 + 1, np.uint8), 0
        # Thinning each table first keeps a text with very many copies from filling its bucket.
        thinned = map(_first_copies, _numbered(shards))
        for table in map(_first_copies, sorted_by_hash(thinned, _ROW_BYTES * n_documents, scratch)):
            firsts = numbers(table, "number")
            np.bitwise_or.at(self._is_first, firsts >> 3, (1 << (firsts & 7)).astype(np.uint8))

    def among_next(self, count: int) -> Array:
        """Say which of the next `count` documents of the shards are duplicates."""
        wanted = self._n_asked + np.arange(count)
        self._n_asked += count
        return (self._is_first[wanted >> 3] >> (wanted & 7)) & 1 == 0


def _numbered(shards: Chunks) -> Iterator[Table]:
    n_before = 0
    for table in documents.regrouped(each.select(["high", "low"]) for each in shards.documents()):
        hashes = table.rename_columns(["hash", "low"])
        yield with_numbers(hashes, number=n_before + np.arange(len(table)))
        n_before += len(table)


def _first_copies(table: Table) -> Table:
    """The first row of each distinct hash."""
    high, low = numbers(table, "hash"), numbers(table, "low")
    order = np.lexsort((low, high))
    is_new = (np.diff(high[order]) != 0) | (np.diff(low[order]) != 0)
    return take(table, order[np.append(True, is_new)])
