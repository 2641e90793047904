"""What the commands' parsers share."""

import argparse
from collections.abc import Callable
from typing import Any

Commands = Any  # argparse does not name the type of `add_subparsers()`.


def add_command(
    commands: Commands, name: str, function: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    """Add a command, with its function's docstring as the help."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=function.__doc__, description=function.__doc__, allow_abbrev=False
    )
    parser.set_defaults(command=function)
    return parser


def count(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, found {word!r}")
    return int(word)


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=count, metavar="N", help="default: every core")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    for flag in ("--include", "--exclude"):
        parser.add_argument(
            flag, action="append", default=[], metavar="GLOB", help="may be repeated"
        )
    parser.add_argument(
        "--text-field", metavar="NAME", help="in JSON Lines and Parquet (default: text)"
    )
