"""A corpus as shards, each of which is one job's share of the files."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import xxhash

from bpestage.corpus.objects import as_listed, is_remote
from bpestage.corpus.paths import File
from bpestage.corpus.sources import ARCHIVES, PARQUET, ZIP, Format, Reading, Source, format_of
from bpestage.digests import digest_bytes, digest_file, digest_value
from bpestage.errors import InputError
from bpestage.inputs.text import STANDARD_INPUT, utf8
from bpestage.store.memo import Memo

DEFAULT_SHARD_BYTES = 1 << 28

_SMALLEST_WEIGHT_BITS = 15  # Opening a file costs about as much as reading this much of it.
_COMPRESSION = 4


@dataclass(frozen=True)
class Shard:
    sources: list[Source]
    reading: Reading

    @cached_property
    def _by_format(self) -> list[tuple[Format, list[Source]]]:
        """Runs of sources of one format."""
        runs = groupby(self.sources, lambda source: format_of(source.path, self.reading))
        return [(form, list(sources)) for form, sources in runs]

    @cached_property
    def contents(self) -> dict[str, Any]:
        """The settings that say what is read. Names and filters matter only within archives."""
        runs = [[form, "".join([each.digest for each in run])] for form, run in self._by_format]
        archives = [s.path for form, run in self._by_format if form.kind in ARCHIVES for s in run]
        is_filtered = archives and (self.reading.include or self.reading.exclude)
        return {
            "contents": digest_value([runs, archives if is_filtered else []]),
            "reading": vars(self.reading) | ({} if is_filtered else {"include": (), "exclude": ()}),
        }

    @cached_property
    def names(self) -> str:
        return digest_bytes(
            "\0".join([source.path for source in self.sources]).encode(errors="surrogatepass")
        )

    @cached_property
    def text_bytes(self) -> int:
        """A guess, for resources."""
        return sum(
            sum(s.size for s in run)
            * (_COMPRESSION if form.codec or form.kind in (PARQUET, ZIP) else 1)
            for form, run in self._by_format
        )


def sources_of(files: list[File], memo: Memo) -> list[Source]:
    return [_source_of(file, memo) for file in files]


def _source_of(file: File, memo: Memo) -> Source:
    if (path := file.path) == STANDARD_INPUT:
        raise InputError("the workflow cannot read standard input, which has no digest to plan by")
    return as_listed(path) if is_remote(path) else Source(path, *memo.recall(path, digest_file))


def shards_of(files: list[File], reading: Reading, shard_bytes: int, memo: Memo) -> list[Shard]:
    """Whether a shard ends after a file depends on that file alone, so no edit moves other shards.

    It is drawn from the file's name, with a chance that follows the magnitude of its size.
    `files` is emptied on the way, so that a million are not held twice.
    """
    groups: list[list[Source]] = [[]]
    files.reverse()
    while files:
        source = _source_of(file := files.pop(), memo)
        weight = _weight(source.size)
        if weight >= shard_bytes:
            groups += [[source], []]
            continue
        groups[-1].append(source)
        if xxhash.xxh3_64_intdigest(utf8(file.name)) % shard_bytes < weight:
            groups.append([])
    return [Shard(group, reading) for group in groups if group]


def _weight(size: int) -> int:
    """Within a factor of two of the size, and the same for all sizes from 4^n to 4^(n + 1)."""
    odd_exponent = (size.bit_length() - 1) | 1
    return 1 << max(odd_exponent, _SMALLEST_WEIGHT_BITS)
