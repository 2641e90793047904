"""`build_dataset` runs a dataset's steps in one process, and `open_dataset` reads the result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bpestage.api.dataset_output import check_output, is_one_file, move_into_folder, move_to_file
from bpestage.api.model import Model
from bpestage.api.progress import Progress
from bpestage.core.digests import DigestingFile
from bpestage.core.errors import InputError
from bpestage.core.files import PathLike
from bpestage.core.formats import manifest
from bpestage.core.kinds import path_argument
from bpestage.core.options import taking
from bpestage.core.outputs import scratch_in
from bpestage.core.parallel import ordered_map, thread_count
from bpestage.core.version import VERSION
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.options import DEFAULT_SHARD_BYTES
from bpestage.corpus.paths import Paths
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Sources, describe_corpus
from bpestage.corpus.strays import with_skipped
from bpestage.datasets.accounts import empty_set
from bpestage.datasets.arrangement import SKIPPED, TRAIN, chunk_names, file_names
from bpestage.datasets.arranging import arrange
from bpestage.datasets.assembly import assemble
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.chunks import TOKENS, Chunks
from bpestage.datasets.description import assembling, chunk_counts, describe, provenance
from bpestage.datasets.encoded import TOTALS, Encoded
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.datasets.frame import Frame
from bpestage.datasets.gathering import gather
from bpestage.datasets.reading import Dataset
from bpestage.datasets.shards import write_shard
from bpestage.datasets.spec import DatasetSpec, Encoding
from bpestage.tokenizer.exchange.model_folder import read_model
from bpestage.tokenizer.exchange.reference import Reference
from bpestage.tokenizer.exchange.token_lists import TokenList, read_token_list
from bpestage.tokenizer.vocabulary import Vocabulary

_IN_MEMORY = "a tokenizer in memory"  # What a manifest calls a tokenizer without a path.


@taking(DatasetSpec, "tokenizer", "sources")
def build_dataset(
    tokenizer: Model | PathLike | Mapping[str, Any],
    sources: Paths | Mapping[str, Any],
    output: PathLike,
    *,
    force: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Encode files into a dataset for a trainer, as `bpestage encode` does.

    Args:
        tokenizer: A `Model`, or any name that `load` takes.
        sources: The files, folders or globs to encode. For a blend, it is a mapping such as
            `{"web": {"paths": "data/web", "share": 0.7}, ...}`.
        output: A folder, or one file whose name ends in `.parquet` or `.bin`. An earlier dataset
            there is replaced once the new one is whole.
        force: Whether to replace files that another tool wrote, or that were edited.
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
    name = _IN_MEMORY if isinstance(tokenizer, Model) else tokenizer
    spec = DatasetSpec.of({**_for_output(output, options), "tokenizer": name, "sources": sources})
    wanted, parts, threads = spec.arrangement, spec.parts, thread_count(threads)
    tokens, files, commit = _tokenizer_of(tokenizer, spec)
    chats, frame = None, Frame()
    if isinstance(tokens, Vocabulary):
        chats, frame = ChatSettings.of(spec, tokens.pipeline), Frame.of(spec, tokens.pipeline)
    encoder = DatasetEncoder(tokens, spec.encoding, chats, frame)
    pad, is_file = encoder.id_of("pad", wanted.pad), is_one_file(output)
    if chats and chats.train_on != "all" and output.suffix == ".bin":
        raise InputError(f"{output}: a chat's labels need a file beside the tokens; name a folder")
    outputs = [] if is_file else [output]
    listings = [list_corpus(part.paths, part.reading, outputs) for part in parts.values()]
    paths = [source.path for listing in listings for source in listing.sources]
    check_output(output, paths, files, force)
    skipped = [listing.skipped for listing in listings]

    totals = [listing.total_bytes for listing in listings]
    size = None if None in totals else sum(filter(None, totals))
    with (
        scratch_in(*([output.parent, output.name] if is_file else [output])) as scratch,
        Progress(progress).bar("Encoding", size, "B") as advance,
    ):
        readers = [Reader(encoder.cuts, part.reading, advance) for part in parts.values()]
        encoded = [
            encoder.encode(reader.batches(listing.sources), threads, reader.reading)
            for reader, listing in zip(readers, listings, strict=True)
        ]
        if is_file and not wanted.is_needed:
            figures, written = _stream(
                scratch / f"whole{output.suffix}", encoder, encoded[0], readers[0]
            )
        else:
            shards = [_new_folder(scratch, f"shard-{i}") for i in range(len(parts))]
            for shard, reader, batches in zip(shards, readers, encoded, strict=True):
                write_shard(shard, encoder, batches, reader.skipped_files)
            sizes = [Sources.of(each.sources).text_bytes(each.reading) for each in readers]
            counts = {TRAIN: 1} if is_file else chunk_counts(spec, sizes, DEFAULT_SHARD_BYTES)
            figures, written = _arrange_and_assemble(scratch, shards, spec, counts, pad, threads)
        corpus = describe_corpus([Sources.of(reader.sources) for reader in readers])
        made = provenance(spec, chats, with_skipped(corpus, *skipped), commit, VERSION)
        if not is_file:
            described = describe(scratch, figures, made)
            move_into_folder(output, written | {manifest.NAME: scratch / manifest.NAME}, scratch)
            return described
        name = "tokens.bin" if output.suffix == ".bin" else next(iter(written))
        figures["files"] = {output.name: figures["files"][name]}
        described = describe(scratch, figures, made)
        move_to_file(output, written[name], scratch)
        return described


def open_dataset(folder: PathLike, split: str = TRAIN) -> Dataset:
    """Open a dataset's folder as a sequence of rows, which PyTorch's `DataLoader` takes as it is.

    Rows are read from the files when they are asked for. The result can be pickled.

    Args:
        folder: A folder that the workflow, `bpestage encode` or `build_dataset` wrote.
        split: "train" or "validation".

    Returns:
        A sequence whose items are dicts of int64 arrays. `input_ids` has the row's tokens. `labels`
        has the same, but -100 for padding, for the first token of each packed document, and for
        whatever a chat does not train on. `position_ids` count from 0 in each document of the row.

    Examples:
        >>> _ = Path("notes.jsonl").write_text('{"text": "low"}\\n{"text": "slow"}')
        >>> _ = build_dataset(model, "notes.jsonl", "rows", pack={"length": 4, "pad": "<e>"})
        >>> row = open_dataset("rows")[0]
        >>> row["labels"].tolist(), row["position_ids"].tolist()
        ([-100, -100, 257, -100], [0, 0, 1, 0])
    """
    return Dataset(path_argument("folder", folder), split)


def tokens_of(named: Reference, options: Encoding) -> Vocabulary | TokenList:
    is_list = options.encoder == "longest_match" and named.is_token_list
    return read_token_list(named.place) if is_list else read_model(named)


def _tokenizer_of(
    given: object, spec: DatasetSpec
) -> tuple[Vocabulary | TokenList, Sequence[Path], str | None]:
    """The tokenizer, the files that it is read from, and its commit if it is from the Hub."""
    if isinstance(given, Model):
        return given._vocabulary, [], None
    named = Reference.named(spec.tokenizer)
    return tokens_of(named, spec.encoding), named.files, named.commit


def _for_output(output: Path, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the format that a single file's name gives."""
    if not is_one_file(output):
        if output.suffix and not output.is_dir():
            raise InputError(f"{output}: the name must end in .parquet or .bin, or be a folder's")
        return options
    if options.get("formats") or options.get("validation"):
        raise InputError(f"{output}: `formats` and `validation` make several files; name a folder")
    return {**options, "formats": [output.suffix[1:]]}


def _stream(
    path: Path, encoder: DatasetEncoder, encoded: Iterable[Encoded], reader: Reader
) -> tuple[dict[str, Any], dict[str, Path]]:
    """Write the documents straight into one file, since nothing needs arranging."""
    totals = Counter(dict.fromkeys(TOTALS, 0))

    def counting() -> Iterator[Encoded]:
        for each in encoded:
            totals.update(each.totals)
            yield each

    with open(path, "wb") as raw:
        file = DigestingFile(raw)
        (encoder.write_bin if path.suffix == ".bin" else encoder.write_parquet)(file, counting())
    if not (totals["bytes"] and totals["tokens"]):
        raise empty_set(TRAIN, [])
    name = f"tokens{path.suffix}"
    figures = {"tokenizer": encoder.digest, "dtype": encoder.dtype.name, **totals}
    figures |= {"frame": encoder.frame_ids, "skipped_files": reader.skipped_files}
    return {**figures, "files": {name: file.digest}}, {name: path}


def _arrange_and_assemble(
    scratch: Path,
    encoded: list[Path],
    spec: DatasetSpec,
    counts: Mapping[str, int],
    pad: int | None,
    threads: int,
) -> tuple[dict[str, Any], dict[str, Path]]:
    """Build the chunks and flat files. Returns the dataset's figures, and its files by name."""
    shards, chunks, arranged = Chunks(encoded), {TRAIN: encoded}, None
    if spec.arrangement.is_needed:
        arranged = _new_folder(scratch, "arranged")
        arrange(arranged, shards, [1] * len(encoded), spec.arrangement, counts, pad)
        chunks = {
            split: [_new_folder(scratch, name) for name in chunk_names(split, count)]
            for split, count in counts.items()
        }
        folders = [folder for each in chunks.values() for folder in each]
        list(ordered_map(lambda f: gather(f, shards, arranged, f.name), folders, threads))
    whole = _new_folder(scratch, "whole")
    splits = {split: Chunks(each) for split, each in chunks.items()}
    figures = assemble(whole, shards, splits, arranged, **assembling(spec, counts))
    tables = {split: [folder / TOKENS for folder in each] for split, each in chunks.items()}
    files = file_names(tables, counts, spec.formats, spec.has_chats, whole.joinpath)
    return figures, files | ({SKIPPED: whole / SKIPPED} if figures["skipped"] else {})


def _new_folder(parent: Path, name: str) -> Path:
    (parent / name).mkdir()
    return parent / name
