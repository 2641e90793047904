"""counts.parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from bpestage.errors import InputError
from bpestage.formats import parquet
from bpestage.split.counter import Counts

_MAX_COUNT = 1 << 53  # Leaves room to add counts up in 64 bits.


def counts_in(table: parquet.Table) -> Counts:
    counts = Counts(table.binaries("piece"), table.numbers("count", np.int64))
    if counts.counts.max(initial=0) > _MAX_COUNT:
        raise InputError(f"{table.path}: a count is above the limit of {_MAX_COUNT:,}")
    return counts.where((counts.pieces.lengths > 0) & (counts.counts > 0))


def write_counts(path: Path, counts: Counts, pattern: str, *, in_order: bool) -> None:
    """`in_order` puts the commonest first, which also makes the file the same on any threads."""
    columns = {"piece": parquet.binaries(counts.pieces), "count": parquet.numbers(counts.counts)}
    if in_order:
        import pyarrow.compute as pc

        keys = [("count", "descending"), ("piece", "ascending")]
        order = pc.sort_indices(pa.Table.from_arrays(list(columns.values()), list(columns)), keys)
        columns = {name: column.take(order) for name, column in columns.items()}
    parquet.write(path, "counts", columns, pattern=pattern)


def read_counts(path: Path) -> Counts:
    return counts_in(parquet.Table.read(path, "counts"))
