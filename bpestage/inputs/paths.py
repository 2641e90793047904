"""From the files, folders and globs that users name to a list of files."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from bpestage.errors import InputError
from bpestage.files import PathLike

Paths = PathLike | Iterable[PathLike]
Matcher = Callable[[str], object]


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
    included, excluded = _matcher(include or ["*"]), _matcher(exclude)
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
                files += _walk(match, included, excluded)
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
    wanted = _matcher([after[1:] or "*" if after.startswith("/") else "*" + after])
    tops = [top for top in sorted(glob.glob(before or ".")) if os.path.isdir(top)]
    return [file.path for top in tops for file in _walk(top, wanted, _matcher([]))]


def _matcher(patterns: Sequence[str]) -> Matcher:
    """A pattern may match a whole path, or its end from any slash on."""
    patterns = [each.removeprefix("**/").rstrip("/") for each in patterns]
    # A leading star covers the folders too, and saves trying each slash.
    choices = [
        ("" if each.startswith("*") else "(?s:.*/)?") + fnmatch.translate(each) for each in patterns
    ]
    return re.compile("|".join(choices) or "(?!)").match


def _walk(top: str, included: Matcher, excluded: Matcher) -> list[File]:
    files: list[File] = []

    def visit(folder: str, below: str, ancestors: tuple[tuple[int, int], ...]) -> None:
        status = os.stat(folder)
        identity = status.st_dev, status.st_ino
        if identity in ancestors:  # A link loop.
            return
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=attrgetter("name"))
        for entry in entries:
            name = below + entry.name
            if entry.name[0] == "." or excluded(name):
                continue
            path, is_link = entry.name if folder == "." else entry.path, entry.is_symlink()
            # Unlike DirEntry, os.path takes a link that leads nowhere, or to itself, in its stride.
            if os.path.isfile(path) if is_link else entry.is_file():
                if included(name):
                    files.append(File(path, name))
            elif os.path.isdir(path) and not (is_link and _lies_in(folder, path)):
                visit(path, name + "/", (*ancestors, identity))

    visit(top, "", ())
    return files


def _lies_in(folder: str, other: str) -> bool:
    return Path(folder).resolve().is_relative_to(Path(other).resolve())
