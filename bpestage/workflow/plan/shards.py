"""A shard: the source files that one job reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

from bpestage.core.digests import digest_bytes, digest_value
from bpestage.core.lazy import cached_property
from bpestage.core.strings import utf8
from bpestage.corpus.listing import Listing
from bpestage.corpus.options import Reading
from bpestage.corpus.sources import ARCHIVES, Format, Sources


@dataclass(frozen=True)
class Shard:
    sources: Sources
    reading: Reading

    @cached_property
    def _runs(self) -> list[tuple[Format, int, int]]:
        """The runs of consecutive sources with the same format, each as (format, start, stop)."""
        formats = groupby(self.sources.formats(self.reading))
        runs = [(form, len(list(run))) for form, run in formats]
        stops = accumulate(length for _, length in runs)
        return [(form, stop - n, stop) for (form, n), stop in zip(runs, stops, strict=True)]

    @cached_property
    def contents(self) -> dict[str, Any]:
        """The job settings that identify this shard's content and how it is read.

        File names and the `include` and `exclude` filters count only for archives.
        """
        paths = self.sources.paths if self.reading.include or self.reading.exclude else []
        filtered = [p for form, a, b in self._runs if form.kind in ARCHIVES for p in paths[a:b]]
        reading = self.reading.to_json() | ({} if filtered else {"include": (), "exclude": ()})
        if self.has_archives:
            reading["held_out"] = self.reading.held_out
        return {
            "contents": digest_value([self._runs, "".join(self.sources.digests), filtered]),
            "reading": reading,
        }

    @property
    def has_archives(self) -> bool:
        return any(form.kind in ARCHIVES for form, _, _ in self._runs)

    @property
    def may_skip(self) -> bool:
        """Whether reading this shard may skip records, or files within archives."""
        return self.reading.skips or self.has_archives

    @cached_property
    def names(self) -> str:
        return digest_bytes(utf8(self.sources.columns[0]))

    @cached_property
    def text_bytes(self) -> int:
        return sum(self.sources.text_sizes(self.reading))


def shards_of(listing: Listing, reading: Reading, shard_bytes: int) -> list[Shard]:
    return [Shard(sources, reading) for sources in listing.shards(shard_bytes)]


def identities(parts: Mapping[str, list[Shard]]) -> frozenset[str]:
    """The `identity` of each file of a holdout's parts."""
    shards = [shard for each in parts.values() for shard in each]
    return frozenset(source.identity for shard in shards for source in shard.sources)
