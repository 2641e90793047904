"""The commands encode, count and decode."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from bpestage.cli.arguments import (
    MODEL_HELP,
    SOURCES_HELP,
    add_options,
    add_part_flags,
    given_options,
    given_sources,
    reference_of,
)
from bpestage.cli.commands import Commands, add_command, add_force, add_threads
from bpestage.core.errors import InputError, naming
from bpestage.core.options import options_of
from bpestage.datasets.spec import SOURCES, BlendPart, DatasetSpec, Encoding
from bpestage.exchange.reference import Reference

# The options that choose, order or store the encoded documents.
_OF_THE_OUTPUT = (
    *("keep", "dedup", "min_tokens", "max_tokens", "tokens"),
    *("validation", "shuffle", "pack", "formats"),
)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "encode", encode)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("paths", nargs="*", metavar="SOURCE", help=SOURCES_HELP)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", help="A .parquet or .bin file, or a folder."
    )
    add_force(parser)
    parser.add_argument(
        "--text", metavar="STRING", help="Print this text's IDs, and write nothing."
    )
    add_options(parser, DatasetSpec)
    add_part_flags(parser, BlendPart, "For a blend.")
    add_options(parser, Reference)
    add_threads(parser)
    parser = add_command(commands, "count", count)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("paths", nargs="+", metavar="SOURCE", help=SOURCES_HELP)
    add_options(parser, DatasetSpec, without=_OF_THE_OUTPUT)
    add_options(parser, Reference)
    add_threads(parser)
    parser = add_command(commands, "decode", decode)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "tokens",
        nargs="+",
        metavar="TOKENS",
        help="IDs, or a .parquet, .bin or text file of them; - for standard input",
    )
    parser.add_argument(
        "--skip-special",
        action="store_true",
        help="Leave out special tokens, such as those that frame each document.",
    )
    add_options(parser, Reference)


def encode(arguments: Namespace) -> None:
    """Encode files into one .parquet or .bin, or a dataset's folder, without the workflow."""
    has_text = arguments.text is not None
    has_sources = bool(arguments.paths or arguments.part or arguments.share)
    if (has_sources, bool(arguments.output)) != (not has_text, not has_text):
        raise InputError("give either SOURCE... and -o OUT, or --text STRING")

    from bpestage.api.datasets import build_dataset, tokens_of
    from bpestage.datasets.encoding import DatasetEncoder

    options, model = given_options(arguments, DatasetSpec), reference_of(arguments.model, arguments)
    if has_text:
        if others := [key for key in options if key not in options_of(Encoding)]:
            flag = options_of(DatasetSpec)[others[0]].flag or f"--{others[0].replace('_', '-')}"
            raise InputError(f"{flag} applies to sources, not to --text")
        encoding = Encoding.of(options)
        encoder = DatasetEncoder(tokens_of(model, encoding), encoding)
        print(*encoder.encode_text(os.fsencode(arguments.text)).tolist())
        return
    if "pack" in options and "length" not in options["pack"]:
        raise InputError("--pack-method, --pad and --too-long need --pack LENGTH")
    options |= {"force": arguments.force, "threads": arguments.threads}
    sources = SOURCES.parsed(given_sources(arguments, BlendPart))
    _tell_losses(build_dataset(model.to_json(), sources, arguments.output, **options))


def count(arguments: Namespace) -> None:
    """Print the documents, bytes and tokens that `encode` would give, and write nothing."""
    from bpestage.api.datasets import count_corpus

    named = {"tokenizer": reference_of(arguments.model, arguments).to_json()}
    options = given_options(arguments, DatasetSpec) | named | {"sources": arguments.paths}
    figures = count_corpus(DatasetSpec.of(options), arguments.threads)
    for key in ("documents", "bytes", "tokens"):
        print(f"{key}\t{figures[key]}")
    _tell_losses(figures)


def _tell_losses(figures: dict[str, Any]) -> None:
    from bpestage.datasets.description import losses

    for note in losses(figures):
        print(f"bpestage: {note}", file=sys.stderr)


def decode(arguments: Namespace) -> None:
    """Print the bytes that IDs spell."""
    from bpestage.datasets.id_files import read_ids
    from bpestage.exchange.ancestors import decodable_digests
    from bpestage.exchange.model_folder import origin_of, read_model
    from bpestage.tokenizer.decoder import Decoder, Joiner

    reference = reference_of(arguments.model, arguments)
    vocabulary = read_model(reference)
    digests = decodable_digests(vocabulary.digest, origin_of(reference).fields)
    joiner = Joiner(Decoder(vocabulary, arguments.skip_special))
    for origin, position, ids in read_ids(arguments.tokens, vocabulary.dtype, digests):
        with naming(origin):
            sys.stdout.buffer.write(joiner.add(ids, position))
