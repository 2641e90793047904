"""The commands encode and decode."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from bpestage.cli.arguments import (
    MODEL_HELP,
    SOURCES_HELP,
    Commands,
    add_command,
    add_pipeline_options,
    add_source_options,
    add_threads,
    reference_of,
)
from bpestage.errors import InputError, naming


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "encode", encode)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_pipeline_options(parser)
    parser.add_argument("paths", nargs="*", metavar="SOURCE", help=SOURCES_HELP)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="a .parquet or .bin file")
    parser.add_argument("--text", metavar="STRING", help="print this text's IDs instead")
    parser.add_argument("--end-of-text", metavar="TOKEN", help="follows each document")
    parser.add_argument(
        "--allow-special", action="store_true", help="find special tokens in the text"
    )
    add_source_options(parser)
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


def encode(arguments: Namespace) -> None:
    """Encode files into one .parquet or .bin, without the workflow."""
    has_text, output = arguments.text is not None, arguments.output
    if (bool(arguments.paths), bool(output)) != (not has_text, not has_text):
        raise InputError("give either SOURCE... and -o OUT, or --text STRING")
    if output and output.suffix not in (".parquet", ".bin"):
        raise InputError(f"{output}: the name must end in .parquet or .bin")

    from bpestage import progress
    from bpestage.corpus.paths import check_not_among, find_corpus, reading_of, total_bytes
    from bpestage.datasets.encoding import DatasetEncoder
    from bpestage.exchange.model_folder import MODEL_FILES, read_model
    from bpestage.files import replacing
    from bpestage.parallel import thread_count
    from bpestage.store.store import Store

    reading = reading_of(vars(arguments))
    if has_text and (reading.text_field or reading.include or reading.exclude):
        raise InputError("--text-field, --include and --exclude apply to sources, not to --text")
    model = reference_of(arguments.model, arguments)
    encoder = DatasetEncoder.of_bpe(
        read_model(model), arguments.end_of_text, arguments.allow_special
    )
    if has_text:
        print(*encoder.encode_text(os.fsencode(arguments.text)).tolist())
        return
    paths = [file.path for file in find_corpus(arguments.paths, reading)]
    check_not_among(paths, [output], "the sources")
    is_in_a_model = (output.parent / "vocab.parquet").exists()
    beside = [
        output.parent / name
        for name in (*MODEL_FILES, "counts.parquet", "audit.parquet")
        if is_in_a_model
    ]
    check_not_among([*model.files, *beside], [output], "a model's files")
    if Store.holding(output):
        raise InputError(f"{output}: it is a result of the workflow; choose another name")
    threads = thread_count(arguments.threads)
    with (
        replacing(output) as temporary,
        progress.bar("Encoding", total_bytes(paths), "B") as advance,
    ):
        encoder.write(paths, reading, {output.suffix[1:]: temporary}, threads, advance)


def decode(arguments: Namespace) -> None:
    """Print the bytes that IDs spell."""
    from bpestage.datasets.id_files import read_ids
    from bpestage.exchange.model_folder import read_model
    from bpestage.tokenizer.decoder import Decoder

    vocabulary = read_model(reference_of(arguments.model, arguments))
    decoder = Decoder(vocabulary)
    lead = decoder.lead
    for origin, position, ids in read_ids(arguments.tokens, vocabulary):
        with naming(origin):
            data = decoder.decode(ids, position)
        sys.stdout.buffer.write(data.removeprefix(lead))
        lead = b"" if data else lead
