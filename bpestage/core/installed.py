"""The state of this package's files when the program imported it.

An upgrade may replace the files while a program runs. The code in memory is then no longer the
code on disk, and nothing may be stored under a digest of the files.
"""

import os
from collections.abc import Iterator

PACKAGE = os.path.dirname(os.path.dirname(__file__))

Stamp = tuple[int, int, int]


def is_as_imported(path: str) -> bool:
    try:
        return _stamp(os.stat(path)) == _AT_IMPORT.get(path)
    except OSError:
        return False


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ino


def _stamps_below(folder: str) -> Iterator[tuple[str, Stamp]]:
    for entry in list(os.scandir(folder)):
        if entry.is_file():
            yield entry.path, _stamp(entry.stat())
        elif entry.is_dir() and entry.name not in ("__pycache__", "bundled"):
            yield from _stamps_below(entry.path)


_AT_IMPORT = dict(_stamps_below(PACKAGE))
