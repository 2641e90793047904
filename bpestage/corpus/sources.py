"""Which files a corpus holds, and how each is to be read."""

from collections.abc import Iterable
from typing import NamedTuple

from bpestage.digests import digest_value

TEXT, JSON_LINES, PARQUET = "text", "jsonl", "parquet"
DEFAULT_TEXT_FIELD = "text"

_CODECS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd"}
_ENDINGS = {*_CODECS, "jsonl", "ndjson", "json", "parquet"}


class Format(NamedTuple):
    kind: str
    codec: str  # "" for none.


PLAIN_TEXT = Format(TEXT, "")


def format_of(path: str, text_field: str | None) -> Format:
    """By the name's ending. A .json among code is text, unless the user asks for a field."""
    stem, _, ending = path.lower().rpartition(".")
    if ending not in _ENDINGS:
        return PLAIN_TEXT
    codec = _CODECS.get(ending, "") if stem else ""
    if codec:
        stem, _, ending = stem.rpartition(".")
    if stem and (ending in ("jsonl", "ndjson") or (ending == "json" and (codec or text_field))):
        return Format(JSON_LINES, codec)
    return Format(PARQUET if stem and ending == "parquet" and not codec else TEXT, codec)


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
