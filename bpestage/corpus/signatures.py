"""What a file's first bytes say that it is, and whether its name agrees."""

import json
import re
from contextlib import suppress

from bpestage.core.errors import InputError
from bpestage.core.strings import encoding_of
from bpestage.corpus.sources import (
    ARROW,
    CSV,
    JSON_LINES,
    PARQUET,
    TAR,
    TEXT,
    TSV,
    ZIP,
    Reading,
    format_of,
)
from bpestage.corpus.strays import BINARY, SECRET

START_BYTES = 1 << 13  # So much of a file decides what it is.
RECORDS = "records"

_LFS = "Git LFS"
_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "lzma": rb"\x5d\0\0..(?:\xff{8}|.{6}\0\0)",
    "lz4": rb"\x04\x22\x4d\x18",
    PARQUET: rb"PAR1\x15",
    ARROW: rb"ARROW1\0\0|\xff{4}..\0\0\x10\0\0\0",
    ZIP: rb"PK(?:\x03\x04|\x05\x06)",
    TAR: rb".{257}ustar(?:\x0000|  \0)",
    "UTF-32": rb"\xff\xfe\0\0|\0\0\xfe\xff",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    _LFS: rb"version https://git-lfs\.github\.com/spec/v1\r?\n",
}
_NAMES = list(_SIGNATURES)
_ANY = re.compile(b"|".join(b"(%s)" % each for each in _SIGNATURES.values()), re.DOTALL)
_ENDINGS = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "xz": ".xz", "lz4": ".lz4"}
_ENDINGS |= {kind: f".{kind.lower()}" for kind in (PARQUET, ARROW, ZIP, TAR, "lzma")}
_LONGEST_CODEC_SIGNATURE = 10
_PROMISES_TEXT = re.compile(r"(?:^|/)[^/.]*$|\.(?:txt|md|json|csv|tsv)(?:\.[^/]*)?$", re.IGNORECASE)
_RECORDS_IN_NAME = re.compile(r"\.(?:jsonl|ndjson)(?![a-z])[^/]*$", re.IGNORECASE)
_MEDIA = re.compile(rb"%PDF-\d|\x89PNG|\xff\xd8\xff|GIF8[79]a|\x7fELF")
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])  # Random bytes have one in ten.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s*\n|\\n[\w+/]{16})|^PuTTY-User-Key-File"
)
_TEXT_COLUMN = re.compile(r'(?:^|[,;\t]) *"?text"? *(?:[,;\t]|\r?$)', re.IGNORECASE | re.MULTILINE)
MAX_LINES_ABOVE_HEADER = 10


def content_of(start: bytes) -> str:
    """A codec, a kind of file, or TEXT for all that has no signature."""
    found = _ANY.match(start)
    return _NAMES[found.lastindex - 1] if found and found.lastindex else TEXT


def nature_of(path: str, start: bytes) -> str:
    """For a file whose name gives no format: BINARY, SECRET, RECORDS or TEXT.

    `start` is the file's first bytes, after any decompression.
    """
    found = content_of(start)
    if found != TEXT:  # Data that we cannot read is left to `check_content`, which says why.
        is_data = found in ("7z", "RAR", "UTF-32", _LFS) or _PROMISES_TEXT.search(path)
        return TEXT if is_data else BINARY
    text = start.decode(encoding_of(start), "replace")
    data = start if len(text) == len(start) else text.encode()
    if _MEDIA.match(start) or 32 * (len(data) - len(data.translate(None, _CONTROLS))) > len(text):
        return BINARY
    if ("PRIVATE KEY" in text or "PuTTY" in text) and _PRIVATE_KEY.search(text):
        return SECRET
    kind = format_of(path, Reading(), has_records=True).kind
    if kind in (CSV, TSV):
        head = "\n".join(text.split("\n")[: MAX_LINES_ABOVE_HEADER + 1])
        return RECORDS if _TEXT_COLUMN.search(head) else TEXT
    return RECORDS if kind == JSON_LINES and starts_with_record(start, "text") else TEXT


def starts_with_record(start: bytes, field: str) -> bool:
    """Whether these bytes begin with a JSON object that has the field, or with an array of such."""
    text = start.decode(encoding_of(start), "replace").lstrip().removeprefix("[").lstrip()
    keys = {field, field.partition(".")[0]}
    if not text.startswith("{"):
        return False
    with suppress(ValueError, RecursionError):
        return not keys.isdisjoint(json.JSONDecoder().raw_decode(text)[0])
    return any(re.search(rf'"{re.escape(key)}"\s*:', text) for key in keys)  # It goes on.


def check_content(name: str, start: bytes, expected: str, reading: Reading) -> None:
    """Refuse a file whose content is not of the codec or the kind that its name gives."""
    found = content_of(start)
    if found == _LFS:
        raise InputError(f"{name}: it is a Git LFS pointer, not the data; run `git lfs pull`")
    if found == "UTF-32":
        raise InputError(f"{name}: it is in UTF-32; save it as UTF-8")
    may_be_misnamed = found == TEXT == expected and (
        reading.record_key or _RECORDS_IN_NAME.search(name)
    )
    if may_be_misnamed and starts_with_record(start, reading.fields[0]):
        raise InputError(
            f"{name}: its name says plain text, but it holds JSON records with the field"
            f" {reading.fields[0]!r}; end its name in .jsonl, or `exclude` it"
        )
    if (expected, found) == (TEXT, ZIP) and not _PROMISES_TEXT.search(name):
        return  # A package such as a .jar, which the user has asked for.
    # The readers of these tell a cut file from a foreign one better than a signature can.
    is_left_to_reader = expected in (JSON_LINES, CSV, TSV, PARQUET, ARROW, TAR, "lzma", "brotli")
    if found == expected or (
        found == TEXT and (is_left_to_reader or len(start) < _LONGEST_CODEC_SIGNATURE)
    ):
        return
    cure = "unpack it" if found != TEXT else "rename it"
    if found in _ENDINGS:
        cure = f"end its name in {_ENDINGS[found]}"
    raise InputError(
        f"{name}: its name says {expected}, but its content is"
        f" {'not' if found == TEXT else found}; {cure}, or `exclude` it"
    )
