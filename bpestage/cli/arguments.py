"""What the commands' parsers share."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bpestage.core.errors import InputError
from bpestage.text.splits import DEFAULT, PATTERNS

if TYPE_CHECKING:
    from bpestage.tokenizer.exchange.reference import Reference

Commands = Any  # argparse does not name the type of `add_subparsers()`.

INTERNAL = ("command", "given", "refuse")  # Of the parsed arguments, those that are no flags.
MODEL_HELP = "a model folder, a tokenizer's file, or hf:ORG/NAME"
SOURCES_HELP = "files, folders or globs; - for standard input"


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
    """Stores a flag's value. argparse alone would drop the first of two."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if self.dest in namespace.given and getattr(namespace, self.dest) != value:
            raise InputError(f"{flag} is given twice, and the first would be lost")
        namespace.given |= {self.dest}
        setattr(namespace, self.dest, value)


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
        "--text-field",
        action="append",
        metavar="NAME",
        help="of records, such as body.text (default: text); several are joined",
    )
    parser.add_argument(
        "--missing-text",
        choices=["error", "skip"],
        help="what a record without text does (default: error)",
    )
    parser.add_argument(
        "--quoting", choices=["csv", "none"], help="whether a TSV or CSV quotes its fields"
    )


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    """Several of --split and --regex make a chain, in their order."""
    parser.add_argument(
        "--split",
        action="append",
        type=str.lower,
        choices=PATTERNS,
        help=f"default: the model's, or without one {DEFAULT}; an unknown rank file needs it",
    )
    parser.add_argument(
        "--regex",
        dest="split",
        action="append",
        type=lambda regex: {"regex": regex},
        metavar="PATTERN",
        help="a split of your own; each further split cuts the pre-tokens of the one before",
    )
    parser.add_argument(
        "--digits", type=count, metavar="N", help="the most in one pre-token: 1 to 3"
    )
    parser.add_argument("--normalize", type=str.lower, choices=["nfc", "nfkc"])
    parser.add_argument(
        "--special-token",
        dest="special_tokens",
        action="append",
        metavar="TEXT",
        help="may be repeated",
    )


def reference_of(model: str, arguments: argparse.Namespace) -> "Reference":
    """The model, with the options that a rank file needs."""
    from bpestage.tokenizer.exchange.reference import Reference

    return Reference(
        model, arguments.split, arguments.digits, arguments.normalize, arguments.special_tokens
    )
