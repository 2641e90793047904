"""A corpus as shards, each of which is one job's share of the files."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from bpestage.corpus.paths import Paths, as_list, find_files
from bpestage.corpus.sources import PARQUET, Source, format_of
from bpestage.digests import digest_bytes, digest_file
from bpestage.store.memo import Memo

DEFAULT_SHARD_BYTES = 1 << 28

_BYTES_PER_THREAD = 1 << 24
_MAX_THREADS = 16
_SMALLEST_WEIGHT_BITS = 15  # Opening a file costs about as much as reading this much of it.
_COMPRESSION = 4


@dataclass(frozen=True)
class Shard:
    sources: list[Source]
    text_field: str | None

    @cached_property
    def contents(self) -> dict[str, Any]:
        """The settings that say what is read. Names play no part."""
        lines = [
            "".join([*format_of(path, self.text_field), digest]) for path, _, digest in self.sources
        ]
        return {"contents": digest_bytes("\n".join(lines).encode()), "text_field": self.text_field}

    @cached_property
    def names(self) -> str:
        return digest_bytes(
            "\0".join([source.path for source in self.sources]).encode(errors="surrogatepass")
        )

    @cached_property
    def text_bytes(self) -> int:
        """A guess, for resources."""
        form = format_of(self.sources[0].path, None)
        is_packed = form.codec or form.kind == PARQUET
        return sum(source.size for source in self.sources) * (_COMPRESSION if is_packed else 1)

    def job_options(self, memory_mb: int, **hints: Any) -> dict[str, Any]:
        """The arguments of `Job.of` for a job that reads the shard."""
        threads = min(1 + self.text_bytes // _BYTES_PER_THREAD, _MAX_THREADS)
        return {
            "hints": {"sources": self.sources, **hints},
            "threads": threads,
            "mem_mb": 300 + 64 * threads + min(self.text_bytes >> 20, memory_mb),
            "minutes": 10 + (self.text_bytes >> 26),  # Enough for a custom regex.
        }


def find_sources(
    memo: Memo, results: Path, paths: Paths, entry: Mapping[str, Any]
) -> tuple[list[Source], list[str]]:
    """The files with their digests, and their names below the folders that were given."""
    files = find_files(
        paths, as_list(entry.get("include")), as_list(entry.get("exclude")), outputs=results
    )
    sources = [Source(file.path, *memo.recall(file.path, digest_file)) for file in files]
    return sources, [file.name for file in files]


def find_shards(memo: Memo, results: Path, paths: Paths, entry: Mapping[str, Any]) -> list[Shard]:
    """Whether a shard ends after a file depends on that file alone, so no edit moves other shards.

    It is drawn from the file's name, with a chance that follows the magnitude of its size.
    """
    sources, names = find_sources(memo, results, paths, entry)
    target = entry.get("shard_bytes", DEFAULT_SHARD_BYTES)
    groups: list[list[Source]] = [[]]
    for source, name in zip(sources, names, strict=True):
        weight = 1 << max(source.size.bit_length() - 1 | 1, _SMALLEST_WEIGHT_BITS)
        if weight >= target:
            groups += [[source], []]
            continue
        groups[-1].append(source)
        if xxhash.xxh3_64_intdigest(name.encode(errors="surrogatepass")) % target < weight:
            groups.append([])
    return [Shard(group, entry.get("text_field")) for group in groups if group]
