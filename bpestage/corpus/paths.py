"""Expands the files, folders and globs that users name into a list of files."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter, not_
from pathlib import Path
from typing import NamedTuple

from bpestage.core.errors import InputError, shortened
from bpestage.core.files import PathLike
from bpestage.core.strings import STANDARD_INPUT, items_of
from bpestage.corpus import objects
from bpestage.corpus.objects import is_remote
from bpestage.corpus.options import Reading
from bpestage.corpus.saved_datasets import Exists, Read, data_among
from bpestage.corpus.sources import ARCHIVES, format_of

Paths = PathLike | Iterable[PathLike]


class File(NamedTuple):
    path: str
    folder: str = ""  # The folder part of `name`, with its last slash. Many files share it.

    @classmethod
    def named(cls, path: str, name: str) -> "File":
        return cls(path, name[: name.rfind("/") + 1])

    @property
    def name(self) -> str:
        """The file's path below the folder that the user named. Moving that folder keeps it."""
        return self.folder + self.path.rpartition("/")[2]


class Match(NamedTuple):
    """What one path, folder or glob yields."""

    pattern: str  # As the user typed it.
    top: str | None  # The folder that the search started from. None if the file was named outright.
    files: list[File]


class NoSuchPath(InputError):
    pass


FileTest = Callable[[File], object]

_ALL = Reading()
_ANY: FileTest = bool  # This and `not_` are built-ins, which are quick to call a million times.
_NONE: FileTest = not_
_HIDDEN = re.compile(r"(^|/)\.[^./]")


def as_list(paths: Paths | None) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [] if paths is None else [os.fspath(path) for path in items_of(paths, "paths")]


def find_matches(
    paths: Paths, reading: Reading = _ALL, outputs: Sequence[Path] = ()
) -> list[Match]:
    """List the files of each of the `paths`, sorted by name. A file comes only once.

    `include` filters what folders and globs yield; `exclude` also drops files named outright.
    Folders and globs do not yield the `outputs`, files or folders, unless they start inside them.
    """
    included, excluded = _includer(reading), _matcher(reading.exclude)
    matches = []
    for typed in as_list(paths):
        pattern, top = os.path.expanduser(typed), None
        if pattern in (STANDARD_INPUT, "/dev/stdin"):
            files = [File(STANDARD_INPUT)]
        elif os.path.isfile(pattern):
            file = File(os.path.normpath(pattern))
            files = [] if excluded(file) else [file]
        elif is_remote(pattern):
            top, files = _find_objects(pattern, reading, included, excluded)
        else:
            top = os.path.normpath(pattern if os.path.isdir(pattern) else _fixed_part(pattern))
            below = _find_below(pattern, included, _outside(outputs, top, excluded))
            files = _data_of(pattern, reading, below)
        matches.append(Match(typed, top, files))
    if not any(match.files for match in matches):
        raise InputError("no files are named, or `exclude` drops them all")
    return matches if len(matches) == 1 else _without_repeats(matches)


def find_files(paths: Paths, reading: Reading = _ALL, outputs: Sequence[Path] = ()) -> list[File]:
    return [file for match in find_matches(paths, reading, outputs) for file in match.files]


def _without_repeats(matches: list[Match]) -> list[Match]:
    """Drop repeated files. A file stays where it is named outright, or else where it is first."""
    here = os.getcwd()

    def whole(file: File) -> str:
        is_whole = file.path[0] == "/" or is_remote(file.path)
        return _normal(file.path if is_whole else f"{here}/{file.path}")

    owners: dict[str, File] = {}
    for match in sorted(matches, key=lambda match: match.top is not None):
        for file in match.files:
            owners.setdefault(whole(file), file)
    return [m._replace(files=[f for f in m.files if owners[whole(f)] is f]) for m in matches]


def access_to(pattern: str) -> tuple[Exists, Read]:
    if is_remote(pattern):
        return objects.exists, objects.read
    return os.path.isfile, lambda path: Path(path).read_bytes()


def check_not_among(inputs: Iterable[PathLike], outputs: Iterable[Path], what: str) -> None:
    """Refuse an output that is the same file as one of the inputs, under whatever name."""
    taken = {_identity(path): path for path in outputs if path.exists()}
    for path in filter(os.path.exists, map(os.path.expanduser, inputs if taken else ())):
        if output := taken.get(_identity(path)):
            raise InputError(f"{output}: it is among {what}, so it cannot be an output too")


def _identity(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def member_filter(archive: str, reading: Reading) -> Callable[[str], bool]:
    """Return a test for which members of an archive are read, by the same rules as in a folder."""
    included, excluded = _includer(reading), _matcher(reading.exclude)

    def is_wanted(member: str) -> bool:
        member = os.path.normpath(member).lstrip("/")
        file = File.named(f"{archive}/{member}", f"{os.path.basename(archive)}/{member}")
        # An `include` may name a folder that the archive lies in.
        is_included = included(File.named(file.path, file.path))
        return bool(not _HIDDEN.search(member) and is_included and not excluded(file))

    return is_wanted


def _includer(reading: Reading) -> FileTest:
    """The matcher for `include`. An archive always passes, since wanted files may lie inside."""
    if not reading.include:
        return _ANY
    matches = _matcher(reading.include)
    return lambda file: matches(file) or format_of(file.path, reading).kind in ARCHIVES


def _outside(outputs: Sequence[Path], top: str, excluded: FileTest) -> FileTest:
    """Also exclude the outputs that lie below the folder that the search starts from."""
    top = os.path.realpath(top)
    places = {
        place for each in outputs for place in (each.resolve(), each.parent.resolve() / each.name)
    }
    below = [place for place in places if Path(top) in place.parents]
    names = tuple(f"{place.relative_to(top)}/" for place in below)
    return (lambda f: (f.name + "/").startswith(names) or excluded(f)) if names else excluded


def _fixed_part(pattern: str) -> str:
    return os.path.dirname(re.split(r"[*?[]", pattern)[0]) or "."


def _normal(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.normpath(path)


def _data_of(pattern: str, reading: Reading, files: list[File]) -> list[File]:
    """Keep only the data files of what a folder or glob yields, and raise if there are none."""
    found = [file.path for file in files]
    paths = data_among(found, *access_to(pattern))
    if not paths:
        filters = reading.include or reading.exclude
        filtered = " that `include` and `exclude` let through" if filters else ""
        raise InputError(f"{pattern}: holds no files{filtered}")
    if paths == found:
        return files
    by_path = dict(zip(found, files, strict=True))
    return [by_path[path] for path in paths]


def _find_objects(
    url: str, reading: Reading, included: FileTest, excluded: FileTest
) -> tuple[str | None, list[File]]:
    """Find a URL's top folder and its files, by the rules for local files and folders."""
    paths = objects.list_objects(url)
    if paths == [url]:
        file = File(url)
        return None, [] if excluded(file) else [file]
    top = _fixed_part(url) if glob.has_magic(url) else _normal(url)
    files = [File.named(path, path.removeprefix(f"{top}/")) for path in paths]
    visible = (file for file in files if not _HIDDEN.search(file.name))
    return top, _data_of(url, reading, [f for f in visible if included(f) and not excluded(f)])


def _find_below(pattern: str, included: FileTest, excluded: FileTest) -> list[File]:
    """The files of a folder or a glob."""
    if os.path.isdir(pattern):
        return _walk(os.path.normpath(pattern), "", included, excluded)
    if os.path.lexists(pattern):
        _check_link(pattern)
        raise InputError(f"{pattern}: not a regular file or a folder")
    from wcmatch.glob import GLOBSTAR, iglob  # As in a shell, its `**` follows no links.

    matches = set(map(os.path.normpath, iglob(pattern, flags=GLOBSTAR, limit=0)))
    if not matches:
        raise NoSuchPath(f"{shortened(pattern, 200)}: no such file or folder")
    top = _fixed_part(pattern)
    files: dict[str, File] = {}
    for path in sorted(matches):
        file = File.named(path, name := os.path.relpath(path, top))
        if path in files or (name != "." and excluded(file)):
            continue
        if os.path.isdir(path):
            if os.path.islink(path) and _lies_in(os.path.dirname(path) or ".", path):
                continue
            below = _walk(path, "" if name == "." else name + "/", included, excluded)
            files |= {each.path: each for each in below}
        elif included(file):
            _check_link(path)
            files |= {path: file} if os.path.isfile(path) else {}
    return list(files.values())


def _check_link(path: str) -> None:
    if os.path.islink(path) and not os.path.exists(path):
        raise InputError(
            f"{path}: it is a link that leads nowhere, so its text would be missing; repair it,"
            " delete it or `exclude` it"
        )


def _matcher(patterns: Sequence[str]) -> FileTest:
    """Build a matcher for globs.

    A glob may match a file or a folder above it. It is tried on the file's name from any slash on,
    and on the whole path.
    """
    if not patterns:
        return _NONE
    patterns = [_normal(os.path.expanduser(each)).removeprefix("**/") for each in patterns]
    # A leading star covers the folders too, and saves trying each slash.
    by_name = _starting(("" if each[0] == "*" else "(?s:.*/)?") + _regex(each) for each in patterns)
    paths = [each for each in patterns if each[0] != "*" and "/" in each]
    by_path = _starting(_regex(route) for each in paths for route in _routes(each, glob.escape))
    routes_to = lru_cache(64)(_routes)

    def matches_path(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return any(by_path(f"{route}/{name}") for route in routes_to(folder))

    return lambda file: by_name(file.name) or (paths and matches_path(file.path))


def _routes(path: str, escape: Callable[[str], str] = str) -> set[str]:
    """The absolute forms of a path: as it is spelled, and with its links followed."""
    if is_remote(path):
        return {path}
    whole = os.path.join(escape(os.getcwd()), os.path.expanduser(path))
    return {os.path.normpath(whole), os.path.realpath(whole)}


def _regex(pattern: str) -> str:
    return fnmatch.translate(pattern.replace("[^", "[!")).removesuffix("\\Z").removesuffix("\\z")


def _starting(regexes: Iterable[str]) -> Callable[[str], object]:
    """Return a test for whether a path's leading components match one of the regexes."""
    return re.compile(f"(?:{'|'.join(regexes) or '(?!)'})(?:/|\\Z)").match


def _walk(top: str, prefix: str, included: FileTest, excluded: FileTest) -> list[File]:
    files: list[File] = []

    def visit(folder: str, below: str, ancestors: tuple[tuple[int, int], ...]) -> None:
        identity = _identity(folder)
        if identity in ancestors:  # A link loop.
            return
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=attrgetter("name"))
        for entry in entries:
            file = File(entry.name if folder == "." else entry.path, below)
            if entry.name[0] == "." or excluded(file):
                continue
            # Unlike DirEntry, os.path does not fail on a broken link or a link to itself.
            is_link = entry.is_symlink()
            if os.path.isfile(file.path) if is_link else entry.is_file():
                if included(file):
                    files.append(file)
            elif os.path.isdir(file.path) and not (is_link and _lies_in(folder, file.path)):
                visit(file.path, file.name + "/", (*ancestors, identity))
            elif included(file) or "." not in entry.name:  # A broken link may have led to a folder.
                _check_link(file.path)

    visit(top, prefix, ())
    return files


def _lies_in(folder: str, other: str) -> bool:
    return Path(folder).resolve().is_relative_to(Path(other).resolve())
