"""Reads and writes counts.parquet."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from bpestage.core.formats import parquet
from bpestage.corpus.columnar import counted_pretokens
from bpestage.text.counts.counter import Counts


def write_counts(
    path: Path, counts: Counts, pattern: str, *, in_order: bool, skipped: Mapping[str, int] = {}
) -> None:
    """Write the counts.

    `in_order` sorts them with the commonest first, which also makes the file independent of the
    number of threads.
    """
    columns = {"piece": parquet.binaries(counts.pretokens), "count": parquet.numbers(counts.counts)}
    if in_order:
        import pyarrow.compute as pc

        keys = [("count", "descending"), ("piece", "ascending")]
        order = pc.sort_indices(pa.Table.from_arrays(list(columns.values()), list(columns)), keys)
        columns = {name: column.take(order) for name, column in columns.items()}
    skipped = dict(sorted((+Counter(skipped)).items()))
    parquet.write(
        path, "counts", columns, pattern=pattern, **({"skipped": skipped} if skipped else {})
    )


def read_skipped(path: Path) -> Counter[str]:
    """Read what counting skipped: `records` without text, and stray files in archives by reason."""
    with parquet.reading(path) as file:
        return Counter(parquet.details_of(file, path).get("skipped", {}))


def read_counts(path: Path) -> Counts:
    return Counts(*counted_pretokens(parquet.Table.read(path, "counts")))
