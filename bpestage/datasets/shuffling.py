"""Puts tables of documents into an order that only a seed and the documents' texts decide."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from bpestage.core.arrays import Array
from bpestage.datasets import documents
from bpestage.datasets.documents import Table, numbers, take, with_numbers


def shuffled(tables: Iterable[Table], seed: int, size: int, folder: Path) -> Iterator[Table]:
    """Shuffle the rows of tables that hold about `size` bytes, via temporary files in `folder`."""
    salted = (with_numbers(each, hash=lots(each, str(seed))) for each in tables)
    apart = map(_with_duplicates_apart, sorted_by_hash(salted, size, folder))
    return sorted_by_hash(apart, size, folder)


def lots(table: Table, seed: str) -> Array:
    """A random number for each document, which only the seed and the document's text decide."""
    return _mixed(numbers(table, "hash") ^ np.uint64(xxhash.xxh3_64_intdigest(seed.encode())))


def _with_duplicates_apart(in_order: Table) -> Table:
    """Mix each duplicate's number into its hash, so that equal texts do not stay side by side.

    The rows of one chat count as one text, and stay together.
    """
    hashes = numbers(in_order, "hash")
    n_texts = np.cumsum(documents.starts_chat(hashes, numbers(in_order, "chat_row")))
    copy = n_texts - n_texts[np.searchsorted(hashes, hashes)]
    return with_numbers(in_order, hash=_mixed(hashes ^ _mixed(copy.astype(np.uint64))))


def _mixed(values: Array) -> Array:
    """The output function of SplitMix64."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)


def sorted_by_hash(tables: Iterable[Table], size: int, folder: Path) -> Iterator[Table]:
    """Sort about `size` bytes of rows stably, on disk. Yields a table for each range of hashes."""
    n_buckets = 1 + size // documents.GROUP_BYTES
    firsts = np.array([(bucket << 64) // n_buckets for bucket in range(n_buckets)], np.uint64)
    places = []  # For each table, where its buckets begin and end in the file.
    with tempfile.TemporaryFile(dir=folder) as file:
        for table in map(_sorted, documents.regrouped(tables)):
            (rows,), ends = table.to_batches(), [file.tell()]
            starts = np.searchsorted(numbers(table, "hash"), firsts).tolist()
            for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
                ends.append(
                    ends[-1] + (file.write(rows[start:stop].serialize()) if start < stop else 0)
                )
            places.append(np.array(ends))
        file.flush()
        for bucket in range(n_buckets):
            slices = [
                pa.ipc.read_record_batch(os.pread(file.fileno(), stop - start, start), table.schema)
                for start, stop in (ends[bucket : bucket + 2].tolist() for ends in places)
                if start < stop
            ]
            if slices:
                yield _sorted(pa.Table.from_batches(slices))


def _sorted(table: Table) -> Table:
    return take(table, np.argsort(numbers(table, "hash"), kind="stable")).combine_chunks()
