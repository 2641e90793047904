"""Arguments of the form `[NAME=]VALUE`, for the commands that take several tokenizers or texts."""

import os
import re
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from bpestage.cli.arguments import MODEL_HELP
from bpestage.core.errors import InputError, excerpt, naming
from bpestage.exchange.names import column_names
from bpestage.exchange.reference import Reference

_NAMED = re.compile(r"(\w[\w.+ -]*(?: \([^()=]+\))*)=(.*)", re.DOTALL)
_OPTIONS = {"split": "SPLIT", "regex": "PATTERN", "digits": "N", "normalize": "FORM"}


def add_texts(parser: ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--on",
        action="extend",
        nargs="+",
        required=required,
        metavar="[NAME=]PATH",
        help="a text to measure on: a file, folder or glob; a name may be repeated",
    )


def add_tokenizers(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="[NAME=]MODEL", help=MODEL_HELP)
    add_tokenizer_options(parser)


def tokenizers_of(arguments: Namespace) -> dict[str, dict[str, Any]]:
    """The tokenizers that `add_tokenizers` asks for, by name."""
    paths: dict[str, str] = {}
    for name, path in named_paths(arguments.models):
        if name in paths:
            raise InputError(f"two tokenizers are named {excerpt(name)}")
        paths[name] = path
    return references(paths, arguments.options)


def add_tokenizer_options(parser: ArgumentParser) -> None:
    for option, value in _OPTIONS.items():
        parser.add_argument(
            f"--{option}",
            dest="options",
            action="append",
            default=[],
            type=partial(_flagged, option),
            metavar=f"[NAME=]{value}",
            help="for the tokenizer of that name, or else for every rank file",
        )


def _flagged(option: str, word: str) -> tuple[str, str]:
    return option, word


def _named(word: str) -> tuple[str, str]:
    match = _NAMED.fullmatch(word)
    if match and not match[2]:
        raise InputError(f"{excerpt(word)}: nothing follows the name")
    return (match[1], match[2]) if match else ("", word)


def named_paths(words: list[str]) -> list[tuple[str, str]]:
    """Parse `[NAME=]PATH` words. A word that exists as a path is not parsed, even `lang=en`."""
    pairs = [("", word) if os.path.lexists(word) else _named(word) for word in words]
    taken = [name for name, _ in pairs if name]
    derived = iter(column_names([path for name, path in pairs if not name], taken))
    return [(name or next(derived), path) for name, path in pairs]


def texts_of(words: list[str]) -> dict[str, list[str]]:
    """The paths of each text that `--on` names."""
    texts: dict[str, list[str]] = {}
    for name, path in named_paths(words):
        texts.setdefault(name, []).append(path)
    return texts


def references(paths: dict[str, str], options: list[tuple[str, str]]) -> dict[str, dict[str, Any]]:
    """Each tokenizer by its name, with the options that the flags give it."""
    given: dict[str, dict[str, Any]] = {name: {} for name in ["", *paths]}
    for option, word in options:
        name, value = _named(word)
        with naming(f"--{option} {excerpt(word)}"):
            if name not in given:
                raise InputError(f"no tokenizer has that name; they are {', '.join(paths)}")
            _set(given[name], option, value)
    # Listing each tokenizer's files reports a missing tokenizer before any flag is blamed.
    found = {name: Reference(path=path) for name, path in paths.items()}
    ranks = [name for name, each in found.items() if each.files and each.is_rank_file]
    if given[""] and not ranks:
        raise InputError(
            f"--{next(iter(given['']))}: without NAME= it is for rank files, and there is none"
        )
    return {
        name: {"path": path, **(given[""] if name in ranks else {}), **given[name]}
        for name, path in paths.items()
    }


def _set(given: dict[str, Any], option: str, value: str) -> None:
    """Set one option from its flag. Several of --split and --regex make a chain, in their order."""
    if option in ("split", "regex"):
        given.setdefault("split", []).append({option: value} if option == "regex" else value)
    elif option in given:
        raise InputError("it is given twice, and the first would be lost")
    else:
        given[option] = int(value) if option == "digits" and value.isdecimal() else value
