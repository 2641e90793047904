"""The inspect command."""

from argparse import Namespace
from pathlib import Path

from bpestage.cli.arguments import add_options, reference_of
from bpestage.cli.commands import Commands, add_command, count
from bpestage.core.errors import escaped
from bpestage.tokenizer.exchange import hub
from bpestage.tokenizer.exchange.reference import Reference


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "inspect", inspect)
    parser.add_argument(
        "file", metavar="PATH", help="a result, its folder, a problem file, or hf:ORG/NAME"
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
    from bpestage.cli.views import view, view_tokenizer

    limit = arguments.limit or None
    if arguments.file.startswith(hub.PREFIX):
        lines = view_tokenizer(reference_of(arguments.file, arguments), limit)
    else:
        model = reference_of(arguments.model, arguments) if arguments.model else None
        lines = view(Path(arguments.file), limit, model)
    for line in lines:
        print(escaped(line))
