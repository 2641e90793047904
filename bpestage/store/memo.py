"""Remembers what was computed from a file for as long as the file is unchanged."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path

from bpestage.digests import digest_file
from bpestage.files import write_bytes

# A file this young could change again without its timestamps moving, so it is not remembered.
_SETTLE_NS = 2_000_000_000


class Memo:
    """Size, mtime, ctime and inode stand for the content. No tool can set ctime back."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._used: dict[str, str] = {}
        self._changed = False
        self._settled = time.time_ns() - _SETTLE_NS
        try:
            self._known: dict[str, str] = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            self._known = {}

    def digest(self, path: str) -> str:
        return self.recall(path, digest_file)[1]

    def recall(self, path: str, compute: Callable[[str], str], kind: str = "") -> tuple[int, str]:
        """The file's size, and `compute(path)`. `kind` tells one computation from another."""
        status = os.stat(path)
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}="
        key = f"{kind}:{path}"
        record = self._used.get(key) or self._known.get(key, "")
        if not record.startswith(stamp):
            record = stamp + compute(path)
            if status.st_ctime_ns > self._settled:
                return status.st_size, record[len(stamp) :]
            self._changed = True
        self._used[key] = record
        return status.st_size, record[len(stamp) :]

    def save(self) -> None:
        if self._changed:
            # Another config may want the unused records, but they must not pile up.
            crowded = len(self._known) > 4 * len(self._used) + 100_000
            records = self._used if crowded else self._known | self._used
            write_bytes(self._path, json.dumps(records).encode())
