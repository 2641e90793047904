"""The inspect command."""

from argparse import Namespace
from pathlib import Path

from bpestage.cli.arguments import add_options, reference_of
from bpestage.cli.commands import Commands, add_command, count
from bpestage.tokenizer.exchange.reference import Reference


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "inspect", inspect)
    parser.add_argument(
        "file", type=Path, metavar="PATH", help="a result, its folder, or a problem file"
    )
    parser.add_argument("--model", help="the tokenizer of a dataset, unless its manifest finds it")
    add_options(parser, Reference)
    parser.add_argument(
        "--limit",
        type=count,
        default=40,
        metavar="N",
        help="rows, and tokens in a row, to show; 0 for all (default: %(default)s)",
    )


def inspect(arguments: Namespace) -> None:
    """Show any artifact, with tokens as text."""
    from bpestage.cli.views import view

    model = reference_of(arguments.model, arguments) if arguments.model else None
    for line in view(arguments.file, arguments.limit or None, model):
        print(line)
