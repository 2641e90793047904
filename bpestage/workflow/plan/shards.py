"""A corpus as shards, each of which is one job's share of the files."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from typing import Any

import xxhash

from bpestage.core.code_digests import digest_code
from bpestage.core.digests import digest_bytes, digest_file, digest_value
from bpestage.core.errors import InputError
from bpestage.core.lazy import cached_property
from bpestage.core.memo import Memo
from bpestage.core.strings import STANDARD_INPUT, utf8
from bpestage.corpus.listing import Examine, Listing, nature
from bpestage.corpus.objects import as_listed, is_remote
from bpestage.corpus.sources import ARCHIVES, PARQUET, ZIP, Format, Reading, Source, Sources

DEFAULT_SHARD_BYTES = 1 << 28

_SMALLEST_WEIGHT_BITS = 15  # Opening a file costs about as much as reading this much of it.
# By a size's bits: within a factor of two of it, and the same from 4^n to 4^(n + 1).
_WEIGHTS = [1 << max((bits - 1) | 1, _SMALLEST_WEIGHT_BITS) for bits in range(64)]
_COMPRESSION = 4
_DIGEST_LENGTH = 32


@dataclass(frozen=True)
class Shard:
    sources: Sources
    reading: Reading

    @cached_property
    def _runs(self) -> list[tuple[Format, int, int]]:
        """Of sources of one format: that, the first of them, and the one after the last."""
        formats = groupby(self.sources.formats(self.reading))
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

    @property
    def may_skip(self) -> bool:
        """Whether reading it can pass over records, or over files within archives."""
        return self.reading.skips or any(form.kind in ARCHIVES for form, _, _ in self._runs)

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


def examiner(memo: Memo) -> Examine:
    """Gives each file's size, digest and nature, and reads only the files that have changed."""
    kind = digest_code(nature.__module__)

    def examine(paths: list[str]) -> Iterator[tuple[int, str, str]]:
        if STANDARD_INPUT in paths:
            raise InputError("the workflow cannot read standard input, which has no digest")
        if paths and is_remote(paths[0]):
            for path, size, digest, _ in map(as_listed, paths):
                yield size, digest, memo.derived(kind, digest, partial(nature, path))
        else:
            for _, size, facts in memo.recall_all(paths, _digest_and_nature, kind):
                yield size, facts[:_DIGEST_LENGTH], sys.intern(facts[_DIGEST_LENGTH:])

    return examine


def _digest_and_nature(path: str) -> str:
    return digest_file(path) + nature(path)


def shards_of(listing: Listing, reading: Reading, shard_bytes: int) -> list[Shard]:
    return [Shard(Sources.of(group), reading) for group in _grouped(listing, shard_bytes) if group]


def _grouped(listing: Listing, shard_bytes: int) -> Iterator[list[Source]]:
    """Whether a shard ends after a file depends on that file alone, so no edit moves other shards.

    It is drawn from the file's name, with a chance that follows the magnitude of its size.
    """
    group: list[Source] = []
    for name, source in zip(listing.names, listing.sources, strict=True):
        weight = _WEIGHTS[source.size.bit_length()]
        if weight >= shard_bytes:
            yield group
            group = []
        group.append(source)
        if xxhash.xxh3_64_intdigest(utf8(name)) % shard_bytes < weight:
            yield group
            group = []
    yield group
