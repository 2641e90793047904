"""Bytes as text that is safe to print."""

import re
from collections.abc import Container, Iterator, Sequence

from bpestage.core.errors import escaped

PREVIEW_BYTES = 32
WIDEST_COLUMN = 56

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\"}
_UNESCAPES = {escape.encode(): character.encode() for character, escape in _ESCAPES.items()}
_ESCAPE = re.compile(rb"\\x([0-9a-fA-F]{2})|\\[nrt\\]")


def printable(data: bytes) -> str:
    """Decode UTF-8, and write control characters and stray bytes as escapes like \\n and \\xff."""
    text = data.decode(errors="surrogateescape")
    if text.isprintable() and "\\" not in text:
        return text
    return "".join([c if c.isprintable() and c != "\\" else _escape(c) for c in text])


def from_printable(text: str) -> bytes:
    """The inverse of `printable`. A backslash that starts no escape stands for itself."""

    def unescaped(found: re.Match[bytes]) -> bytes:
        return bytes.fromhex(found[1].decode()) if found[1] else _UNESCAPES[found[0]]

    return _ESCAPE.sub(unescaped, text.encode(errors="surrogateescape"))


def preview(start: bytes, length: int) -> str:
    """Show the first bytes of a value that is `length` bytes long, with "…" if it is cut."""
    return printable(start[:PREVIEW_BYTES]) + ("…" if length > PREVIEW_BYTES else "")


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def duration(seconds: float) -> str:
    """A rough duration, such as "3 minutes"."""
    unit, length = ("hour", 3600) if seconds >= 3 * 3600 else ("minute", 60)
    return counted(max(round(seconds / length), 1), unit)


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> Iterator[str]:
    """Format rows as aligned columns, with control characters escaped.

    A very wide cell shifts the rest of its own line, and does not widen the whole column.
    """
    rows = [list(map(escaped, row)) for row in rows]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(c.rjust(w) if i in right else c.ljust(w) for i, (c, w) in cells).rstrip()


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))
