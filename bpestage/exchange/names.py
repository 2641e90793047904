"""Short names for tokenizers, such as the columns of a comparison need."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from bpestage.exchange import hub

_ANONYMOUS = ("tokenizer.json", "tokenizer.model", "tekken.json", "vocab.parquet")
_ENDINGS = (".json", ".model", ".tiktoken")


def column_names(references: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """A short, unique name for each tokenizer, which also differs from those `taken`.

    Tokenizers of the same name are told apart by a folder, or else by a number.
    """
    routes = list(map(_route, references))
    names = list(taken)
    for route in routes:
        namesakes = [other for other in routes if other[0] == route[0] and other != route]
        own = [step for step in route if not any(step in other for other in namesakes)]
        name = stem = f"{route[0]} ({own[0]})" if namesakes and own else route[0]
        number = 1
        while name in names:
            number += 1
            name = f"{stem} ({number})"
        names.append(name)
    return names[len(taken) :]


def _route(reference: str) -> list[str]:
    """A tokenizer's name, then the folders or revision that could tell it from a namesake."""
    if reference.startswith(hub.PREFIX):
        repository, _, revision = reference.removeprefix(hub.PREFIX).partition("@")
        return [*repository.split("/")[::-1], *filter(None, [revision[:12]])]
    path = PurePath(os.path.abspath(os.path.expanduser(reference)))
    file = [path.name] if path.name in _ANONYMOUS else []
    path = path.parent if file else path
    if path.parent.name == "snapshots" and path.parents[1].name.startswith("models--"):
        return [*path.parents[1].name.split("--")[:0:-1], path.name[:12], *file]  # The Hub's cache.
    name = path.stem if path.suffix in _ENDINGS else path.name
    return [name or "tokenizer", *path.parent.parts[:0:-1], *file]
