"""The errors and warnings for bad input, and helpers that word them."""

import errno
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_CONTROL = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069]")


def escaped(message: str) -> str:
    """Escape control characters, so that a file name cannot break a line or drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], message)


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(escaped(message))

    @classmethod
    def at(cls, file: str | os.PathLike[str], line: int, cause: str) -> "InputError":
        return cls(f"{file}, line {line}: {cause}")


class InputTypeError(InputError, TypeError):
    """A value of the wrong type, which callers may catch as either kind of error."""


class InputWarning(UserWarning):
    """Input that works, but may not be what the user meant."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Prefix the message of any `InputError` in the block with a file name or a config entry."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def warn(message: str) -> None:
    """Issue an `InputWarning` that points at the user's line that called into this package."""
    packages = [
        frame.f_globals.get("__package__") or ""
        for frame, _ in traceback.walk_stack(sys._getframe())
    ]
    ours = [depth for depth, name in enumerate(packages, 1) if name.partition(".")[0] == "bpestage"]
    warnings.warn(escaped(message), InputWarning, stacklevel=ours[-1] + 1)


def describe(error: Exception) -> str:
    """Word an error for someone who does not want a traceback."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if not isinstance(error, OSError) or not error.errno:
        return escaped(str(error))
    cause = os.strerror(error.errno)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause += "; free some space (`bpestage gc` may help) and run again"
    elif error.errno == errno.ENOENT and os.path.islink(error.filename or ""):
        cause = "it is a link that leads nowhere; results must be copied with `cp -rL`"
    return escaped(f"{error.filename}: {cause}") if error.filename else cause


def excerpt(value: object, limit: int = 40) -> str:
    """Quote a user's value in a message, however long it is."""
    return shortened(repr(value[:limit] if isinstance(value, str | bytes) else value), limit)


def shortened(text: str, limit: int = 40) -> str:
    return text if len(text) <= limit else text[:limit] + "…"
