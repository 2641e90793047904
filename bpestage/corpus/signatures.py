"""What a file's first bytes say that it is, and whether its name agrees."""

import re

from bpestage.corpus.sources import ARROW, CSV, JSON_LINES, PARQUET, TAR, TEXT, TSV, ZIP, Reading
from bpestage.corpus.strays import is_package
from bpestage.errors import InputError

START_BYTES = 512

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
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    _LFS: rb"version https://git-lfs\.github\.com/spec/v1\r?\n",
}
_NAMES = list(_SIGNATURES)
_ANY = re.compile(b"|".join(b"(%s)" % each for each in _SIGNATURES.values()), re.DOTALL)
_ENDINGS = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "xz": ".xz", "lz4": ".lz4"}
_ENDINGS |= {kind: f".{kind.lower()}" for kind in (PARQUET, ARROW, ZIP, TAR, "lzma")}
_LONGEST_CODEC_SIGNATURE = 10


def content_of(start: bytes) -> str:
    """A codec, a kind of file, or TEXT for all that has no signature."""
    found = _ANY.match(start)
    return _NAMES[found.lastindex - 1] if found and found.lastindex else TEXT


def check_content(name: str, start: bytes, expected: str, reading: Reading) -> None:
    """`expected` is the codec or the kind that the name gives."""
    found = content_of(start)
    if found == _LFS:
        raise InputError(f"{name}: it is a Git LFS pointer, not the data; run `git lfs pull`")
    if found == TEXT == expected and reading.record_key and _is_record(start, reading.fields[0]):
        raise InputError(
            f"{name}: its name says plain text, but it holds JSON records with the field"
            f" {reading.fields[0]!r}; end its name in .jsonl, or `exclude` it"
        )
    if expected == TEXT and is_package(name):  # It has had its warning, as a stray.
        return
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


def _is_record(start: bytes, field: str) -> bool:
    first_line = start.removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0]
    keys = (b'"%s"' % key.encode() for key in (field, field.partition(".")[0]))
    return first_line.startswith(b'{"') and any(key in first_line for key in keys)
