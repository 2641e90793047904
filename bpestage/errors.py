"""What goes wrong with input, and how it is told."""

import errno
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause."""

    @classmethod
    def at(cls, file: str | os.PathLike[str], line: int, cause: str) -> "InputError":
        return cls(f"{file}, line {line}: {cause}")


class InputTypeError(InputError, TypeError):
    """A value of the wrong type, which callers may catch as either kind of error."""


class InputWarning(UserWarning):
    """Input that works, but may not be what the user meant."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file or a config entry in front of the block's errors."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def describe(error: Exception) -> str:
    """Word an error for someone who does not want a traceback."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if not isinstance(error, OSError) or not error.errno:
        return str(error)
    cause = os.strerror(error.errno)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause += "; free some space (`bpestage gc` may help) and run again"
    elif error.errno == errno.ENOENT and os.path.islink(error.filename or ""):
        cause = "it is a link that leads nowhere; results must be copied with `cp -rL`"
    return f"{error.filename}: {cause}" if error.filename else cause


def excerpt(value: object, limit: int = 40) -> str:
    """Quote a user's value in a message, however long it is."""
    text = repr(value[:limit] if isinstance(value, str | bytes) else value)
    return text if len(text) <= limit else text[:limit] + "…"
