"""From the files, folders and globs that users name to a list of files."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bpestage.errors import InputError
from bpestage.files import PathLike

Paths = PathLike | Iterable[PathLike]


class File(NamedTuple):
    path: str
    name: str  # Its path below the folder that was named, which survives moving that folder.


def as_list(paths: Paths | None) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths or ()]


def find_files(
    paths: Paths, include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> list[File]:
    """List files in the order of `paths`, and sorted within each. A path comes only once.

    `include` filters what folders and globs yield; `exclude` also drops files named outright.
    """
    included, excluded = _matcher(include, True), _matcher(exclude, False)
    found: dict[str, File] = {}
    here = os.getcwd()
    for pattern in as_list(paths):
        pattern = os.path.expanduser(pattern)
        named = os.path.lexists(pattern)
        matches = [pattern] if named else _expand(pattern)
        if not matches:
            raise InputError(f"{pattern}: no such file or folder")
        files: list[File] = []
        for match in map(os.path.normpath, matches):
            name = os.path.basename(match)
            if os.path.isdir(match):
                files += (file for file in _walk(match, "", (), excluded) if included(file.name))
            elif not os.path.isfile(match):
                if named:
                    raise InputError(f"{match}: not a regular file or a folder")
            elif not excluded(match) and (named or included(match)):
                files.append(File(match, name))
        if not files and not (named and os.path.isfile(pattern)):
            filtered = " that `include` and `exclude` let through" if include or exclude else ""
            raise InputError(f"{pattern}: holds no files{filtered}")
        for file in files:
            found.setdefault(file.path if file.path[0] == "/" else f"{here}/{file.path}", file)
    if not found:
        raise InputError("no files are named, or `exclude` drops them all")
    return list(found.values())


def _expand(pattern: str) -> list[str]:
    """What a glob matches. `**` goes through our own walk, since Python's follows link loops."""
    before, stars, after = pattern.partition("**")
    if not stars:
        return sorted(glob.glob(pattern))
    wanted = _matcher([after[1:] or "*" if after.startswith("/") else "*" + after], True)
    tops = [top for top in sorted(glob.glob(before or ".")) if os.path.isdir(top)]
    files = (file for top in tops for file in _walk(top, "", (), _matcher([], False)))
    return [file.path for file in files if wanted(file.name)]


def _matcher(patterns: Sequence[str], default: bool) -> Callable[[str], object]:
    """A pattern may match a whole path, or its end from any slash on."""
    if not patterns:
        return lambda _: default
    choices = "|".join(fnmatch.translate(each.removeprefix("**/").rstrip("/")) for each in patterns)
    return re.compile(f"(?s:.*/)?(?:{choices})").match


def _walk(
    folder: str,
    below: str,
    ancestors: tuple[tuple[int, int], ...],
    excluded: Callable[[str], object],
) -> Iterator[File]:
    status = os.stat(folder)
    identity = status.st_dev, status.st_ino
    if identity in ancestors:  # A link loop.
        return
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        name = below + entry.name
        if entry.name.startswith(".") or excluded(name):
            continue
        path = entry.name if folder == "." else entry.path
        # Unlike DirEntry, os.path takes a link that leads nowhere, or to itself, in its stride.
        if os.path.isfile(path) if entry.is_symlink() else entry.is_file():
            yield File(path, name)
        elif os.path.isdir(path) and not (entry.is_symlink() and _lies_in(folder, path)):
            yield from _walk(path, name + "/", (*ancestors, identity), excluded)


def _lies_in(folder: str, other: str) -> bool:
    return Path(folder).resolve().is_relative_to(Path(other).resolve())
