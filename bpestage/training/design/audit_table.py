"""Writes audit.parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bpestage.core.formats import parquet
from bpestage.training.design.audit import Row


def write_audit(path: Path, rows: Sequence[Row]) -> None:
    columns = {}
    for i, (name, kind) in enumerate(Row.__annotations__.items()):
        values: list[Any] = [row[i] for row in rows]
        if kind is bool:
            bits = pa.py_buffer(np.packbits(np.array(values, bool), bitorder="little"))
            columns[name] = pa.Array.from_buffers(pa.bool_(), len(rows), [None, bits])
        else:
            columns[name] = (
                parquet.strings(values)
                if kind is str
                else parquet.numbers(np.array(values, np.int64))
            )
    parquet.write(path, "audit", columns)
