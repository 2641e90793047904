"""The explain command."""

import os
from argparse import Namespace
from pathlib import Path

from bpestage.cli.arguments import add_options, reference_of
from bpestage.cli.commands import Commands, add_command, count
from bpestage.core.errors import InputError
from bpestage.exchange.reference import Reference


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "explain", explain)
    parser.add_argument("result", metavar="PATH", help="a problem's results folder, or a model")
    add_options(parser, Reference)
    parser.add_argument("--query", type=count, metavar="N", help="of a problem, counted from 0")
    parser.add_argument("--text", metavar="STRING", help="for a model")
    parser.add_argument(
        "--allow-special", action="store_true", help="find special tokens in the text"
    )


def explain(arguments: Namespace) -> None:
    """Show why a query or a text has its tokens: the pre-tokens, and the merges or the matches."""
    from bpestage.cli import explanations

    if (arguments.query is None) == (arguments.text is None):
        raise InputError(
            "give either a problem's folder and --query N, or a model and --text STRING"
        )
    if arguments.query is None:
        text = os.fsencode(arguments.text)
        lines = explanations.of_text(
            reference_of(arguments.result, arguments), text, arguments.allow_special
        )
    else:
        lines = explanations.of_query(Path(arguments.result), arguments.query)
    for line in lines:
        print(line)
