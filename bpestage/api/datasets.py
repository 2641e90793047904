"""`build_dataset`: the steps of a dataset in one process, without the workflow's cache."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bpestage.api.dataset_output import check_output, is_one_file, move_into, room_in
from bpestage.api.model import BPE
from bpestage.api.progress import Progress
from bpestage.core.errors import InputError
from bpestage.core.files import PathLike, replacing
from bpestage.core.formats import manifest
from bpestage.core.kinds import path_argument
from bpestage.core.options import taking
from bpestage.core.parallel import ordered_map, thread_count
from bpestage.core.version import VERSION
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.options import DEFAULT_SHARD_BYTES
from bpestage.corpus.paths import Paths
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Sources, describe_corpus
from bpestage.corpus.strays import with_skipped
from bpestage.datasets.arrangement import TRAIN, chunk_names, file_names
from bpestage.datasets.arranging import arrange
from bpestage.datasets.assembly import assemble
from bpestage.datasets.chunks import TOKENS, Chunks
from bpestage.datasets.description import assembling, chunk_counts, describe, provenance
from bpestage.datasets.encoding import TOTALS, DatasetEncoder, Encoded
from bpestage.datasets.gathering import gather
from bpestage.datasets.shards import write_shard
from bpestage.datasets.spec import DatasetSpec, Encoding
from bpestage.tokenizer.exchange.model_folder import read_model
from bpestage.tokenizer.exchange.reference import Reference
from bpestage.tokenizer.exchange.token_lists import read_token_list

_IN_MEMORY = "a tokenizer in memory"  # What a manifest calls a tokenizer without a path.


@taking(DatasetSpec, "tokenizer", "sources")
def build_dataset(
    tokenizer: BPE | PathLike | Mapping[str, Any],
    sources: Paths,
    output: PathLike,
    *,
    force: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Encode files into a dataset for a trainer, as `bpestage encode` does.

    Args:
        tokenizer: A `BPE`, or any name that `load` takes.
        sources: The files, folders or globs to encode.
        output: A folder, or one file whose name ends in `.parquet` or `.bin`. An earlier dataset
            there is replaced once the new one is whole.
        force: Whether to replace a Parquet file that another tool wrote.
        threads: The number of threads. Default: one for each core.
        progress: Whether to show a progress bar. Default: only on a terminal.
        {options}

    Returns:
        The dataset's figures, such as `documents`, `tokens` and `dtype`. For a folder, these are
        all the fields of its manifest.

    Examples:
        >>> _ = Path("notes.txt").write_text("slow low")
        >>> figures = build_dataset(model, "notes.txt", "tokens.bin", end_of_text="<e>")
        >>> figures["documents"], figures["tokens"], figures["dtype"]
        (1, 5, 'uint16')
    """
    output = path_argument("output", output)
    name = _IN_MEMORY if isinstance(tokenizer, BPE) else tokenizer
    spec = DatasetSpec.of({**_for_output(output, options), "tokenizer": name, "sources": sources})
    if isinstance(tokenizer, BPE):
        encoder, files, commit = DatasetEncoder(tokenizer._vocabulary, spec.encoding), [], None
    else:
        named = Reference.named(spec.tokenizer)
        encoder, files, commit = encoder_of(named, spec.encoding), named.files, named.commit
    pad, threads = encoder.id_of("pad", spec.arrangement.pad), thread_count(threads)
    is_file = is_one_file(output)
    listing = list_corpus(spec.sources, spec.reading, [] if is_file else [output])
    check_output(output, [source.path for source in listing.sources], files, force)

    with Progress(progress).bar("Encoding", listing.total_bytes, "B") as advance:
        reader = Reader(encoder.cuts, spec.reading, advance)
        encoded = encoder.encode(reader.batches(listing.sources), threads)
        if is_file and not spec.arrangement.is_needed:
            figures = _stream(encoder, encoded, output)
            return {**figures, "corpus": with_skipped({}, listing.skipped, reader.skipped_files)}
        with room_in(output.parent if is_file else output) as scratch:
            shard = _new_folder(scratch, "shard")
            write_shard(shard, encoder, encoded, reader.skipped_files)
            read = Sources.of(reader.sources)
            size = 0 if is_file else read.text_bytes(spec.reading)
            counts = chunk_counts(spec, [size], DEFAULT_SHARD_BYTES)
            figures, written = _arrange_and_assemble(scratch, shard, spec, counts, pad, threads)
            corpus = with_skipped(describe_corpus([read]), listing.skipped)
            described = describe(scratch, figures, provenance(spec, corpus, commit, VERSION))
            if is_file:
                written.get("tokens.bin", next(iter(written.values()))).replace(output)
            else:
                move_into(output, written | {manifest.NAME: scratch / manifest.NAME}, scratch)
            return described


def encoder_of(named: Reference, options: Encoding) -> DatasetEncoder:
    is_list = options.encoder == "longest_match" and named.is_token_list
    return DatasetEncoder(read_token_list(named.place) if is_list else read_model(named), options)


def _for_output(output: Path, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the format that a single file's name gives."""
    if not is_one_file(output):
        if output.suffix and not output.is_dir():
            raise InputError(f"{output}: the name must end in .parquet or .bin, or be a folder's")
        return options
    if options.get("formats") or options.get("validation"):
        raise InputError(f"{output}: `formats` and `validation` make several files; name a folder")
    return {**options, "formats": [output.suffix[1:]]}


def _stream(encoder: DatasetEncoder, encoded: Iterable[Encoded], output: Path) -> dict[str, Any]:
    """Write the documents straight into one file, since nothing needs arranging."""
    totals = Counter[str]()

    def counting() -> Iterator[Encoded]:
        for each in encoded:
            totals.update(each.totals)
            yield each

    write = encoder.write_bin if output.suffix == ".bin" else encoder.write_parquet
    with replacing(output) as temporary:
        write(temporary, counting())
    return {"dtype": encoder.dtype.name, **{name: totals[name] for name in TOTALS}}


def _arrange_and_assemble(
    scratch: Path,
    shard: Path,
    spec: DatasetSpec,
    counts: Mapping[str, int],
    pad: int | None,
    threads: int,
) -> tuple[dict[str, Any], dict[str, Path]]:
    """Build the chunks and flat files. Returns the dataset's figures, and its files by name."""
    shards, chunks = Chunks([shard]), {TRAIN: [shard]}
    if spec.arrangement.is_needed:
        arranged = _new_folder(scratch, "arranged")
        arrange(arranged, shards, spec.arrangement, counts, pad)
        chunks = {
            split: [_new_folder(scratch, name) for name in chunk_names(split, count)]
            for split, count in counts.items()
        }
        folders = [folder for each in chunks.values() for folder in each]
        list(ordered_map(lambda f: gather(f, shards, arranged, f.name), folders, threads))
    whole = _new_folder(scratch, "whole")
    splits = {split: Chunks(each) for split, each in chunks.items()}
    figures = assemble(whole, shards, splits, **assembling(spec, counts))
    tables = {split: [folder / TOKENS for folder in each] for split, each in chunks.items()}
    return figures, file_names(tables, counts, spec.formats, whole.joinpath)


def _new_folder(parent: Path, name: str) -> Path:
    (parent / name).mkdir()
    return parent / name
