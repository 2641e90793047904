"""A corpus as shards, each of which is one job's share of the files."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

import xxhash

from bpestage.corpus.objects import as_listed, is_remote
from bpestage.corpus.paths import File
from bpestage.corpus.sources import ARCHIVES, PARQUET, ZIP, Format, Reading, Sources, formats_of
from bpestage.digests import digest_bytes, digest_file, digest_value
from bpestage.errors import InputError
from bpestage.inputs.text import STANDARD_INPUT, utf8
from bpestage.store.memo import Memo

DEFAULT_SHARD_BYTES = 1 << 28

_SMALLEST_WEIGHT_BITS = 15  # Opening a file costs about as much as reading this much of it.
# By a size's bits: within a factor of two of it, and the same from 4^n to 4^(n + 1).
_WEIGHTS = [1 << max((bits - 1) | 1, _SMALLEST_WEIGHT_BITS) for bits in range(64)]
_COMPRESSION = 4
_PORTION = 1 << 13


@dataclass(frozen=True)
class Shard:
    sources: Sources
    reading: Reading

    @cached_property
    def _runs(self) -> list[tuple[Format, int, int]]:
        """Of sources of one format: that, the first of them, and the one after the last."""
        formats = groupby(formats_of(self.sources.paths, self.reading))
        runs = [(form, len(list(run))) for form, run in formats]
        stops = accumulate(length for _, length in runs)
        return [(form, stop - n, stop) for (form, n), stop in zip(runs, stops, strict=True)]

    @cached_property
    def contents(self) -> dict[str, Any]:
        """The settings that say what is read. Names and filters matter only within archives."""
        paths = self.sources.paths if self.reading.include or self.reading.exclude else []
        filtered = [p for form, a, b in self._runs if form.kind in ARCHIVES for p in paths[a:b]]
        return {
            "contents": digest_value([self._runs, "".join(self.sources.digests), filtered]),
            "reading": vars(self.reading) | ({} if filtered else {"include": (), "exclude": ()}),
        }

    @cached_property
    def names(self) -> str:
        return digest_bytes(utf8(self.sources.columns[0]))

    @cached_property
    def text_bytes(self) -> int:
        """A guess, for resources."""
        sizes = self.sources.sizes
        return sum(
            sum(sizes[start:stop])
            * (_COMPRESSION if form.codec or form.kind in (PARQUET, ZIP) else 1)
            for form, start, stop in self._runs
        )


def sources_of(files: list[File], memo: Memo) -> list[tuple[str, int, str]]:
    """The path, size and digest of each."""
    paths = [file.path for file in files]
    if STANDARD_INPUT in paths:
        raise InputError("the workflow cannot read standard input, which has no digest to plan by")
    rows: list[tuple[str, int, str]] = []
    for run in (list(run) for _, run in groupby(paths, is_remote)):
        rows += map(as_listed, run) if is_remote(run[0]) else memo.recall_all(run, digest_file)
    return rows


def shards_of(files: list[File], reading: Reading, shard_bytes: int, memo: Memo) -> list[Shard]:
    """`files` is emptied on the way, so that a million are not held twice."""
    groups = _grouped(files, shard_bytes, memo)
    return [Shard(Sources.of(group), reading) for group in groups if group]


def _grouped(
    files: list[File], shard_bytes: int, memo: Memo
) -> Iterator[list[tuple[str, int, str]]]:
    """Whether a shard ends after a file depends on that file alone, so no edit moves other shards.

    It is drawn from the file's name, with a chance that follows the magnitude of its size.
    """
    group: list[tuple[str, int, str]] = []
    while portion := files[:_PORTION]:
        del files[:_PORTION]
        for file, source in zip(portion, sources_of(portion, memo), strict=True):
            weight = _WEIGHTS[source[1].bit_length()]
            if weight >= shard_bytes:
                yield group
                group = []
            group.append(source)
            if xxhash.xxh3_64_intdigest(utf8(file.name)) % shard_bytes < weight:
                yield group
                group = []
    yield group
