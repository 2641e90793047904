"""From the files, folders and globs that users name to a list of files."""

import fnmatch
import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter, not_
from pathlib import Path
from typing import Any, NamedTuple

from bpestage.corpus import objects
from bpestage.corpus.objects import is_remote
from bpestage.corpus.saved_datasets import data_among
from bpestage.corpus.sources import ARCHIVES, Reading, check_field_applies, format_of
from bpestage.corpus.strays import warn_of_strays
from bpestage.errors import InputError
from bpestage.files import PathLike
from bpestage.inputs.text import STANDARD_INPUT, items_of

Paths = PathLike | Iterable[PathLike]


class File(NamedTuple):
    path: str
    folder: str = ""  # Of its name, with the last slash. Many files share this string.

    @classmethod
    def named(cls, path: str, name: str) -> "File":
        return cls(path, name[: name.rfind("/") + 1])

    @property
    def name(self) -> str:
        """Its path below the folder that was named, which survives moving that folder."""
        return self.folder + self.path.rpartition("/")[2]


Matcher = Callable[[File], object]

_ALL = Reading()
_ANY: Matcher = bool  # Built-in, as is the next, and so quick to call a million times.
_NONE: Matcher = not_
_HIDDEN = re.compile(r"(^|/)\.[^./]")


def as_list(paths: Paths | None) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [] if paths is None else [os.fspath(path) for path in items_of(paths, "paths")]


def reading_of(settings: Mapping[str, Any]) -> Reading:
    """From an entry's keys, or a command's flags."""
    return Reading(
        settings.get("text_field"),
        tuple(as_list(settings.get("include"))),
        tuple(as_list(settings.get("exclude"))),
        settings.get("missing_text") or "error",
        tuple(as_list(settings.get("keep"))),
    )


def find_corpus(paths: Paths, reading: Reading, outputs: Sequence[Path] = ()) -> list[File]:
    """`find_files`, with a word on what is unlikely to be meant."""
    files = find_files(paths, reading, outputs)
    found = [file.path for file in files]
    check_field_applies(found, reading)
    warn_of_strays(found, reading, _picked(as_list(paths)))
    return files


def _picked(paths: Sequence[str]) -> set[str]:
    """The files that were named one by one. A shell's `*` names all of a folder's."""
    by_folder: dict[str, set[str]] = defaultdict(set)
    for path in filter(os.path.isfile, map(os.path.normpath, paths)):
        by_folder[os.path.dirname(path)].add(path)
    picked = set(filter(is_remote, paths))
    for folder, named in by_folder.items():
        others = glob.iglob(os.path.join(glob.escape(folder), "*"))
        if len(named) == 1 or any(each not in named and os.path.isfile(each) for each in others):
            picked |= named
    return picked


def find_files(paths: Paths, reading: Reading = _ALL, outputs: Sequence[Path] = ()) -> list[File]:
    """List files in the order of `paths`, and sorted within each. A path comes only once.

    `include` filters what folders and globs yield; `exclude` also drops files named outright.
    Folders and globs do not yield the `outputs`, files or folders, unless they start inside them.
    """
    included, excluded = _includer(reading), _matcher(reading.exclude)
    found: list[File] = []
    patterns = as_list(paths)
    for pattern in patterns:
        pattern = os.path.expanduser(pattern)
        if pattern in (STANDARD_INPUT, "/dev/stdin"):
            files = [File(STANDARD_INPUT)]
        elif os.path.isfile(pattern):
            file = File(os.path.normpath(pattern))
            files = [] if excluded(file) else [file]
        elif is_remote(pattern):
            files = _find_objects(pattern, reading, included, excluded)
        else:
            below = _find_below(pattern, included, _outside(outputs, pattern, excluded))
            files = _data_of(pattern, reading, below)
        found += files
    if not found:
        raise InputError("no files are named, or `exclude` drops them all")
    is_one_folder = len(patterns) == 1 and os.path.isdir(patterns[0])
    return found if is_one_folder else _without_repeats(found)


def _without_repeats(files: list[File]) -> list[File]:
    here = os.getcwd()
    first: dict[str, File] = {}
    for file in files:
        is_whole = file.path[0] == "/" or is_remote(file.path)
        first.setdefault(_normal(file.path if is_whole else f"{here}/{file.path}"), file)
    return list(first.values())


def total_bytes(paths: Sequence[str]) -> int | None:
    sizes = (objects.as_listed(p).size if is_remote(p) else os.path.getsize(p) for p in paths)
    return None if STANDARD_INPUT in paths else sum(sizes) or None


def check_not_among(inputs: Iterable[PathLike], outputs: Iterable[Path], what: str) -> None:
    """An output is never an input, under whatever name."""
    taken = {_identity(path): path for path in outputs if path.exists()}
    for path in (each for each in inputs if taken and os.path.exists(each)):
        if output := taken.get(_identity(path)):
            raise InputError(f"{output}: it is among {what}, so it cannot be an output too")


def _identity(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def member_filter(archive: str, reading: Reading) -> Callable[[str], bool]:
    """Which files of an archive are read. It is filtered as a folder would be."""
    included, excluded = _includer(reading), _matcher(reading.exclude)

    def is_wanted(member: str) -> bool:
        member = os.path.normpath(member).lstrip("/")
        file = File.named(f"{archive}/{member}", f"{os.path.basename(archive)}/{member}")
        # An `include` may name a folder that the archive lies in.
        is_included = included(File.named(file.path, file.path))
        return bool(not _HIDDEN.search(member) and is_included and not excluded(file))

    return is_wanted


def _includer(reading: Reading) -> Matcher:
    """An archive passes as a folder does, since what is wanted may lie inside."""
    if not reading.include:
        return _ANY
    matches = _matcher(reading.include)
    return lambda file: matches(file) or format_of(file.path, reading).kind in ARCHIVES


def _outside(outputs: Sequence[Path], pattern: str, excluded: Matcher) -> Matcher:
    """Also exclude the outputs that lie below the place that the pattern starts from."""
    top = os.path.realpath(pattern if os.path.isdir(pattern) else _fixed_part(pattern))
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
    """Of all that a folder or a glob yields."""
    found = [file.path for file in files]
    if is_remote(pattern):
        paths = data_among(found, objects.exists, objects.read_whole)
    else:
        paths = data_among(found, os.path.isfile, lambda path: Path(path).read_bytes())
    if not paths:
        filters = reading.include or reading.exclude
        filtered = " that `include` and `exclude` let through" if filters else ""
        raise InputError(f"{pattern}: holds no files{filtered}")
    if paths == found:
        return files
    by_path = dict(zip(found, files, strict=True))
    return [by_path[path] for path in paths]


def _find_objects(url: str, reading: Reading, included: Matcher, excluded: Matcher) -> list[File]:
    """By the rules for files and folders."""
    paths = objects.list_objects(url)
    if paths == [url]:
        file = File(url)
        return [] if excluded(file) else [file]
    top = _fixed_part(url) if glob.has_magic(url) else _normal(url)
    files = [File.named(path, path.removeprefix(f"{top}/")) for path in paths]
    visible = (file for file in files if not _HIDDEN.search(file.name))
    return _data_of(url, reading, [f for f in visible if included(f) and not excluded(f)])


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
    for path in matches:
        file = File.named(path, name := os.path.relpath(path, top))
        if os.path.isdir(path):
            files += _walk(path, "" if name == "." else name + "/", included, excluded)
        elif os.path.isfile(path) and included(file) and not excluded(file):
            files.append(file)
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
    if not patterns:
        return _NONE
    patterns = [_normal(each).removeprefix("**/") for each in patterns]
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
        identity = _identity(folder)
        if identity in ancestors:  # A link loop.
            return
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=attrgetter("name"))
        for entry in entries:
            file = File(entry.name if folder == "." else entry.path, below)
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
