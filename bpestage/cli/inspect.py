"""The inspect command."""

from argparse import Namespace
from pathlib import Path

from bpestage.cli.arguments import add_options, reference_of
from bpestage.cli.commands import Commands, add_command, count
from bpestage.core.errors import InputError, escaped
from bpestage.datasets.arrangement import TRAIN, VALIDATION
from bpestage.exchange import hub
from bpestage.exchange.reference import Reference


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "inspect", inspect)
    parser.add_argument(
        "file", metavar="PATH", help="a result, its folder, a problem file, or hf:ORG/NAME"
    )
    parser.add_argument("--model", help="the tokenizer of a dataset, unless its manifest finds it")
    parser.add_argument(
        "--row", type=count, metavar="N", help="show this row of a dataset's folder, counted from 0"
    )
    parser.add_argument(
        "--set", choices=(TRAIN, VALIDATION), help="the set that --row is in (default: train)"
    )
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
    from bpestage.cli.dataset_view import view_row
    from bpestage.cli.views import view, view_tokenizer

    limit = arguments.limit or None
    model = reference_of(arguments.model, arguments) if arguments.model else None
    if arguments.row is not None:
        lines = view_row(Path(arguments.file), arguments.set or TRAIN, arguments.row, limit, model)
    elif arguments.set:
        raise InputError("--set needs --row")
    elif arguments.file.startswith(hub.PREFIX):
        lines = view_tokenizer(reference_of(arguments.file, arguments), limit)
    else:
        lines = view(Path(arguments.file), limit, model)
    for line in lines:
        print(escaped(line))
