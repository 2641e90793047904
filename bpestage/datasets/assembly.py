"""Joins the chunks of the train and validation sets into flat files, an index and figures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Int64s
from bpestage.core.digests import DigestingFile
from bpestage.core.files import read_json
from bpestage.core.formats import manifest, parquet
from bpestage.datasets import documents, llmc, megatron
from bpestage.datasets.accounts import Account, empty_set
from bpestage.datasets.arrangement import (
    MASK,
    SKIPPED,
    VALIDATION,
    chunk_names,
    flat_links,
    flat_name,
    table_links,
)
from bpestage.datasets.arranging import ACCOUNTS
from bpestage.datasets.chunks import Chunks
from bpestage.datasets.documents import Table, numbers, with_numbers
from bpestage.datasets.figures import added_up, sum_by_kind
from bpestage.datasets.paged import PagedArray
from bpestage.datasets.parquet_writer.writer import check_fits_a_row
from bpestage.datasets.skips import write_skipped

_PORTION = 1 << 20
_INDEX = documents.SCHEMA.append(pa.field("row", pa.int64()))


def assemble(
    folder: Path,
    shards: Chunks,
    splits: Mapping[str, Chunks],
    arranged: Path | None,
    *,
    llmc_counts: Mapping[str, int],
    formats: list[str],
    row_length: int | None,
) -> dict[str, Any]:
    """Write the files that `flat_links` names. Returns the manifest's figures and digests.

    `row_length` is given if all rows have that length.
    """
    shared = shards.shared
    totals = added_up(shards.facts, shared["has_labels"])
    accounts = read_json(arranged / ACCOUNTS) if arranged else [Account.of_all(totals).to_json()]
    for name, chunks in splits.items():
        if not (totals["bytes"] and len(chunks.ids)):
            raise empty_set(name, accounts if totals["bytes"] else [])
    figures = {}
    files: dict[str, str] = {}
    flat: dict[str, str] = {}  # The flat files' digests, by the names under which they are written.
    for name, chunks in splits.items():
        split = _Subset(name, chunks, row_length, folder, flat)
        figures[name] = split.write_index(is_parquet="parquet" in formats)
        split.write_flat(formats, figures[name]["rows"], llmc_counts[name])
        if "parquet" in formats:
            digests = [each["parquet"] for each in chunks.facts]
            files |= dict(zip(table_links(name, len(digests)), digests, strict=True))
    placed = sum(each["tokens"] - each["padding"] for each in figures.values())
    chosen = sum(
        each[key]["tokens"] for each in accounts for key in ("taken", "repeated", VALIDATION)
    )
    fields = {
        "tokenizer": shared["tokenizer"],
        "dtype": shared["dtype"],
        **totals,
        "dropped_tokens": chosen - placed,
        "sources": {each.pop("name"): each for each in accounts},
        "splits": figures,
        "frame": shared["frame"],
        "skipped_files": sum_by_kind(each["skipped_files"] for each in shards.listings),
    }
    if totals["skipped"]:
        write_skipped(folder / SKIPPED, shards.skips())
        files[SKIPPED] = manifest.file_digest(folder / SKIPPED, "xxh128")
    for link, file in flat_links(llmc_counts, formats, shared["has_labels"]).items():
        files[link] = flat.get(file) or manifest.file_digest(folder / file, "xxh128")
    return {**fields, "files": files}


class _Subset:
    def __init__(
        self,
        name: str,
        chunks: Chunks,
        row_length: int | None,
        folder: Path,
        digests: dict[str, str],
    ) -> None:
        self._name, self._chunks, self._row_length = name, chunks, row_length
        self._folder, self._digests = folder, digests

    def write_index(self, is_parquet: bool) -> dict[str, Any]:
        """Write this train or validation set's documents.parquet, and return its figures."""
        n_segments = n_rows = n_cuts = n_placed = 0
        lengths_below: Counter[int] = Counter()
        path = self._folder / flat_name(self._name, "documents.parquet")
        with parquet.writing(path, "documents", _INDEX) as index:
            for table in self._documents():
                lengths = numbers(table, "length")
                rows = n_rows - 1 + np.cumsum(numbers(table, "opens_row"))
                if is_parquet:
                    check_fits_a_row(lengths.max(), table["source"][lengths.argmax()].as_py())
                index.write_table(with_numbers(table.select(documents.SCHEMA.names), row=rows))
                n_rows = int(rows[-1]) + 1
                n_segments, n_placed = n_segments + len(table), n_placed + int(lengths.sum())
                n_cuts += int(np.count_nonzero(numbers(table, "offset")))
                bits = np.frexp(np.maximum(lengths - 1, 0))[1]
                lengths_below.update(dict(enumerate(np.bincount(bits).tolist())))
        n_tokens, facts = len(self._chunks.ids), self._chunks.facts
        trained = [each["trained_tokens"] for each in facts if self._chunks.mask is not None]
        return {
            "documents": n_segments - n_cuts,
            "rows": n_rows,
            "tokens": n_tokens,
            "padding": n_tokens - n_placed,
            "cuts": n_cuts,
            **({"trained_tokens": sum(trained)} if trained else {}),
            "lengths_up_to": {1 << bits: n for bits, n in sorted(lengths_below.items()) if n},
        }

    def write_flat(self, formats: list[str], n_rows: int, n_files: int) -> None:
        ids, mask = self._chunks.ids, self._chunks.mask
        n_tokens, dtype = len(ids), ids.dtype
        if "bin" in formats and mask is not None:
            self._copy(mask, flat_name(self._name, MASK), b"", 0, n_tokens)
        if "bin" in formats or "megatron" in formats:
            self._copy(ids, flat_name(self._name, "tokens.bin"), b"", 0, n_tokens)
        if "megatron" in formats:
            path = self._folder / flat_name(self._name, "megatron.idx")
            megatron.write_index(path, self._row_lengths(), n_rows, dtype)
        if "llmc" in formats:
            unit = self._row_length or 1
            edges = [n_tokens // unit * i // n_files * unit for i in range(n_files + 1)]
            for name, (a, b) in zip(chunk_names(self._name, n_files), pairwise(edges), strict=True):
                self._copy(ids, f"{name}.bin", llmc.header(b - a, dtype), a, b)

    def _copy(self, values: PagedArray, name: str, header: bytes, start: int, stop: int) -> None:
        with open(self._folder / name, "wb") as raw:
            (file := DigestingFile(raw)).write(header)
            for at in range(start, stop, _PORTION):
                file.write(values.read(at, min(at + _PORTION, stop)).data)
        self._digests[name] = file.digest

    def _documents(self) -> Iterator[Table]:
        names = [*documents.SCHEMA.names, "opens_row"]
        return documents.regrouped(table.select(names) for table in self._chunks.documents())

    def _row_lengths(self) -> Iterator[Int64s]:
        for table in self._chunks.documents():  # Each of these tables holds whole rows.
            firsts = np.flatnonzero(numbers(table, "opens_row"))
            lengths = np.add.reduceat(numbers(table, "length"), firsts)
            yield np.full_like(lengths, self._row_length) if self._row_length else lengths
