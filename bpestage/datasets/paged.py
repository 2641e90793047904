"""A long array of numbers that lies in stretches of several files, and is read by position."""

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from bpestage.core.arrays import Array, Int64s, offsets_of
from bpestage.core.errors import InputError


class PagedArray:
    """`pages` has an array for each file, with a row of file offset and length for each stretch."""

    def __init__(self, paths: Sequence[Path], pages: Sequence[Int64s], dtype: np.dtype) -> None:
        self._paths, self.dtype = paths, dtype
        self.file_starts = offsets_of([each[:, 1].sum() for each in pages])
        self._page_files = np.repeat(np.arange(len(pages)), list(map(len, pages)))
        self._page_places, sizes = np.concatenate(pages).T
        self._page_starts = offsets_of(sizes)

    @classmethod
    def of_flat_files(cls, paths: Sequence[Path], dtype: np.dtype, header: int = 0) -> "PagedArray":
        lengths = [(path.stat().st_size - header) // dtype.itemsize for path in paths]
        return cls(paths, [np.array([[header, length]]) for length in lengths], dtype)

    def __len__(self) -> int:
        return int(self.file_starts[-1])

    def read(self, start: int, stop: int) -> Array:
        length = stop - start
        return self.gather(np.array([start]), np.array([length]), np.array([0]), length)

    def gather(
        self, starts: Int64s, lengths: Int64s, targets: Int64s, length: int, filling: int = 0
    ) -> Array:
        """Copy runs of values to their targets in a new array, which has `filling` elsewhere.

        The files are read and not memory-mapped, so a run costs the same however large they are.
        """
        out = np.full(length, filling, self.dtype)
        pages, starts, lengths, targets = self._by_page(*_joined(starts, lengths, targets))
        size, view = self.dtype.itemsize, out.data.cast("B")
        places = self._page_places[pages] + (starts - self._page_starts[pages]) * size
        files = self._page_files[pages]
        reads = np.column_stack([places, targets * size, (targets + lengths) * size])
        firsts = np.flatnonzero(np.diff(files, prepend=-1)).tolist()
        for first, stop in pairwise([*firsts, len(files)]):
            with open(path := self._paths[files[first]], "rb", buffering=0) as file:
                handle, own = file.fileno(), reads[first:stop].tolist()
                if any(os.preadv(handle, [view[a:b]], at) < b - a for at, a, b in own):
                    raise InputError(f"{path}: it was cut short")
        return out

    def _by_page(self, starts: Int64s, lengths: Int64s, targets: Int64s) -> tuple[Int64s, ...]:
        """Cut runs at page ends. Returns the new runs' pages, starts, lengths and targets."""
        edges, stops = self._page_starts, starts + lengths
        first = np.searchsorted(edges, starts, "right") - 1
        counts = np.searchsorted(edges, stops) - first
        run = np.repeat(np.arange(len(starts)), counts)
        pages = np.arange(len(run)) + (first - offsets_of(counts)[:-1])[run]
        begins, ends = (
            np.maximum(edges[pages], starts[run]),
            np.minimum(edges[pages + 1], stops[run]),
        )
        return pages, begins, ends - begins, targets[run] + begins - starts[run]


def _joined(starts: Int64s, lengths: Int64s, targets: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """Sort the runs by position, drop the empty ones, and join those that are adjacent."""
    order = np.flatnonzero(lengths)
    order = order[np.argsort(starts[order])]
    starts, lengths, targets = starts[order], lengths[order], targets[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(starts) != lengths[:-1]) | (np.diff(targets) != lengths[:-1])
    firsts = np.flatnonzero(is_new)
    return starts[firsts], np.add.reduceat(lengths, firsts), targets[firsts]
