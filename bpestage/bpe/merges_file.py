"""Reads and writes merges.parquet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Array
from bpestage.core.errors import InputError
from bpestage.core.formats import parquet


def write_merges(
    path: Path, merges: Merges, lengths: Sequence[int], texts: Sequence[str], **details: str
) -> None:
    columns: dict[str, Array] = {
        "rank": np.arange(len(merges), dtype=np.int32),
        "left": merges.left,
        "right": merges.right,
        "token": merges.token,
        "count": merges.count,
        "length": np.array(lengths, np.int64),
    }
    arrays = {name: parquet.numbers(values) for name, values in columns.items()}
    parquet.write(path, "merges", {**arrays, "text": parquet.strings(texts)}, **details)


def read_merges(path: Path) -> Merges:
    table = parquet.Table.read(path, "merges")
    left, right, token = (table.numbers(name, np.int32) for name in ("left", "right", "token"))
    if not np.array_equal(table.numbers("rank", np.int32), np.arange(len(token))):
        raise InputError(f"{path}: the ranks must count up from 0")
    return Merges(left, right, token, table.numbers("count", np.int64))


def read_problem_merges(path: Path) -> Merges:
    merges = read_merges(path)
    if not merges.is_sequential():
        raise InputError(f"{path}: each merge must make the next ID out of earlier ones")
    return merges
