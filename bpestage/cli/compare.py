"""The compare command."""

from argparse import Namespace
from pathlib import Path

from bpestage.cli import named
from bpestage.cli.arguments import (
    MODEL_HELP,
    Commands,
    add_command,
    add_options,
    add_threads,
    given_options,
)
from bpestage.core.errors import InputError, excerpt
from bpestage.training.report.spec import ComparisonSpec


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "compare", compare)
    parser.add_argument("models", nargs="+", metavar="[NAME=]MODEL", help=MODEL_HELP)
    named.add_texts(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, metavar="PAGE.html", help="write the page")
    parser.add_argument("--metrics", type=Path, metavar="FILE.json", help="write the figures")
    named.add_tokenizer_options(parser)
    add_options(parser, ComparisonSpec)
    add_threads(parser)


def compare(arguments: Namespace) -> None:
    """Measure tokenizers side by side, without the workflow."""
    from bpestage.api.compare import compare
    from bpestage.training.report import printout

    paths: dict[str, str] = {}
    for name, path in named.named_paths(arguments.models):
        if name in paths:
            raise InputError(f"two tokenizers are named {excerpt(name)}")
        paths[name] = path
    metrics = compare(
        named.references(paths, arguments.options),
        named.texts_of(arguments.on),
        output=arguments.output,
        metrics=arguments.metrics,
        threads=arguments.threads,
        **given_options(arguments, ComparisonSpec),
    )
    for line in printout.lines(metrics):
        print(line)
