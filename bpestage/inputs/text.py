"""Text files as people save them: any line ending, UTF-8 or UTF-16, with or without a BOM."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from mmap import mmap
from numbers import Integral
from typing import TextIO

from bpestage.errors import InputError, InputTypeError, excerpt
from bpestage.files import PathLike

STANDARD_INPUT = "-"
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_NOT_DECODED = re.compile("[\udc80-\udcff]")


def display_name(path: PathLike) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open a file, or standard input for `-`. Bytes that are not UTF-8 become surrogates."""
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as raw:
        assert isinstance(raw, io.BufferedReader)
        encoding = "utf-16" if raw.peek(2).startswith(UTF16_BOMS) else "utf-8-sig"
        text = io.TextIOWrapper(raw, encoding, errors="surrogateescape")
        try:
            yield text
        except UnicodeDecodeError as error:
            raise InputError(f"{display_name(path)}: broken UTF-16: {error.reason}") from None
        finally:
            text.detach()


def read_text(path: PathLike) -> str:
    with open_text(path) as file:
        text = file.read()
    if bad := _NOT_DECODED.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        cause = f"byte 0x{ord(bad[0]) & 0xFF:02x} is not UTF-8; save the file as UTF-8"
        raise InputError.at(display_name(path), line, cause)
    return text


def whole_number(word: str, what: str, limit: int) -> int:
    """Parse a count. The caller adds the place to the ValueError's message."""
    if re.fullmatch(r"-[0-9]+", word):
        raise ValueError(f"{what} is negative: {excerpt(word)}")
    if not re.fullmatch(r"\+?[0-9]+", word):
        raise ValueError(f"{what} must be a whole number, not {excerpt(word)}")
    if len(word) > 30 or int(word) > limit:
        raise ValueError(f"{what} is {excerpt(word)}, above the limit of {limit:,}")
    return int(word)


def is_whole(value: object) -> bool:
    """Whether it is an int, numpy's too, and no bool."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_text(value: object) -> bool:
    """Whether it is a str that UTF-8 can hold, as an argument in another encoding is not."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


def utf8(text: object) -> bytes:
    """The bytes of a user's text. Lone surrogates are encoded as any other code point is."""
    if isinstance(text, str):
        return text.encode("utf-8", "surrogatepass")
    if isinstance(text, bytes):
        return text
    if isinstance(text, bytearray | memoryview | mmap):
        view = memoryview(text)
        return view.cast("B") if view.c_contiguous else view.tobytes()  # type: ignore[return-value]
    raise InputTypeError(f"expected str or bytes, found {type(text).__name__}")
