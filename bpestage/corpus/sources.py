"""Which files a corpus holds, and what their names say of their formats."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, repeat
from typing import NamedTuple

from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError
from bpestage.core.lazy import cached_property
from bpestage.core.strings import STANDARD_INPUT
from bpestage.corpus.options import Reading

TEXT, JSON_LINES, CSV, TSV = "text", "JSON Lines", "CSV", "TSV"
PARQUET, ARROW, TAR, ZIP = "Parquet", "Arrow", "tar", "zip"
ARCHIVES = (TAR, ZIP)

_COMPRESSION = 4
_CODECS = {
    **dict.fromkeys(["gz", "gzip", "tgz"], "gzip"),
    **dict.fromkeys(["zst", "zstd", "tzst"], "zstd"),
    **dict.fromkeys(["bz2", "bzip2", "tbz2"], "bzip2"),
    **dict.fromkeys(["xz", "txz"], "xz"),
    "lz4": "lz4",
    "lzma": "lzma",
}
_KINDS = {
    **dict.fromkeys(["jsonl", "ndjson"], JSON_LINES),
    **dict.fromkeys(["parquet", "pq", "parq"], PARQUET),
    **dict.fromkeys(["arrow", "arrows", "feather"], ARROW),
    **dict.fromkeys(["tar", "tgz", "tzst", "tbz2", "txz"], TAR),
    "zip": ZIP,
}
# In a code repository these are plain text. They hold records if an option asks for a field, or if
# their content has a `text` field.
_KINDS_WITH_A_FIELD = {"json": JSON_LINES, "csv": CSV, "tsv": TSV}
_PART = r"(?:(?:part|shard|chunk)[-_]?)?\d+(?:-of-\d+)?"
# Endings that say nothing of the format. Parquet applies snappy and brotli inside the file.
_IDLE_ENDING = re.compile(f"{_PART}|snappy|brotli")
_PART_SUFFIX = re.compile(f"(?<=[a-z\\d])[-_]{_PART}$")
# Brotli has no signature, and .br is also a language and a country.
_BEFORE_BROTLI = {*_KINDS, *_KINDS_WITH_A_FIELD, "txt"}


class Format(NamedTuple):
    kind: str
    codec: str = ""


PLAIN_TEXT = Format(TEXT)


def format_of(path: str, reading: Reading, has_records: bool = False) -> Format:
    """The format that a name gives. `has_records` says that the file starts with a record."""
    endings = path.rpartition("/")[2].partition(".")[2]
    return _format_by_endings(endings, has_records or bool(reading.record_key))


@lru_cache(1024)
def _format_by_endings(dotted: str, wants_records: bool) -> Format:
    endings = dotted.lower().split(".") if dotted else []
    endings[1:] = [each for each in endings[1:] if not _IDLE_ENDING.fullmatch(each)]
    endings = [_PART_SUFFIX.sub("", each) for each in endings]
    codec = _CODECS.get(endings[-1], "") if endings else ""
    if len(endings) > 1 and endings[-1] == "br" and endings[-2] in _BEFORE_BROTLI:
        codec = "brotli"
    if codec and endings[-1] not in _KINDS:
        endings.pop()
    ending = endings[-1] if endings else ""
    if ending in _KINDS:
        return Format(_KINDS[ending], codec)
    if codec and (ending == "json" or (wants_records and not ending)):
        return Format(JSON_LINES, codec)
    return Format(_KINDS_WITH_A_FIELD.get(ending, TEXT) if wants_records else TEXT, codec)


class Source(NamedTuple):
    """One file of a corpus."""

    path: str
    size: int = 0
    digest: str = ""
    has_records: bool = False  # Set if a name like rows.csv, which may be text, holds records.
    divisions: int = 1  # The most spans that the file can be divided into.

    @property
    def identity(self) -> str:
        """A key that is equal for files of equal content."""
        return f"{self.size}:{self.digest}"

    def format(self, reading: Reading) -> Format:
        return format_of(self.path, reading, self.has_records)


def check_field_applies(paths: Sequence[str], reading: Reading) -> None:
    """Refuse an option for records if every file is plain text, where it would be ignored."""
    if reading.record_key and all(
        path != STANDARD_INPUT and format_of(path, reading).kind == TEXT for path in paths
    ):
        raise InputError(
            f"{reading.record_key}: no source has fields, for {paths[0] if paths else 'each'} is"
            " read as plain text; records need a name such as .jsonl, .csv, .tsv or .parquet"
        )


class Sources:
    """A list of sources, stored as one string per column. A million objects would be too slow."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns  # As a job's file holds them. A NUL ends each item.

    @classmethod
    def of(cls, rows: Sequence[Source]) -> "Sources":
        paths, sizes, digests, flags, divisions = zip(*rows, strict=True) if rows else [()] * 5
        marks = ("1" if flag else "" for flag in flags)
        columns = paths, map(str, sizes), digests, marks, map(str, divisions)
        return cls(["\0".join([*each, ""]) for each in columns])

    def __iter__(self) -> Iterator[Source]:
        flags, divisions = map(bool, self._column(3)), map(int, self._column(4))
        return map(Source, self.paths, self.sizes, self.digests, flags, divisions)

    @property
    def paths(self) -> list[str]:
        return self._column(0)

    @property
    def sizes(self) -> list[int]:
        return list(map(int, self._column(1)))

    @property
    def digests(self) -> list[str]:
        return self._column(2)

    @cached_property
    def total_bytes(self) -> int:
        return sum(self.sizes)

    def formats(self, reading: Reading) -> Iterator[Format]:
        return map(format_of, self.paths, repeat(reading), map(bool, self._column(3)))

    def text_sizes(self, reading: Reading) -> list[int]:
        """A guess at the size of each file's text, for resources and for dividing the work."""
        return [
            _COMPRESSION * size if codec or kind in (PARQUET, ZIP) else size
            for size, (kind, codec) in zip(self.sizes, self.formats(reading), strict=True)
        ]

    def with_digest_below(self, bound: str) -> list[Source]:
        wanted = list(map(bound.__gt__, self.digests))
        rows = compress(zip(*map(self._column, range(4)), strict=True), wanted)
        return [Source(path, int(size), digest, bool(flag)) for path, size, digest, flag in rows]

    def _column(self, number: int) -> list[str]:
        return self.columns[number].split("\0")[:-1]


def describe_corpus(parts: Sequence[Sources]) -> dict[str, object]:
    """Summarize a corpus for a manifest. File names and their order do not affect the result."""
    digests = sorted(chain.from_iterable(part.digests for part in parts))
    return {
        "digest": f"xxh128:{digest_value(digests)}",
        "files": len(digests),
        "bytes": sum(part.total_bytes for part in parts),
    }
