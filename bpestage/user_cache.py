"""What takes time to make and can be made again, such as machine code, kept for later processes."""

import contextlib
import os
from functools import cache
from pathlib import Path

from bpestage.digests import digest_bytes
from bpestage.files import user_cache_folder, write_bytes

_DIGEST_LENGTH = 32


@cache
def _folder() -> Path | None:
    """The first folder that we own and can write. Without one, each process compiles."""
    chosen = os.environ.get("BPESTAGE_CACHE") or os.path.join(user_cache_folder(), "bpestage")
    fallback = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"bpestage-{os.getuid()}")
    for folder in map(Path, (chosen, fallback)):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder
    return None


def read(name: str) -> bytes | None:
    folder = _folder()
    if folder is None or not (folder / name).is_file():
        return None
    stored = (folder / name).read_bytes()
    digest, content = stored[:_DIGEST_LENGTH], stored[_DIGEST_LENGTH:]
    return content if digest == digest_bytes(content).encode() else None


def write(name: str, content: bytes) -> None:
    if folder := _folder():
        with contextlib.suppress(OSError):  # A full disk only costs the next process time.
            write_bytes(folder / name, digest_bytes(content).encode() + content)
