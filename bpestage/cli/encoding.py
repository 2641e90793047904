"""The commands encode and decode."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from bpestage.cli.arguments import (
    MODEL_HELP,
    SOURCES_HELP,
    Commands,
    add_command,
    add_pipeline_options,
    add_source_options,
    add_threads,
    count,
    reference_of,
)
from bpestage.core.errors import InputError, naming
from bpestage.datasets.arrangement import FORMATS, METHODS

_FOR_SOURCES = (
    *("text_field", "missing_text", "quoting", "include", "exclude"),
    *("keep", "validation", "shuffle", "pack", "formats"),
)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "encode", encode)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_pipeline_options(parser)
    parser.add_argument("paths", nargs="*", metavar="SOURCE", help=SOURCES_HELP)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", help="a .parquet or .bin file, or a folder"
    )
    parser.add_argument("--force", action="store_true", help="replace another tool's file at OUT")
    parser.add_argument("--text", metavar="STRING", help="print this text's IDs instead")
    parser.add_argument("--begin-of-text", metavar="TOKEN", help="comes before each document")
    parser.add_argument("--end-of-text", metavar="TOKEN", help="follows each document")
    parser.add_argument(
        "--allow-special", action="store_true", help="find special tokens in the text"
    )
    add_source_options(parser)
    _add_arranging_options(parser)
    add_threads(parser)
    parser = add_command(commands, "decode", decode)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_pipeline_options(parser)
    parser.add_argument(
        "tokens",
        nargs="+",
        metavar="TOKENS",
        help="IDs, or a .parquet, .bin or text file of them; - for standard input",
    )


def _add_arranging_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--keep", action="append", metavar="FIELD", help="as a column; may be repeated")
    add("--validation", type=float, metavar="SHARE", help="of the documents; needs a folder")
    add("--shuffle", type=count, metavar="SEED")
    add("--pack", type=count, metavar="LENGTH", help="into rows of this many tokens")
    add("--pack-method", choices=METHODS, help="default: best_fit with --pad, else concat")
    add("--pad", metavar="TOKEN", help="fills up a packed row")
    add("--format", dest="formats", action="append", choices=FORMATS, help="of a folder's files")


def encode(arguments: Namespace) -> None:
    """Encode files into one .parquet or .bin, or a dataset's folder, without the workflow."""
    has_text = arguments.text is not None
    if (bool(arguments.paths), bool(arguments.output)) != (not has_text, not has_text):
        raise InputError("give either SOURCE... and -o OUT, or --text STRING")

    from bpestage.api.datasets import encode_sources
    from bpestage.datasets.encoding import DatasetEncoder
    from bpestage.tokenizer.exchange.model_folder import read_model

    settings, model = _settings_of(arguments), reference_of(arguments.model, arguments)
    if not has_text:
        paths, output = arguments.paths, arguments.output
        for note in encode_sources(
            model, paths, output, settings, arguments.threads, arguments.force
        ):
            print(f"bpestage: {note}", file=sys.stderr)
        return
    for key in (key for key in _FOR_SOURCES if key in settings):
        flag = key.removesuffix("s").replace("_", "-")
        raise InputError(f"--{flag} applies to sources, not to --text")
    encoder = DatasetEncoder.of_bpe(read_model(model), settings, arguments.allow_special)
    print(*encoder.encode_text(os.fsencode(arguments.text)).tolist())


def _settings_of(arguments: Namespace) -> dict[str, Any]:
    """The flags as a dataset's keys."""
    keys = (*_FOR_SOURCES, "begin_of_text", "end_of_text", "allow_special")
    settings = {key: value for key in keys if (value := getattr(arguments, key)) not in (None, [])}
    pack = {"length": arguments.pack, "method": arguments.pack_method, "pad": arguments.pad}
    if arguments.pack is not None:
        settings["pack"] = pack
    elif any(pack.values()):
        raise InputError("--pack-method and --pad need --pack LENGTH")
    return settings


def decode(arguments: Namespace) -> None:
    """Print the bytes that IDs spell."""
    from bpestage.datasets.id_files import read_ids
    from bpestage.tokenizer.decoder import Decoder
    from bpestage.tokenizer.exchange.model_folder import read_model

    vocabulary = read_model(reference_of(arguments.model, arguments))
    decoder = Decoder(vocabulary)
    lead = decoder.lead
    for origin, position, ids in read_ids(arguments.tokens, vocabulary):
        with naming(origin):
            data = decoder.decode(ids, position)
        sys.stdout.buffer.write(data.removeprefix(lead))
        lead = b"" if data else lead
