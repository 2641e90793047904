"""Reading users' text: any line ending, UTF-8 or UTF-16, with or without a BOM."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, nullcontext
from mmap import mmap
from numbers import Integral
from typing import Any, TextIO

import webencodings

from bpestage.core.errors import InputError, InputTypeError, excerpt
from bpestage.core.files import PathLike

STANDARD_INPUT = "-"
UTF8 = "utf-8-sig"

_NOT_DECODED = re.compile("[\udc80-\udcff]")


def display_name(path: PathLike) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def encoding_of(start: bytes) -> str:
    """Choose the codec from a file's first bytes: UTF-8, unless a BOM says otherwise."""
    _, encoding = webencodings.decode(start[:2], webencodings.UTF8)
    return UTF8 if encoding is webencodings.UTF8 else "utf-16"


@contextmanager
def decoding(raw: Any, name: str, newline: str | None = None) -> Iterator[TextIO]:
    """Wrap a buffered binary file as text. Bytes that are not UTF-8 become surrogates."""
    text = io.TextIOWrapper(raw, encoding_of(raw.peek(2)), "surrogateescape", newline)
    try:
        yield text
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: broken UTF-16: {error.reason}") from None
    finally:
        text.detach()


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open a file, or standard input for `-`."""
    with (
        nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as raw,
        decoding(raw, display_name(path)) as text,
    ):
        yield text


def read_text(path: PathLike) -> str:
    with open_text(path) as file:
        return check_decoded(file.read(), display_name(path), 1)


def clean_bytes(content: bytes, name: str) -> bytes:
    """A file's content in UTF-8 without a BOM. Bytes that are not UTF-8 stay as they are."""
    if content[:1] < b"\xef":  # It cannot be a BOM. This is the fast path for many small files.
        return content
    with decoding(io.BufferedReader(io.BytesIO(content)), name, newline="") as file:
        return file.read().encode(errors="surrogateescape")


def check_decoded(text: str, name: str, first_line: int) -> str:
    if not text.isascii() and (bad := _NOT_DECODED.search(text)):
        cause = f"byte 0x{ord(bad[0]) & 0xFF:02x} is not UTF-8; save the file as UTF-8"
        raise InputError.at(name, first_line + text.count("\n", 0, bad.start()), cause)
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
    """Whether the value is a Python or numpy integer. A bool does not count."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_text(value: object) -> bool:
    """Whether the value is a str that UTF-8 can encode.

    A command-line argument in another encoding holds surrogates, and so is refused.
    """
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


def byte_alphabet() -> str:
    """The character that GPT-2 writes for each byte."""
    spare = iter(range(256, 512))
    visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
    return "".join(chr(byte if byte in visible else next(spare)) for byte in range(256))


def items_of(values: Any, what: str) -> Iterable[Any]:
    """Return the items of a list or another iterable.

    A dict or a table is refused, because looping over it would give its keys or column names.
    """
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        kind = type(values).__name__
        raise InputTypeError(f"expected {what}, found a {kind}; pass one of its values or columns")
    if isinstance(values, str | bytes | bytearray) or not _is_iterable(values):
        raise InputTypeError(f"expected {what}, found {type(values).__name__}")
    return values.to_pylist() if hasattr(values, "to_pylist") else values


def ordered_items_of(values: Any, what: str) -> Iterable[Any]:
    if isinstance(values, Set):
        raise InputTypeError(f"expected {what}, found a set, which has no order")
    return items_of(values, what)


def documents_in(texts: Any) -> Iterator[bytes]:
    """The bytes of each text. An item may be a batch of texts: a list, or an array."""
    for item in items_of(texts, "an iterable of texts"):
        if isinstance(item, str | bytes | bytearray | memoryview | mmap) or not _is_iterable(item):
            yield utf8(item)
        else:
            yield from map(utf8, items_of(item, "a text or a batch of texts"))


def _is_iterable(value: object) -> bool:
    return isinstance(value, Iterable) or hasattr(value, "__getitem__")
