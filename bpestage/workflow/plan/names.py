"""The names of results."""

import os
import re
from pathlib import Path

from bpestage.core.errors import InputError, excerpt
from bpestage.corpus.objects import is_remote
from bpestage.corpus.paths import Paths, as_list, find_files
from bpestage.workflow.store.store import Store

# Braces would be Snakemake wildcards, and the other characters could escape the results folder.
_UNFIT_NAME = re.compile(r"^\.|^$|[/\\{}\x00-\x1f\ud800-\udfff]")


def check_name(name: str, origin: str) -> str:
    if _UNFIT_NAME.search(name) or len(name.encode()) > 200:
        raise InputError(
            f"{origin}: {excerpt(name)} cannot name a results folder; a name has 1 to 200 bytes,"
            " no leading dot, and no slash, brace or control character"
        )
    return name


def files_by_stem(paths: Paths, store: Store) -> dict[str, str]:
    """Map each file's stem to its path, for a section whose results are named after its files."""
    if any(map(is_remote, as_list(paths))):
        raise InputError("`problems` and `words` take local files, and none in object storage")
    named: dict[str, str] = {}
    for file in find_files(paths, outputs=[store.results]):
        stem = check_name(file.name.rpartition("/")[2].rsplit(".", 1)[0], file.path)
        if named.setdefault(stem, file.path) != file.path:
            raise InputError(
                f"{named[stem]} and {file.path} would both be named {stem!r}; rename one"
            )
    return named


def place_in_results(path: str, store: Store) -> tuple[str, ...] | None:
    """A path's components below the results folder, or None if no route leads it there."""
    given = Path(os.path.abspath(path))
    routes = [given, given.parent.resolve() / given.name, given.resolve()]
    if given.is_symlink():
        routes.append(Path(os.path.normpath(given.parent.resolve() / given.readlink())))
    for route in routes:
        for top in (Path(os.path.abspath(store.results)), store.results.resolve()):
            if route.is_relative_to(top) and not route.is_relative_to(top / "store"):
                return route.relative_to(top).parts
    return None
