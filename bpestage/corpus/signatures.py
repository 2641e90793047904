"""What a file's first bytes say that it is, and whether its name agrees."""

import re
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from typing import IO

from bpestage.core.errors import InputError
from bpestage.core.strings import UTF8, encoding_of
from bpestage.corpus.options import CHAT_LAYOUTS, Reading, has_chat_layout
from bpestage.corpus.sources import ARROW, CSV, JSON_LINES, PARQUET, TAR, TEXT, TSV, ZIP, format_of
from bpestage.corpus.strays import BINARY, RECORDS, SECRET

START_BYTES = 1 << 13  # This many first bytes decide what a file is.

_LFS, _NO_BOM = "Git LFS", "UTF-16 without a BOM"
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
    _NO_BOM: rb"(?:[\t-~]\0){8}|(?:\0[\t-~]){8}",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    _LFS: rb"version https://git-lfs\.github\.com/spec/v1\r?\n",
}
_NAMES = list(_SIGNATURES)
_ANY = re.compile(b"|".join(b"(%s)" % each for each in _SIGNATURES.values()), re.DOTALL)
_ENDINGS = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "xz": ".xz", "lz4": ".lz4"}
_ENDINGS |= {kind: f".{kind.lower()}" for kind in (PARQUET, ARROW, ZIP, TAR, "lzma")}
_LONGEST_CODEC_SIGNATURE = 10
_PROMISES_TEXT = re.compile(
    r"(?:^|/)[^/.]*$|\.(?:txt|md|jsonl?|csv|tsv)(?:\.[^/]*)?$", re.IGNORECASE
)
_RECORDS_IN_NAME = re.compile(r"\.(?:jsonl|ndjson)(?![a-z])[^/]*$", re.IGNORECASE)
_MEDIA = re.compile(rb"%PDF-\d|\x89PNG|\xff\xd8\xff|GIF8[79]a|\x7fELF")
# About one in ten random bytes is one of these.
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])
_PRIVATE_KEY = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: .*)*+[A-Za-z0-9+/]{40}|^PuTTY-User-Key-File-"
)
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*:)?|[][{}]')
_SPEAKER = re.compile(r"""["'](?:role|from)\\?["']+\s*:""")
_UNPACKERS = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma", "lzma": "lzma"}
_BY_NAME_ALONE = Reading()
MAX_LINES_ABOVE_HEADER = 10


def content_of(start: bytes) -> str:
    """The codec or kind of file that these first bytes indicate, or TEXT if none does."""
    found = _ANY.match(start)
    return _NAMES[found.lastindex - 1] if found and found.lastindex else TEXT


def nature_of(path: str, start: bytes) -> str:
    """Classify a file whose name gives no format, as BINARY, SECRET, RECORDS or TEXT.

    `start` is the file's first bytes, after any decompression.
    """
    found = content_of(start)
    promises_text = _PROMISES_TEXT.search(path)
    if found != TEXT:  # Data that we cannot read is left to `check_content`, which says why.
        return TEXT if found in ("7z", "RAR", "UTF-32", _LFS) or promises_text else BINARY
    encoding = encoding_of(start)
    text = start.decode(encoding, "replace")
    is_broken = "\ufffd" in text[:-1] and not (promises_text and encoding != UTF8)
    if _MEDIA.match(start) or _is_binary(text.rstrip("\0"), is_broken, encoding):
        return BINARY
    # A long text that happens to hold a key is still a document.
    is_key_file = len(start) < START_BYTES or text.startswith("-----BEGIN")
    if is_key_file and ("PRIVATE KEY" in text or "PuTTY" in text) and _PRIVATE_KEY.search(text):
        return SECRET
    kind = format_of(path, _BY_NAME_ALONE, has_records=True).kind
    if kind in (CSV, TSV):
        return RECORDS if _has_usual_columns(text) else TEXT
    return RECORDS if kind == JSON_LINES and starts_with_usual_record(start) else TEXT


def spans_lines(start: bytes) -> bool:
    """Whether a JSON file is an array, or holds objects that are indented over several lines."""
    return bool(re.match(r"\s*(\[|\{[ \t\r]*\n)", start.decode(encoding_of(start), "ignore")))


def unpacked_start(file: IO[bytes], codec: str, size: int) -> bytes:
    """Decompress up to `size` bytes of a file. Damage is ignored: the reader reports it later."""
    if not codec:
        return file.read(size)
    start = b""
    with suppress(Exception), import_module(_UNPACKERS[codec]).open(file) as unpacked:
        while len(start) < size and (more := unpacked.read1(size - len(start))):
            start += more
    return start


def _is_binary(text: str, is_broken: bool, encoding: str) -> bool:
    """Whether decoded text looks binary. Valid text without a NUL never does."""
    n_zeros = text.count("\0")
    if is_broken and (n_zeros >= 8 or encoding != UTF8):
        return True
    data = text.encode() if is_broken or n_zeros else b""
    return 32 * (len(data) - len(data.translate(None, _CONTROLS))) > len(text)


def _has_usual_columns(text: str) -> bool:
    """Whether the header, the first line with several cells, names `text` or a chat's fields."""
    for line in text.splitlines()[: MAX_LINES_ABOVE_HEADER + 1]:
        cells = [cell.strip(' "').lower() for cell in re.split("[,;\t|]", line)]
        is_usual = "text" in cells or (has_chat_layout(cells) and _may_hold_chats(text, cells))
        if is_usual or len(list(filter(None, cells))) > 1:
            return is_usual
    return False


def starts_with_usual_record(start: bytes) -> bool:
    """Whether these bytes are JSON in which a record has the field `text`, or holds a chat."""
    if starts_with_record(start, "text"):
        return True
    names = {name for each in CHAT_LAYOUTS for name in each if starts_with_record(start, name)}
    return has_chat_layout(names) and _may_hold_chats(
        start.decode(encoding_of(start), "replace"), names
    )


def _may_hold_chats(text: str, names: Collection[str]) -> bool:
    """Whether a field such as `messages` has speakers in it. A program's translations have none."""
    return not {"messages", "conversations"} & {*names} or bool(_SPEAKER.search(text))


def starts_with_record(start: bytes, field: str) -> bool:
    """Whether these bytes are JSON in which a record has the field, in any letter case.

    A record is an object at the top, in an array at the top, or in a top object's array.
    """
    text = start.decode(encoding_of(start), "replace").lstrip().lower()
    keys = {f'"{key}"' for key in (field.lower(), field.lower().partition(".")[0])}
    if not (re.match(r'(\[\s*)?\{\s*"', text) and any(key in text for key in keys)):
        return False
    brackets = ""
    for found in _JSON_TOKEN.finditer(text):
        if found[0] in "[{":
            brackets += found[0]
        elif found[0] in "]}":
            brackets = brackets[:-1]
        elif found[2] and found[1] in keys and brackets in ("{", "[{", "{[{"):
            return True
    return False


def check_content(name: str, start: bytes, expected: str, reading: Reading) -> None:
    """Refuse a file whose content is not of the codec or the kind that its name gives."""
    found = content_of(start)
    if found == _LFS:
        raise InputError(f"{name}: it is a Git LFS pointer, not the data; run `git lfs pull`")
    if found in ("UTF-32", _NO_BOM):
        raise InputError(f"{name}: it is in {found}; save it as UTF-8")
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
    # These formats' readers tell a truncated file from a foreign one better than a signature can.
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
