"""Reads a dataset's files as their trainers do, and checks that they all say the same."""

import json
import struct

import duckdb
import numpy as np
import pyarrow.parquet as pq


def widened(vocabulary):
    """The same, with one more special token at ID 65,536."""
    return vocabulary.with_specials([f"<|{i}|>" for i in range(len(vocabulary), 65_537)])


def read_megatron(prefix):
    index = prefix.with_suffix(".idx").read_bytes()
    assert index[:9] == b"MMIDIDX\x00\x00"
    version, code, n, n_documents = struct.unpack_from("<QBQQ", index, 9)
    lengths = struct.unpack_from(f"<{n}i", index, 34)
    pointers = struct.unpack_from(f"<{n}q", index, 34 + 4 * n)
    assert (version, n_documents) == (1, n + 1)
    assert struct.unpack(f"<{n + 1}q", index[34 + 12 * n :]) == tuple(range(n + 1))
    data, dtype = prefix.with_suffix(".bin").read_bytes(), {8: "<u2", 4: "<i4"}[code]
    return [
        np.frombuffer(data, dtype, *each).tolist() for each in zip(lengths, pointers, strict=True)
    ]


def read_llmc(path):
    data = path.read_bytes()
    magic, version, count, *rest = struct.unpack_from("<256i", data)
    ids = np.frombuffer(
        data, {(20240520, 1): "<u2", (20240801, 7): "<u4"}[magic, version], -1, 1024
    )
    assert (len(ids), any(rest)) == (count, False)
    return ids.tolist()


def read_rows(folder, split):
    paths = sorted(folder.glob(f"data/{split}-*.parquet"))
    assert len({pq.read_schema(path).to_string() for path in paths}) == 1
    rows = [row for path in paths for row in pq.read_table(path).to_pylist()]
    others = [row for path in paths for row in duckdb.read_parquet(str(path)).fetchall()]
    assert others == [tuple(row.values()) for row in rows]
    return rows


def read_split(folder, split):
    """The rows and the index of a dataset that has every format."""
    prefix = "" if split == "train" else f"{split}-"
    rows, described = read_rows(folder, split), json.loads((folder / "manifest.json").read_text())
    flat = [i for row in rows for i in row["input_ids"]]
    assert np.fromfile(folder / f"{prefix}tokens.bin", described["dtype"]).tolist() == flat
    assert read_megatron(folder / f"{prefix}megatron") == [row["input_ids"] for row in rows]
    assert [i for path in sorted(folder.glob(f"llmc/{split}-*")) for i in read_llmc(path)] == flat
    index = pq.read_table(folder / f"{prefix}documents.parquet").to_pylist()
    for piece in index:
        piece["ids"] = flat[piece["start"] : piece["start"] + piece["length"]]
    assert (described["splits"][split]["rows"], described["splits"][split]["tokens"]) == (
        len(rows),
        len(flat),
    )
    return rows, index
