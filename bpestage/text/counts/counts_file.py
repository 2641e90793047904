"""Reads and writes counts.parquet, and drawn.parquet, which holds a shard's sample."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from bpestage.core.formats import parquet
from bpestage.corpus.columnar import counted_pretokens
from bpestage.text.counts.counter import Counts
from bpestage.text.counts.drawing import Drawn


def write_counts(
    path: Path,
    counts: Counts,
    pattern: str,
    *,
    in_order: bool,
    skipped: Mapping[str, int] = {},
    left_out: int = 0,
) -> None:
    """Write the counts.

    `in_order` sorts them with the commonest first, which also makes the file independent of the
    number of threads. `left_out` is the number of bytes that a draw did not take.
    """
    columns = {"piece": parquet.binaries(counts.pretokens), "count": parquet.numbers(counts.counts)}
    if in_order:
        import pyarrow.compute as pc

        keys = [("count", "descending"), ("piece", "ascending")]
        order = pc.sort_indices(pa.Table.from_arrays(list(columns.values()), list(columns)), keys)
        columns = {name: column.take(order) for name, column in columns.items()}
    skipped = dict(sorted((+Counter(skipped)).items()))
    details = {"pattern": pattern, "skipped": skipped, "left_out": left_out}
    parquet.write(path, "counts", columns, **{key: each for key, each in details.items() if each})


def read_skipped(path: Path) -> Counter[str]:
    """Read what counting skipped: `records` without text, and stray files in archives by reason."""
    with parquet.reading(path) as file:
        return Counter(parquet.details_of(file, path).get("skipped", {}))


def read_left_out(path: Path) -> int:
    with parquet.reading(path) as file:
        return int(parquet.details_of(file, path).get("left_out", 0))


def write_drawn(path: Path, drawn: Drawn) -> None:
    columns = {"passage": parquet.binaries(drawn.passages), "rank": parquet.numbers(drawn.ranks)}
    parquet.write(path, "drawn", columns, bytes_seen=drawn.n_bytes_seen)


def read_drawn(path: Path) -> Drawn:
    table = parquet.Table.read(path, "drawn")
    passages, ranks = table.binaries("passage"), table.numbers("rank", np.int64)
    return Drawn(passages, ranks, table.details["bytes_seen"])


def read_counts(path: Path) -> Counts:
    return Counts(*counted_pretokens(parquet.Table.read(path, "counts")))
