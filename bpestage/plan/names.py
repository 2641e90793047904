"""The names of results."""

import re

from bpestage.corpus.paths import Paths, find_files
from bpestage.errors import InputError, excerpt

# Braces would be Snakemake wildcards, and the rest could leave the results folder.
_UNFIT_NAME = re.compile(r"^\.|^$|[/\\{}\x00-\x1f\ud800-\udfff]")


def check_name(name: str, origin: str) -> str:
    if _UNFIT_NAME.search(name) or len(name.encode()) > 200:
        raise InputError(
            f"{origin}: {excerpt(name)} cannot name a results folder; a name has 1 to 200 bytes,"
            " no leading dot, and no slash, brace or control character"
        )
    return name


def files_by_stem(paths: Paths) -> dict[str, str]:
    """The files of a section whose jobs are named after them."""
    named: dict[str, str] = {}
    for file in find_files(paths):
        stem = check_name(file.name.rpartition("/")[2].rsplit(".", 1)[0], file.path)
        if named.setdefault(stem, file.path) != file.path:
            raise InputError(
                f"{named[stem]} and {file.path} would both be named {stem!r}; rename one"
            )
    return named
