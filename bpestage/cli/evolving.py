"""The commands for a new version of a tokenizer: diff and transplant."""

import sys
from argparse import Namespace
from pathlib import Path

from bpestage.adapting.transplant.spec import TransplantSpec
from bpestage.cli import diff_view, named
from bpestage.cli.arguments import MODEL_HELP, add_options, given_options, reference_of
from bpestage.cli.commands import Commands, add_command, add_force
from bpestage.core.errors import escaped
from bpestage.evaluation.report.spec import ComparisonSpec
from bpestage.exchange.reference import Reference


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "diff", diff)
    parser.add_argument("old", metavar="OLD", help=f"{MODEL_HELP}; its NAME in flags is `old`")
    parser.add_argument("new", metavar="NEW", help="likewise; its NAME in flags is `new`")
    named.add_texts(parser, required=False)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE.parquet", help="write the map of IDs"
    )
    add_force(parser)
    named.add_tokenizer_options(parser)
    add_options(parser, ComparisonSpec)

    parser = add_command(commands, "transplant", transplant)
    parser.add_argument(
        "model",
        metavar="LANGUAGE_MODEL",
        help="a folder with safetensors weights and their tokenizer, or hf:ORG/NAME",
    )
    parser.add_argument("tokenizer", metavar="TOKENIZER", help=MODEL_HELP)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    add_force(parser)
    add_options(parser, TransplantSpec)
    add_options(parser, Reference)


def diff(arguments: Namespace) -> None:
    """Show what changed between two tokenizers. The exit status is 1 if they are incompatible."""
    from bpestage.adapting.changes import INCOMPATIBLE
    from bpestage.api.diff import diff

    paths = {"old": arguments.old, "new": arguments.new}
    found = diff(
        *named.references(paths, arguments.options).values(),
        on=arguments.on and named.texts_of(arguments.on),
        output=arguments.output,
        force=arguments.force,
        **given_options(arguments, ComparisonSpec),
    )
    for line in diff_view.lines(found):
        print(line)
    if found["verdict"] == INCOMPATIBLE:
        sys.exit(1)


def transplant(arguments: Namespace) -> None:
    """Give a language model another tokenizer, and write a folder that transformers loads."""
    from bpestage.api.transplant import transplant

    done = transplant(
        arguments.model,
        reference_of(arguments.tokenizer, arguments).to_json(),
        arguments.output,
        force=arguments.force,
        **given_options(arguments, TransplantSpec),
    )
    print(
        escaped(
            f"{arguments.output}: {done['kept']:,} tokens keep their rows, and {done['new']:,} are"
            f" new. The model's vocab_size is {done['vocab_size']:,}."
        )
    )
    for kind, names in done.get("left_out", {}).items():
        print(escaped(f"Left out as {kind}: {', '.join(names)}"))
    if bits := done.get("bits_per_byte"):
        figures = ", ".join(f"{value:.3f} {model}" for model, value in bits.items())
        kept = "tuned" if bits["tuned"] < bits["transplanted"] else "untuned"
        print(f"Bits per byte on held-out text: {figures}. The {kept} rows are kept.")
    elif done["new"]:
        print("The new rows are untrained. For a causal model, --tune TEXT trains them.")
