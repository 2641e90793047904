"""Writing files so that no reader ever sees half of one."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bpestage.core.errors import InputError

PathLike = str | os.PathLike[str]


def temporary_beside(path: Path) -> Path:
    """Return an unused name in the same folder as `path`, so that renaming it is atomic."""
    return path.with_name(f".{path.name[:64]}.{os.urandom(6).hex()}.tmp")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_beside(path)
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def staging_in(folder: Path, stale: Iterable[Path]) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files move into `folder`.

    Those files of `stale` that no new file replaces are then deleted.
    """
    staging = temporary_beside(folder / "staging")
    staging.mkdir(parents=True)
    try:
        yield staging
        # The manifest goes last, as it vouches for the other files.
        names = sorted(os.listdir(staging), key=lambda name: name == "manifest.json")
        written = {(staging / name).replace(folder / name) for name in names}
        for path in set(stale) - written:
            path.unlink(missing_ok=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    # The error handler is for file names that are not UTF-8. It writes them as JSON escapes.
    text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    write_bytes(path, text.encode(errors="backslashreplace"))


def read_json(path: Path) -> Any:
    """Read JSON in UTF-8 or UTF-16, with or without a BOM."""
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError.at(path, error.lineno, f"not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
