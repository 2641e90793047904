"""Declares a command. This module imports little, so that a simple command starts at once."""

import argparse
from collections.abc import Callable
from typing import Any

from bpestage.core.errors import InputError

Commands = Any  # argparse does not name the type of `add_subparsers()`.


def add_command(
    commands: Commands, name: str, function: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    """Add a command, with its function's docstring as the help."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=function.__doc__, description=function.__doc__, allow_abbrev=False
    )
    parser.register("action", None, _Once)
    parser.set_defaults(command=function, given=frozenset(), refuse=parser.error)
    return parser


class _Once(argparse.Action):
    """Stores a flag's value, and refuses a second, different one. argparse would drop the first."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if self.dest in namespace.given and getattr(namespace, self.dest) != value:
            raise InputError(f"{flag} is given twice, and the first would be lost")
        namespace.given |= {self.dest}
        setattr(namespace, self.dest, value)


def count(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, found {word!r}")
    return int(word)


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="Replace files that another tool wrote or edited."
    )


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=count, metavar="N", help="Default: one for each core.")
