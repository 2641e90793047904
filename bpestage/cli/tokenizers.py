"""The commands that make and check tokenizers: train, verify and layout."""

import os
import re
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from bpestage.cli.arguments import (
    INTERNAL,
    SOURCES_HELP,
    Commands,
    add_command,
    add_pipeline_options,
    add_source_options,
    add_threads,
    count,
)
from bpestage.core.errors import InputError
from bpestage.training.portions import BALANCES
from bpestage.training.superword_settings import CAPS


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "train", train)
    parser.argument_default = SUPPRESS  # The defaults are those of `bpestage.train`.
    parser.add_argument("paths", nargs="*", metavar="SOURCE", help=SOURCES_HELP)
    _add_mixing_options(parser)
    parser.add_argument("--vocab-size", type=count, metavar="N")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--force", action="store_true", help="replace another tool's tokenizer in DIR"
    )
    add_pipeline_options(parser)
    parser.add_argument(
        "--role",
        dest="roles",
        action="append",
        type=_assignment,
        metavar="ROLE=TOKEN",
        help="such as eos=</s>; may be repeated",
    )
    parser.add_argument("--reserved-tokens", type=count, metavar="N", help="spare special tokens")
    parser.add_argument("--chat-template", metavar="FILE")
    parser.add_argument("--ties", choices=["bytes", "huggingface"], help="default: bytes")
    parser.add_argument("--max-token-bytes", type=count, metavar="N")
    parser.add_argument("--extend", metavar="MODEL", help="keep all of this tokenizer's IDs")
    parser.add_argument(
        "--base-special-token",
        dest="base_specials",
        action="append",
        metavar="TEXT[=ID]",
        help="a special token of the rank file that is extended; may be repeated",
    )
    parser.add_argument(
        "--no-base-special-tokens", action="store_true", help="state that the rank file has none"
    )
    parser.add_argument("--add-tokens", type=count, metavar="N", help="in place of --vocab-size")
    parser.add_argument("--prune", type=count, metavar="N", help="drop the base's least useful")
    parser.add_argument(
        "--script", dest="scripts", action="append", metavar="NAME", help="learn only these"
    )
    parser.add_argument("--layout", help="a preset, such as cpp, or a file")
    parser.add_argument("--superwords", type=count, metavar="N", help="learn so many across words")
    parser.add_argument("--max-token-words", type=count, metavar="N", help="default: 4; 0 for any")
    parser.add_argument("--superwords-across", action="append", choices=CAPS, help="lift this cap")
    parser.add_argument("--min-count", type=count, metavar="N", help="drop rarer pre-tokens")
    parser.add_argument(
        "--sample", type=float, metavar="SHARE", help="count this share of the corpus"
    )
    parser.add_argument("--seed", type=count, metavar="N", help="of the sample")
    parser.add_argument("--memory-mb", type=count, metavar="N", help="stop rather than pass this")
    add_source_options(parser)
    add_threads(parser)
    add_command(commands, "verify", verify).add_argument("folder", type=Path, metavar="DIR")
    add_command(commands, "layout", layout).add_argument("preset", help="such as cpp")


def _add_mixing_options(parser: ArgumentParser) -> None:
    for flag, metavar, meaning in [
        ("--part", "NAME=SOURCE", "of a mixture, in place of SOURCE; may be repeated"),
        ("--share", "NAME=SHARE", "of the bytes that a part is to have"),
        ("--ratio", "NAME=RATIO", "under parity: a part's bytes per token, relative to others'"),
    ]:
        parser.add_argument(flag, action="append", type=_assignment, metavar=metavar, help=meaning)
    parser.add_argument("--balance", choices=BALANCES, help="default: shares")


def _assignment(word: str) -> tuple[str, str]:
    name, _, value = word.partition("=")
    return name, value


def _corpus(options: dict[str, Any]) -> Any:
    """Takes the flags that give it out of `options`."""
    from bpestage.core.yaml_files import scalar

    paths, parts = options.pop("paths", []), options.pop("part", [])
    if bool(paths) == bool(parts) or not all(map(all, parts)):
        raise InputError("give either SOURCE..., or --part NAME=SOURCE for each part")
    mixture: dict[str, Any] = {n: {"paths": [p for m, p in parts if m == n]} for n, _ in parts}
    for key in ("share", "ratio"):
        for name, value in options.pop(key, []):
            if name not in mixture or key in mixture[name]:
                raise InputError(f"--{key}: expected each --part's name once, found {name!r}")
            mixture[name][key] = scalar(value)
    return paths or mixture


def _state_base_specials(options: dict[str, Any]) -> None:
    """Move the flags that give the base's special tokens into `extend`."""
    words, has_none = options.pop("base_specials", []), options.pop("no_base_special_tokens", False)
    if not (words or has_none):
        return
    placed = [found for word in words if (found := re.fullmatch(r"(?s)(.+)=(\d+)", word))]
    if "extend" not in options or (words and has_none) or 0 < len(placed) < len(words):
        raise InputError(
            "with --extend, give either --no-base-special-tokens, or --base-special-token for"
            " each token, with an ID for all of them or for none"
        )
    tokens = {found[1]: int(found[2]) for found in placed} or words
    options["extend"] = {"path": options["extend"], "special_tokens": tokens}


def train(arguments: Namespace) -> None:
    """Train a tokenizer into a model folder, without the workflow."""
    from bpestage.api.train import train
    from bpestage.core.formats.manifest import read_manifest
    from bpestage.corpus.paths import check_not_among
    from bpestage.corpus.strays import skipped_note
    from bpestage.tokenizer.exchange.model_folder import MODEL_FILES, check_replaceable

    options = {key: value for key, value in vars(arguments).items() if key not in INTERNAL}
    folder, force = options.pop("output"), options.pop("force", False)
    if not options.keys() & {"vocab_size", "add_tokens", "prune"}:
        raise InputError("give --vocab-size, or with --extend, --add-tokens or --prune")
    roles = options.pop("roles", [])
    if len(dict(roles)) < len(set(roles)):
        raise InputError("--role gives one role twice, and the first would be lost")
    outputs = [folder, *(folder / name for name in MODEL_FILES)]
    starts = [options[key] for key in ("extend", "layout") if key in options]
    check_not_among(starts, outputs, "what the training starts from")
    check_replaceable(folder, force)  # Now, and not after the training.
    corpus = _corpus(options)
    _state_base_specials(options)
    train(corpus, **options, roles=dict(roles), _outputs=outputs).save(folder, force=force)
    manifest = read_manifest(folder)
    if note := skipped_note(manifest["corpus"].get("skipped_files", {})):
        print(f"bpestage: {note}", file=sys.stderr)
    if reason := manifest.get("no_tokenizer_json_because"):
        print(f"bpestage: no tokenizer.json or tokenizer.tiktoken: {reason}", file=sys.stderr)
    elif reason := manifest["no_tiktoken_because"]:
        print(f"bpestage: no tokenizer.tiktoken: {reason}", file=sys.stderr)


def verify(arguments: Namespace) -> None:
    """Check a tokenizer's or a dataset's folder against its manifest."""
    from bpestage.core.formats.manifest import NAME, differences, read_manifest

    if arguments.folder.is_dir() and not os.path.lexists(arguments.folder / NAME):
        raise InputError(f"{arguments.folder}: no tokenizer or dataset, as it has no {NAME}")
    manifest = read_manifest(arguments.folder)
    if found := list(differences(arguments.folder, manifest)):
        raise InputError(f"{arguments.folder}: {'; '.join(found)}")
    print(f"{arguments.folder}: all {len(manifest['files'])} files match the manifest")


def layout(arguments: Namespace) -> None:
    """Print a preset layout, as a start for your own."""
    from bpestage.training.design.layout_yaml import layout_file

    sys.stdout.buffer.write(layout_file(arguments.preset).read_bytes())
