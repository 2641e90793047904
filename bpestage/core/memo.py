"""Remembers what was computed from a file for as long as the file is unchanged."""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path

from bpestage.core.digests import digest_file
from bpestage.core.files import replacing

# A file this young could change again without its timestamps moving, so it is not remembered.
_SETTLE_NS = 2_000_000_000
_OPEN_FOLDERS = 64
_STAMP = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


def stamp_of(status: os.stat_result) -> str:
    """A short text that changes whenever the file does."""
    return f"{hash(_STAMP(status)):x}"


class Memo:
    """A cache of values computed from files, such as their digests.

    A file counts as unchanged while its size, mtime, ctime and inode are the same. No tool can set
    ctime back.

    A million records would be large as objects. So each folder's names and records are packed into
    one NUL-separated string, and only a few folders are unpacked at a time.
    """

    def __init__(self, path: Path | None) -> None:
        """Load the memo from `path`, where it is kept between runs. With None, it is not kept."""
        self._path = path
        self._packed: dict[str, str] = {}  # Keyed by kind and folder, like the next two.
        self._open: dict[str, dict[str, str]] = {}
        self._used: set[str] = set()
        self._changed = False
        self._settled = time.time_ns() - _SETTLE_NS
        with suppress(FileNotFoundError, ValueError), open(path or os.devnull) as file:
            self._packed = json.load(file).get("folders", {})

    def digest(self, path: str) -> str:
        return self.recall(path, digest_file)[1]

    def recall(self, path: str, compute: Callable[[str], str], kind: str = "") -> tuple[int, str]:
        """Return the file's size and the cached `compute(path)`. `kind` names the computation."""
        return self.recall_all([path], lambda paths, _: map(compute, paths), kind)[0]

    def recall_all(
        self,
        paths: Sequence[str],
        compute_all: Callable[[list[str], list[int]], Iterable[str]],
        kind: str = "",
    ) -> list[tuple[int, str]]:
        """Like `recall` for many files. `compute_all` gets the changed files, and their sizes."""
        found: list[tuple[int, str]] = []
        changed: dict[int, str | None] = {}  # By place in `found`: any stamp to remember.
        at_hand, records = None, {}
        for path in paths:
            folder, _, name = path.rpartition("/")
            if folder != at_hand:
                at_hand, records = folder, self._unpacked(f"{kind}:{folder}")
            status = os.stat(path)
            stamp, (known, _, value) = stamp_of(status), records.get(name, "").partition("=")
            if known != stamp:
                changed[len(found)] = stamp if status.st_ctime_ns <= self._settled else None
            found.append((status.st_size, value))
        values = compute_all([paths[at] for at in changed], [found[at][0] for at in changed])
        for (at, settled), value in zip(changed.items(), values, strict=True):
            found[at] = found[at][0], value
            if settled:
                folder, _, name = paths[at].rpartition("/")
                self._unpacked(f"{kind}:{folder}")[name] = f"{settled}={value}"
                self._changed = True
        return found

    def derived(self, kind: str, key: str, compute: Callable[[], str]) -> str:
        """Cache a value that depends only on `key`, and not on a file."""
        records = self._unpacked(f"{kind}:{key[:1]}")
        if key not in records:
            records[key], self._changed = compute(), True
        return records[key]

    def save(self) -> None:
        if not (self._changed and self._path):
            return
        while self._open:
            self._pack_oldest()
        # Another config may want the unused records, but they must not pile up.
        crowded = len(self._packed) > 4 * len(self._used) + 10_000
        kept = {group: self._packed[group] for group in (self._used if crowded else self._packed)}
        with replacing(self._path) as temporary, open(temporary, "w") as file:
            json.dump({"folders": kept}, file)
        self._changed = False

    def _unpacked(self, group: str) -> dict[str, str]:
        if group not in self._open:
            if len(self._open) == _OPEN_FOLDERS:
                self._pack_oldest()
            words = iter(self._packed.get(group, "").split("\0"))
            self._open[group] = dict(zip(words, words, strict=False))
            self._used.add(group)
        return self._open[group]

    def _pack_oldest(self) -> None:
        group = next(iter(self._open))
        self._packed[group] = "\0".join(chain.from_iterable(self._open.pop(group).items()))
