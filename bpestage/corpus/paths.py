"""From the files, folders and globs that users name to a list of files."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from bpestage.errors import InputError
from bpestage.files import PathLike

Paths = PathLike | Iterable[PathLike]


class File(NamedTuple):
    path: str
    name: str  # Its path below the folder that was named, which survives moving that folder.


Matcher = Callable[[File], object]


def as_list(paths: Paths | None) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths or ()]


def find_files(
    paths: Paths,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    *,
    outputs: Path | None = None,
) -> list[File]:
    """List files in the order of `paths`, and sorted within each. A path comes only once.

    `include` filters what folders and globs yield; `exclude` also drops files named outright.
    The folder `outputs` is not entered.
    """
    included, excluded = _matcher(include or ["*"]), _matcher(exclude)
    found: dict[str, File] = {}
    here = os.getcwd()
    for pattern in as_list(paths):
        pattern = os.path.expanduser(pattern)
        if os.path.isfile(pattern):
            file = File(os.path.normpath(pattern), os.path.basename(pattern))
            files = [] if excluded(file) else [file]
        elif not (files := _find_below(pattern, included, _outside(outputs, pattern, excluded))):
            filtered = " that `include` and `exclude` let through" if include or exclude else ""
            raise InputError(f"{pattern}: holds no files{filtered}")
        for file in files:
            found.setdefault(
                os.path.normpath(file.path if file.path[0] == "/" else f"{here}/{file.path}"), file
            )
    if not found:
        raise InputError("no files are named, or `exclude` drops them all")
    return list(found.values())


def _outside(outputs: Path | None, pattern: str, excluded: Matcher) -> Matcher:
    """Also exclude the outputs, if they lie below the place that the pattern starts from."""
    top = pattern if os.path.isdir(pattern) else _fixed_part(pattern)
    if outputs is None or not _lies_in(str(outputs), top) or _lies_in(top, str(outputs)):
        return excluded
    name = os.path.relpath(outputs.resolve(), os.path.realpath(top)) + "/"
    return lambda file: (file.name + "/").startswith(name) or excluded(file)


def _fixed_part(pattern: str) -> str:
    return os.path.dirname(re.split(r"[*?[]", pattern)[0]) or "."


def _find_below(pattern: str, included: Matcher, excluded: Matcher) -> list[File]:
    """The files of a folder or a glob."""
    if os.path.isdir(pattern):
        return _walk(os.path.normpath(pattern), "", included, excluded)
    if os.path.lexists(pattern):
        raise InputError(f"{pattern}: not a regular file or a folder")
    matches = sorted(set(map(os.path.normpath, _expand(pattern))))
    if not matches:
        raise InputError(f"{pattern}: no such file or folder")
    top = _fixed_part(pattern)
    files = []
    for match in (File(path, os.path.relpath(path, top)) for path in matches):
        if os.path.isdir(match.path):
            files += _walk(
                match.path, "" if match.name == "." else match.name + "/", included, excluded
            )
        elif os.path.isfile(match.path) and included(match) and not excluded(match):
            files.append(match)
    return files


def _expand(pattern: str) -> Iterator[str]:
    """What a glob matches. As in a shell, and unlike in Python, `**` follows no links."""
    parts = pattern.split("/")
    if "**" not in parts:
        yield from glob.glob(pattern)
        return
    at = parts.index("**")
    after = "/".join(parts[at + 1 :])
    for top in glob.glob("/".join([*parts[:at], ""]) or "."):
        for folder, folders, _ in os.walk(top):
            folders[:] = [name for name in folders if after and not name.startswith(".")]
            yield from _expand(os.path.join(glob.escape(folder), after))


def _matcher(patterns: Sequence[str]) -> Matcher:
    """A pattern may match a file or a folder above it: by name from any slash on, or by path."""
    patterns = [os.path.normpath(each).removeprefix("**/") for each in patterns]
    wholes = {
        each: fnmatch.translate(each).removesuffix("\\Z").removesuffix("\\z") for each in patterns
    }
    # A leading star covers the folders too, and saves trying each slash.
    names = [("" if each[0] == "*" else "(?s:.*/)?") + whole for each, whole in wholes.items()]
    paths = [whole for each, whole in wholes.items() if each[0] != "*" and "/" in each]
    by_name, by_path = (
        re.compile(f"(?:{'|'.join(each) or '(?!)'})(?:/|\\Z)").match for each in (names, paths)
    )
    return lambda file: by_name(file.name) or (paths and by_path(file.path))


def _walk(top: str, prefix: str, included: Matcher, excluded: Matcher) -> list[File]:
    files: list[File] = []

    def visit(folder: str, below: str, ancestors: tuple[tuple[int, int], ...]) -> None:
        status = os.stat(folder)
        identity = status.st_dev, status.st_ino
        if identity in ancestors:  # A link loop.
            return
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=attrgetter("name"))
        for entry in entries:
            file = File(entry.name if folder == "." else entry.path, below + entry.name)
            if entry.name[0] == "." or excluded(file):
                continue
            # Unlike DirEntry, os.path takes a link that leads nowhere, or to itself, in its stride.
            is_link = entry.is_symlink()
            if os.path.isfile(file.path) if is_link else entry.is_file():
                if included(file):
                    files.append(file)
            elif os.path.isdir(file.path) and not (is_link and _lies_in(folder, file.path)):
                visit(file.path, file.name + "/", (*ancestors, identity))

    visit(top, prefix, ())
    return files


def _lies_in(folder: str, other: str) -> bool:
    return Path(folder).resolve().is_relative_to(Path(other).resolve())
