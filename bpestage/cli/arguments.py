"""Gives options their flags, and collects the flags' values again."""

import argparse
from collections.abc import Container
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.kinds import Choice, Either, Kind, ListOf, Named, Off, Switch
from bpestage.core.options import Keys, Option, Options, options_of
from bpestage.exchange.reference import Reference
from bpestage.text.splits import PATTERNS

MODEL_HELP = "a model folder, a tokenizer's file, or hf:ORG/NAME"
SOURCES_HELP = "files, folders or globs; - for standard input"


def add_options(
    parser: argparse.ArgumentParser,
    group: type[Options],
    prefix: str = "",
    without: Container[str] = (),
) -> None:
    """Give each option of a group its flag. `given_options` collects their values again."""
    for name, declared in options_of(group).items():
        if name in without:
            continue
        kind, flag = declared.kind, declared.flag or f"--{name.replace('_', '-')}"
        kinds = kind.kinds if isinstance(kind, Either) else [kind]
        kind = next(each for each in kinds if not isinstance(each, Off))
        if name == "split":
            _add_split_flags(parser, declared)
        elif isinstance(kind, Keys):
            add_options(parser, kind.group, f"{name}.")
        elif declared.flag is not None:
            shape = _shape_of(kind, declared.metavar)
            again = " May be repeated." if shape.get("action") == "append" else ""
            has_default = declared.shown_default or declared.default not in (None, (), False)
            default = f" Default: {declared.default_in_words}." if has_default else ""
            has_off = any(isinstance(each, Off) for each in kinds)
            flags = parser.add_mutually_exclusive_group() if has_off else parser
            stored: dict[str, Any] = {"dest": prefix + name, "default": None}
            flags.add_argument(flag, help=declared.help + again + default, **stored, **shape)
            if has_off:
                off = f"Set {flag} to false."
                flags.add_argument(f"--no-{flag[2:]}", action="store_false", help=off, **stored)


def _shape_of(kind: Kind, metavar: str) -> dict[str, Any]:
    """The arguments of `add_argument` that an option's kind decides."""
    if isinstance(kind, Switch):
        return {"action": "store_true"}
    if isinstance(kind, ListOf):
        return {**_shape_of(kind.item, metavar), "action": "append"}
    if isinstance(kind, Named):
        return {"action": "append", "type": assignment, "metavar": metavar}
    choices = f"{{{','.join(kind.names)}}}" if isinstance(kind, Choice) else "N"
    return {"type": kind.parsed, "metavar": metavar or choices}


def _add_split_flags(parser: argparse.ArgumentParser, declared: Option) -> None:
    """Add --split and --regex. Giving several of them makes a chain, in the order given."""
    parser.add_argument(
        "--split",
        action="append",
        metavar=f"{{{','.join(PATTERNS)}}}",
        help=f"{declared.help} Default: {declared.default_in_words}.",
    )
    parser.add_argument(
        "--regex",
        dest="split",
        action="append",
        type=lambda regex: {"regex": regex},
        metavar="PATTERN",
        help="A pattern of your own, in place of --split or after it.",
    )


def assignment(word: str) -> tuple[str, str]:
    name, _, value = word.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {excerpt(word)}")
    return name, value


def given_options(
    arguments: argparse.Namespace, group: type[Options], prefix: str = ""
) -> dict[str, Any]:
    """The values of a group's flags that were given, as a config would have them."""
    given = {}
    for name, declared in options_of(group).items():
        value = getattr(arguments, prefix + name, None)
        if isinstance(declared.kind, Keys):
            value = given_options(arguments, declared.kind.group, f"{name}.") or None
        elif isinstance(declared.kind, Named) and value:
            if len(dict(value)) < len(set(value)):
                raise InputError(
                    f"{declared.flag} gives one name twice, and the first would be lost"
                )
            value = dict(value)
        if value is not None:
            given[name] = value
    return given


def add_part_flags(parser: argparse.ArgumentParser, part: type[Options], purpose: str) -> None:
    """Add the flags that give a corpus in named parts. `given_sources` collects their values."""
    for key in _part_keys(part):
        flag, value = ("part", "SOURCE") if key == "paths" else (key, key.upper())
        parser.add_argument(
            f"--{flag}",
            action="append",
            default=[],
            type=assignment,
            metavar=f"NAME={value}",
            help=f"{purpose} {options_of(part)[key].help}",
        )


def given_sources(arguments: argparse.Namespace, part: type[Options]) -> Any:
    """The paths of SOURCE..., or else a mapping from each --part's name to its keys."""
    paths, parts = arguments.paths, arguments.part
    if bool(paths) == bool(parts):
        raise InputError("give either SOURCE..., or --part NAME=SOURCE for each part")
    named: dict[str, Any] = {n: {"paths": [p for m, p in parts if m == n]} for n, _ in parts}
    for key in _part_keys(part)[1:]:
        for name, value in getattr(arguments, key):
            if name not in named or key in named[name]:
                raise InputError(f"--{key}: expected each --part's name once, found {name!r}")
            named[name][key] = value
    return paths or named


def _part_keys(part: type[Options]) -> list[str]:
    return [key for key in ("paths", "share", "ratio") if key in options_of(part)]


def reference_of(model: str, arguments: argparse.Namespace) -> Reference:
    return Reference.of({**given_options(arguments, Reference), "path": model})
