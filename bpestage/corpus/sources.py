"""Which files a corpus holds, and what their names say of their formats."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bpestage.digests import digest_value
from bpestage.errors import InputError, excerpt
from bpestage.inputs.text import STANDARD_INPUT, is_text

TEXT, JSON_LINES, CSV, TSV = "text", "JSON Lines", "CSV", "TSV"
PARQUET, ARROW, TAR, ZIP = "Parquet", "Arrow", "tar", "zip"
ARCHIVES = (TAR, ZIP)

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
# Among code these are text. They hold records only if the user asks for a field.
_KINDS_WITH_A_FIELD = {"json": JSON_LINES, "csv": CSV, "tsv": TSV}
_PART = r"(?:(?:part|shard|chunk)[-_]?)?\d+(?:-of-\d+)?"
_IDLE_ENDING = re.compile(f"{_PART}|snappy|brotli")  # The last two are what Parquet does inside.
_PART_SUFFIX = re.compile(f"(?<=[a-z\\d])[-_]{_PART}$")
# Brotli has no signature, and .br is also a language and a country.
_BEFORE_BROTLI = {*_KINDS, *_KINDS_WITH_A_FIELD, "txt"}


@dataclass(frozen=True)
class Reading:
    """How a corpus's files are chosen and read."""

    text_field: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    missing_text: str = "error"  # Or "skip".
    keep: tuple[str, ...] = ()  # The fields that come along with the text.

    def __post_init__(self) -> None:
        if self.text_field is not None and not (self.text_field and is_text(self.text_field)):
            raise InputError(f"text_field: expected text, found {excerpt(self.text_field)}")

    @property
    def field(self) -> str:
        return self.text_field or "text"


class Format(NamedTuple):
    kind: str
    codec: str = ""


PLAIN_TEXT = Format(TEXT)


def format_of(path: str, reading: Reading) -> Format:
    _, *endings = path.rpartition("/")[2].lower().split(".")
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
    if codec and (ending == "json" or (reading.text_field and not ending)):
        return Format(JSON_LINES, codec)
    return Format(_KINDS_WITH_A_FIELD.get(ending, TEXT) if reading.text_field else TEXT, codec)


def check_field_applies(paths: Sequence[str], reading: Reading) -> None:
    """A field that no file has would be dropped in silence."""
    if reading.text_field and all(
        path != STANDARD_INPUT and format_of(path, reading).kind == TEXT for path in paths
    ):
        raise InputError(
            f"text_field: no source has fields, for {paths[0] if paths else 'each'} is read as"
            " plain text; records need a name such as .jsonl, .csv, .tsv or .parquet"
        )


class Source(NamedTuple):
    path: str
    size: int
    digest: str


def describe_corpus(sources: Iterable[Source]) -> dict[str, object]:
    """What a manifest says of a corpus. Names and order play no part."""
    rows = [(source.digest, source.size) for source in sources]
    digest = digest_value(sorted(digest for digest, _ in rows))
    return {
        "digest": f"xxh128:{digest}",
        "files": len(rows),
        "bytes": sum(size for _, size in rows),
    }
