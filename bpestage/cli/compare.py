"""The compare command."""

from argparse import Namespace
from pathlib import Path

from bpestage.cli import named
from bpestage.cli.arguments import add_options, given_options
from bpestage.cli.commands import Commands, add_command, add_force, add_threads
from bpestage.evaluation.report.spec import ComparisonSpec


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "compare", compare)
    named.add_tokenizers(parser)
    named.add_texts(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, metavar="PAGE.html", help="write the page")
    parser.add_argument("--metrics", type=Path, metavar="FILE.json", help="write the figures")
    add_force(parser)
    add_options(parser, ComparisonSpec)
    add_threads(parser)


def compare(arguments: Namespace) -> None:
    """Measure tokenizers side by side and rank them, without the workflow."""
    from bpestage.api.compare import compare
    from bpestage.evaluation.report import printout

    metrics = compare(
        named.tokenizers_of(arguments),
        named.texts_of(arguments.on),
        output=arguments.output,
        metrics=arguments.metrics,
        force=arguments.force,
        threads=arguments.threads,
        **given_options(arguments, ComparisonSpec),
    )
    page = arguments.output
    details = f"The details are in {page}." if page else "For the details, add -o PAGE.html."
    for line in printout.lines(metrics, details):
        print(line)
