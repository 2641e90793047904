"""Reads a finished dataset's rows in any order, from whichever formats its folder has."""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.core.arrays import Array, Int64s, offsets_of
from bpestage.core.errors import InputError, excerpt
from bpestage.core.formats import manifest, parquet
from bpestage.core.lazy import cached_property
from bpestage.datasets import llmc, megatron
from bpestage.datasets.arrangement import MASK, TRAIN, flat_name
from bpestage.datasets.paged import PagedArray
from bpestage.datasets.parquet_writer.list_column import find_pages
from bpestage.datasets.parquet_writer.writer import IGNORED

_INDEX_COLUMNS = ("row", "start", "length")
_REMEMBERED_GROUPS = 64  # A row group of the index takes 1.5 MiB.


class Dataset:
    """The rows of a train set or a validation set. Get one from `open_dataset`."""

    def __init__(self, folder: Path, split: str) -> None:
        self._folder, self._split = folder.absolute(), split
        if not (folder / manifest.NAME).is_file():
            raise InputError(
                f"{folder}: not a dataset's folder with a {manifest.NAME}, or it is being rebuilt"
            )
        # The workflow's results are links, which a later run points elsewhere. Their targets stay.
        self._manifest = (folder / manifest.NAME).resolve()
        self._stamp = self._manifest_stamp()
        with self._unchanged():
            self._described = manifest.read_manifest(folder)
            self._paths = {name: (folder / name).resolve() for name in self._described["files"]}
            if (folder / manifest.NAME).resolve() != self._manifest:
                raise self._rebuilt()
        if self._described.get("kind") != "dataset":
            raise InputError(f"{folder}: its manifest is not a dataset's")
        if split not in (splits := list(self._described.get("splits", [TRAIN]))):
            raise InputError(f"{folder}: it has no split {excerpt(split)}, only {splits}")
        for name, path in self._paths.items():
            if path.is_symlink() or not path.exists():  # A link appeared after `resolve`.
                raise InputError(f"{folder / name}: it is missing, or is being rebuilt")

    def __len__(self) -> int:
        if "splits" in self._described:
            return self._described["splits"][self._split]["rows"]
        return self._described["documents"]

    def __getitem__(self, index: int) -> dict[str, Array]:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"row {index} is outside the dataset's {len(self):,} rows")
        return self.row(int(index) % len(self))

    def __iter__(self) -> Iterator[dict[str, Array]]:
        return map(self.row, range(len(self)))

    def row(self, number: int, limit: int | None = None) -> dict[str, Array]:
        """Read a row, or its first `limit` tokens."""
        with self._unchanged():
            return self._row(number, limit)

    @property
    def has_chats(self) -> bool:
        return "train_on" in self._described

    def origins(self, number: int) -> list[tuple[str, int | None]]:
        """The source and the record of each of a row's segments. Format 1 does not record them."""
        with self._unchanged():
            return self._index.origins(number) if isinstance(self._index, _Index) else []

    def _row(self, number: int, limit: int | None) -> dict[str, Array]:
        start, lengths = self._index.segments(number)
        pack, n_used = self._described.get("pack"), int(lengths.sum())
        length = pack["length"] if pack and pack["pad"] else n_used
        stop = start + min(length, limit or length)
        ids = self._ids.read(start, stop).astype(np.int64)
        labels = ids.copy()
        labels[n_used:] = IGNORED
        if self._mask is not None:
            labels[self._mask.read(start, stop) == (IGNORED if self._tables else 0)] = IGNORED
        edges, positions = offsets_of(lengths), np.arange(len(ids))
        positions -= edges[np.searchsorted(edges, positions, "right") - 1]
        if pack:  # A segment's first token would be predicted from another document.
            labels[positions == 0] = IGNORED
        return {"input_ids": ids, "labels": labels, "position_ids": positions}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not hasattr(Dataset, key)}

    def __repr__(self) -> str:
        return f"<bpestage dataset: {len(self):,} {self._split} rows in {self._folder}>"

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Discard what the block has read, and any error of it, if the folder was rebuilt.

        A rebuild replaces the manifest before it brings any new file, so checking after is enough.
        """
        try:
            yield
        except FileNotFoundError:
            raise self._rebuilt() from None
        finally:
            if self._manifest_stamp() != self._stamp:
                raise self._rebuilt() from None

    def _rebuilt(self) -> InputError:
        return InputError(
            f"{self._folder}: it was rebuilt after it was opened, or removed; open it again"
        )

    def _manifest_stamp(self) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            status = self._manifest.stat()
            return status.st_size, status.st_mtime_ns
        return None

    def _named(self, *names: str) -> list[Path]:
        """Those of the split's flat files with these names that the dataset has."""
        own = (flat_name(self._split, name) for name in names)
        return [self._paths[name] for name in own if name in self._paths]

    def _within(self, subfolder: str) -> list[Path]:
        prefix = f"{subfolder}/{self._split}-"
        return [path for name, path in sorted(self._paths.items()) if name.startswith(prefix)]

    @cached_property
    def _tables(self) -> list[Path]:
        """The Parquet files, unless there are flat files to read instead."""
        return [] if self._named("tokens.bin") else self._within("data")

    @cached_property
    def _ids(self) -> PagedArray:
        dtype = np.dtype(self._described["dtype"])
        if self._tables:
            return _column(self._tables, "input_ids", dtype)
        if flat := self._named("tokens.bin", "megatron.bin"):
            return PagedArray.of_flat_files(flat[:1], dtype)
        return PagedArray.of_flat_files(self._within("llmc"), dtype, llmc.HEADER_BYTES)

    @cached_property
    def _mask(self) -> PagedArray | None:
        if self._described.get("train_on", "all") == "all":
            return None
        if self._tables:
            return _column(self._tables, "labels", np.dtype(np.int32))
        return PagedArray.of_flat_files(self._named(MASK), np.dtype(np.uint8))

    @cached_property
    def _index(self) -> "_Index | _WholeDocuments":
        if found := self._named("documents.parquet"):
            return _Index(found[0])
        # Format 1 has no index, and each of its rows is a document.
        if found := self._named("megatron.idx"):
            return _WholeDocuments(megatron.read_lengths(found[0]))
        if found := self._within("data"):
            return _WholeDocuments(np.concatenate([[], *_row_lengths(found)]))
        raise InputError(f"{self._folder}: it does not record where its rows end; build it again")


class _Index:
    """Looks rows up in documents.parquet, of which only a few row groups are in memory."""

    def __init__(self, path: Path) -> None:
        self._path, self._group = path, lru_cache(_REMEMBERED_GROUPS)(self._read)
        with parquet.reading(path) as file:
            self._metadata, column = file.metadata, file.schema.names.index("row")
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            ranges = [group.column(column).statistics for group in groups]
        self._lowest, self._highest = [each.min for each in ranges], [each.max for each in ranges]

    def segments(self, row: int) -> tuple[int, Int64s]:
        """The position of the row's first token, and the lengths of its segments."""
        found = [
            group[:, slice(*np.searchsorted(group[0], [row, row + 1]))]
            for group in map(self._group, self._groups_of(row))
        ]
        _, starts, lengths = np.concatenate(found, axis=1)
        return int(starts[0]), lengths

    def origins(self, row: int) -> list[tuple[str, int | None]]:
        with parquet.reading(self._path, metadata=self._metadata) as file:
            found = file.read_row_groups(self._groups_of(row), ["source", "record", "row"])
        return [
            (each["source"], each["record"]) for each in found.to_pylist() if each["row"] == row
        ]

    def _groups_of(self, row: int) -> range:
        return range(bisect_left(self._highest, row), bisect_right(self._lowest, row))

    def _read(self, number: int) -> Int64s:
        with parquet.reading(self._path, metadata=self._metadata) as file:
            rows = file.read_row_group(number, _INDEX_COLUMNS, use_threads=False)
        table = parquet.Table(self._path, rows, {})
        return np.stack([table.numbers(name, np.int64) for name in _INDEX_COLUMNS])


class _WholeDocuments:
    def __init__(self, lengths: Array) -> None:
        self._starts = offsets_of(lengths)

    def segments(self, row: int) -> tuple[int, Int64s]:
        return int(self._starts[row]), np.diff(self._starts[row : row + 2])


def _row_lengths(paths: list[Path]) -> Iterator[Int64s]:
    for path in paths:
        with parquet.reading(path) as file:
            for rows in file.iter_batches(256, columns=["input_ids"]):
                yield parquet.Table(path, rows, {}).lists("input_ids", np.uint32).lengths


def _column(paths: list[Path], name: str, dtype: np.dtype) -> PagedArray:
    return PagedArray(paths, [_pages(path, name) for path in paths], dtype)


def _pages(path: Path, name: str) -> Int64s:
    """Where the values of a list column lie in a Parquet file of ours."""
    with open(path, "rb") as raw, parquet.reading(path, raw) as file:
        if file.metadata.created_by != "bpestage":
            raise InputError(f"{path}: another program has rewritten it; build the dataset again")
        paths = [file.schema.column(i).path for i in range(file.metadata.num_columns)]
        column, pages = paths.index(f"{name}.list.element"), list[tuple[int, int]]()
        for group in map(file.metadata.row_group, range(file.num_row_groups)):
            chunk = group.column(column)
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            try:
                pages += find_pages(raw.fileno(), start, chunk.total_compressed_size)
            except (LookupError, StopIteration, RuntimeError, TypeError, ValueError):
                raise InputError(
                    f"{path}: not a readable Parquet file: a page is damaged"
                ) from None
    return np.array(pages, np.int64).reshape(-1, 2)
