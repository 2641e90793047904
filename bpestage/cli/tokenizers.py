"""The commands that make and check tokenizers: train, verify and layout."""

import os
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from bpestage.cli.arguments import (
    SOURCES_HELP,
    add_options,
    add_part_flags,
    given_options,
    given_sources,
)
from bpestage.cli.commands import Commands, add_command, add_threads
from bpestage.core.errors import InputError, escaped
from bpestage.training.spec import CORPUS, PartSpec, PruneSpec, TrainingSpec


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("paths", nargs="*", metavar="SOURCE", help=SOURCES_HELP)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--force", action="store_true", help="Replace another tool's tokenizer in DIR."
    )
    add_options(parser, TrainingSpec)
    add_options(parser, PruneSpec, "prune.")
    add_part_flags(parser, PartSpec, "For a mixture.")
    parser.add_argument(
        "--base-special-token",
        dest="base_specials",
        action="append",
        metavar="TEXT[=ID]",
        help="A special token of the rank file that is extended. May be repeated.",
    )
    parser.add_argument(
        "--no-base-special-tokens", action="store_true", help="State that the rank file has none."
    )
    add_threads(parser)
    add_command(commands, "verify", verify).add_argument("folder", type=Path, metavar="DIR")
    add_command(commands, "layout", layout).add_argument("preset", help="such as cpp")


def _base(arguments: Namespace) -> Any:
    """The value of the option `extend`, with the special tokens that the flags state for it."""
    words, has_none = arguments.base_specials or [], arguments.no_base_special_tokens
    if not (words or has_none):
        return arguments.extend
    if not arguments.extend or (words and has_none):
        raise InputError(
            "with --extend, give either --no-base-special-tokens, or --base-special-token for"
            " each token"
        )
    return {"path": arguments.extend, "special_tokens": _tokens("--base-special-token", words)}


def _tokens(flag: str, words: list[str]) -> list[str] | dict[str, int]:
    """Parse the `TEXT[=ID]` words of a flag into a list of tokens, or a mapping to their IDs."""
    found = [match for word in words if (match := re.fullmatch(r"(?s)(.+)=(\d{1,9})", word))]
    placed = {match[1]: int(match[2]) for match in found}
    if 0 < len(placed) < len(words):
        raise InputError(f"{flag}: give each token once, with an ID for all of them or for none")
    return placed or words


def _training(arguments: Namespace) -> TrainingSpec:
    options = given_options(arguments, TrainingSpec)
    if scripts := given_options(arguments, PruneSpec, "prune."):
        if "prune" in options:
            raise InputError("give either --prune or --prune-script")
        options["prune"] = scripts
    if arguments.extend and "special_tokens" in options:
        options["special_tokens"] = _tokens("--special-token", options["special_tokens"])
    spec = TrainingSpec.of({**options, "extend": _base(arguments)})
    if arguments.paths or arguments.part or spec.needs_corpus or not spec.extend:
        corpus = CORPUS.parsed(given_sources(arguments, PartSpec))
        spec = TrainingSpec.of({**options, "extend": _base(arguments), "corpus": corpus})
    if not spec.gives_size(bool(spec.extend)):
        raise InputError("give --vocab-size, or with --extend, --add-tokens or --prune")
    return spec


def train(arguments: Namespace) -> None:
    """Train a tokenizer into a model folder, without the workflow."""
    from bpestage.api.train import train_into
    from bpestage.core.formats.manifest import read_manifest
    from bpestage.corpus.strays import skipped_note
    from bpestage.exchange.model_folder import pruned_note

    train_into(arguments.output, _training(arguments), arguments.threads, arguments.force)
    manifest = read_manifest(arguments.output)
    skipped = skipped_note(manifest["corpus"].get("skipped_files", {}))
    for note in filter(None, [skipped, pruned_note(manifest.get("pruned"))]):
        print(f"bpestage: {note}", file=sys.stderr)
    if reason := manifest.get("no_tokenizer_json_because"):
        print(f"bpestage: no tokenizer.json or tokenizer.tiktoken: {reason}", file=sys.stderr)
    elif reason := manifest["no_tiktoken_because"]:
        print(f"bpestage: no tokenizer.tiktoken: {reason}", file=sys.stderr)


def verify(arguments: Namespace) -> None:
    """Check a tokenizer's or a dataset's folder, or a single .bin file, against its manifest."""
    from bpestage.core.formats.manifest import NAME, beside, differences, read_manifest_file

    if arguments.folder.is_dir() and not os.path.lexists(arguments.folder / NAME):
        raise InputError(f"{arguments.folder}: no tokenizer or dataset, as it has no {NAME}")
    path = beside(arguments.folder) if arguments.folder.is_file() else arguments.folder / NAME
    manifest = read_manifest_file(path)
    if found := list(differences(path.parent, manifest)):
        raise InputError(f"{arguments.folder}: {'; '.join(found)}")
    print(escaped(f"{arguments.folder}: all {len(manifest['files'])} files match the manifest"))


def layout(arguments: Namespace) -> None:
    """Print a preset layout, as a start for your own."""
    from bpestage.training.design.layout_yaml import layout_file

    sys.stdout.buffer.write(layout_file(arguments.preset).read_bytes())
