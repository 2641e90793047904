"""The user's on-disk cache, for results that are slow to rebuild, such as machine code."""

import contextlib
import os
import stat
from collections.abc import Callable
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from bpestage.core.digests import digest_bytes
from bpestage.core.files import replacing

_CHECKSUM_LENGTH = 32


def remembered(name: str, make: Callable[[], bytes]) -> bytes:
    """Return the cached result of `make()`. `name` must change whenever that result would."""
    if (content := read(name)) is None:
        write(name, content := make())
    return content


def read(name: str) -> bytes | None:
    """Return the content of a cached file, or None if no intact file has this name."""
    for folder in _folders():
        with contextlib.suppress(OSError), open(folder / name, "rb") as file:
            checksum, content = file.read(_CHECKSUM_LENGTH), file.read()
            if _is_trusted(os.fstat(file.fileno())) and checksum == _checksum(name, content):
                return content
    return None


def write(name: str, content: bytes) -> None:
    """Cache the content. A failure, such as a full disk, is ignored: it only costs time later."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            with replacing(folder / name) as temporary:
                temporary.touch(0o644)
                temporary.write_bytes(_checksum(name, content) + content)
            return


def path_for(name: str) -> Path | None:
    """Return a path in the cache for a file that the caller manages, or None without a cache."""
    return next((folder / name for folder in _folders() if os.access(folder, os.W_OK)), None)


@cache
def _folders() -> list[Path]:
    """The user's cache, and after it a temporary folder if that cache cannot be written."""
    chosen = os.environ.get("BPESTAGE_CACHE") or user_cache_path("bpestage")
    fallback = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"bpestage-{os.getuid()}")
    folders = []
    for folder in (Path(chosen), Path(fallback)):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_trusted(folder.stat()):
                folders.append(folder)
                if os.access(folder, os.W_OK):
                    break
    return folders


def _is_trusted(status: os.stat_result) -> bool:
    """Whether we or root own the file, and it is not world-writable.

    The cache holds code that we run, so no other user may be able to write it.
    """
    return status.st_uid in (0, os.getuid()) and not status.st_mode & stat.S_IWOTH


def _checksum(name: str, content: bytes) -> bytes:
    """Digest the name with the content, so that a file copied over another one is rejected."""
    return digest_bytes(name.encode(), content).encode()
