"""`build_dataset` runs a dataset's steps by itself, and `open_dataset` reads the result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from bpestage.api.dataset_output import check_output, is_one_file, move_into_folder, move_to_file
from bpestage.api.model import Model
from bpestage.api.progress import Progress
from bpestage.core.errors import InputError
from bpestage.core.files import PathLike
from bpestage.core.formats import manifest
from bpestage.core.kinds import path_argument
from bpestage.core.options import taking
from bpestage.core.outputs import scratch_in
from bpestage.core.parallel import thread_count
from bpestage.core.version import VERSION
from bpestage.corpus.listing import examine_starts, list_corpus
from bpestage.corpus.options import DEFAULT_SHARD_BYTES
from bpestage.corpus.paths import Paths
from bpestage.corpus.pieces import piece_bytes, pieces_of
from bpestage.corpus.sources import Sources, describe_corpus
from bpestage.corpus.strays import with_skipped
from bpestage.corpus.traversal import Traversal
from bpestage.datasets.accounts import empty_set
from bpestage.datasets.arrangement import SKIPPED, TRAIN, chunk_names, file_names
from bpestage.datasets.arranging import arrange
from bpestage.datasets.assembly import assemble
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.chunks import Chunks
from bpestage.datasets.description import (
    assembling,
    chunk_counts,
    describe,
    llmc_counts,
    provenance,
)
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.datasets.frame import Frame
from bpestage.datasets.gathering import gather
from bpestage.datasets.one_file import count_tokens, write_one_file
from bpestage.datasets.reading import Dataset
from bpestage.datasets.shards import write_shard
from bpestage.datasets.spec import DatasetSpec, Encoding
from bpestage.exchange.model_folder import read_model
from bpestage.exchange.reference import Reference
from bpestage.exchange.token_lists import TokenList, read_token_list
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
        threads: The number of cores to use. Default: all.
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
    source = _Input(tokenizer, spec, thread_count(threads))
    encoder, wanted, is_file = source.encoder, spec.arrangement, is_one_file(output)
    pad = encoder.id_of("pad", wanted.pad)
    if source.chats and source.chats.train_on != "all" and output.suffix == ".bin":
        raise InputError(f"{output}: a chat's labels need a file beside the tokens; name a folder")
    source.list_files([] if is_file else [output])
    check_output(output, source.paths, source.model_files, force)

    with (
        scratch_in(*([output.parent, output.name] if is_file else [output])) as scratch,
        source.traversal(Progress(progress), "Encoding") as traversal,
    ):
        if is_file and not wanted.is_needed:
            whole = scratch / f"tokens{output.suffix}"
            figures, written = write_one_file(whole, encoder, traversal), {whole.name: whole}
            if not (figures["bytes"] and figures["tokens"]):
                raise empty_set(TRAIN, [])
        else:
            write_shard(encoded := _new_folder(scratch, "encoded"), encoder, traversal)
            # Only now is the size of standard input known.
            size = max(source.text_bytes, sum(each.size for each in traversal.sources))
            figures, written = _arrange_and_assemble(encoded, source, 0 if is_file else size, pad)
        corpus = with_skipped(describe_corpus([Sources.of(traversal.sources)]), *source.skipped)
        made = provenance(spec, source.chats, corpus, source.commit, VERSION)
        if not is_file:
            described = describe(scratch, figures, made)
            move_into_folder(output, written | {manifest.NAME: scratch / manifest.NAME}, scratch)
            return described
        name = "tokens.bin" if output.suffix == ".bin" else next(iter(written))
        figures["files"] = {output.name: figures["files"][name]}
        described = describe(scratch, figures, made)
        move_to_file(output, written[name], scratch)
        return described


def count_corpus(spec: DatasetSpec, threads: int | None) -> dict[str, Any]:
    """The figures that `build_dataset` would start from, without writing anything."""
    _ = spec.arrangement  # It checks the options.
    source = _Input(spec.tokenizer, spec, thread_count(threads))
    source.list_files([])
    with source.traversal(Progress(), "Counting") as traversal:
        figures = count_tokens(source.encoder, traversal)
    return figures | {"corpus": with_skipped({}, traversal.skipped_files, *source.skipped)}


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


class _Input:
    """What a dataset is made from: its encoder, and after `list_files` its pieces."""

    def __init__(self, tokenizer: object, spec: DatasetSpec, cores: int) -> None:
        self.spec, self.cores = spec, cores
        self.model_files: Sequence[Path] = []
        self.commit: str | None = None  # The tokenizer's, if it is from the Hub.
        tokens: Vocabulary | TokenList
        if isinstance(tokenizer, Model):
            tokens = tokenizer._vocabulary
        else:
            named = Reference.named(spec.tokenizer)
            tokens = tokens_of(named, spec.encoding)
            self.model_files, self.commit = named.files, named.commit
        self.chats, frame = None, Frame()
        if isinstance(tokens, Vocabulary):
            self.chats = ChatSettings.of(spec, tokens.pipeline)
            frame = Frame.of(spec, tokens.pipeline)
        self.encoder = DatasetEncoder(tokens, spec.encoding, self.chats, frame)

    def list_files(self, outputs: Sequence[Path]) -> None:
        examine, parts = partial(examine_starts, cores=self.cores), self.spec.parts.values()
        self._listings = [list_corpus(part.paths, part.reading, outputs, examine) for part in parts]
        self.paths = [source.path for listing in self._listings for source in listing.sources]
        self.skipped = [listing.skipped for listing in self._listings]
        # Pieces lie within the workflow's shards, so that both write the same files.
        shards = [
            [(shard, part.reading) for shard in listing.shards()]
            for part, listing in zip(parts, self._listings, strict=True)
        ]
        self.text_bytes = sum(sum(shard.text_sizes(how)) for each in shards for shard, how in each)
        size = piece_bytes(self.text_bytes)
        self.pieces_by_part = [
            [piece for shard in each for piece in pieces_of(*shard, size)] for each in shards
        ]

    @contextmanager
    def traversal(self, progress: Progress, label: str) -> Iterator[Traversal]:
        totals = [listing.total_bytes for listing in self._listings]
        size = None if None in totals else sum(filter(None, totals))
        with progress.bar(label, size, "B") as advance:
            yield Traversal(list(chain(*self.pieces_by_part)), self.cores, advance)


def _for_output(output: Path, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the format that a single file's name gives."""
    if not is_one_file(output):
        if output.suffix and not output.is_dir():
            raise InputError(f"{output}: the name must end in .parquet or .bin, or be a folder's")
        return options
    if options.get("formats") or options.get("validation"):
        raise InputError(f"{output}: `formats` and `validation` make several files; name a folder")
    return {**options, "formats": [output.suffix[1:]]}


def _arrange_and_assemble(
    encoded: Path, source: _Input, text_bytes: int, pad: int | None
) -> tuple[dict[str, Any], dict[str, Path]]:
    """Build the chunks and flat files beside the `encoded` pieces.

    Returns the dataset's figures, and its files by name. With no `text_bytes`, there is one chunk.
    """
    spec, scratch, shards, arranged = source.spec, encoded.parent, Chunks([encoded]), None
    splits = {TRAIN: shards}
    if spec.arrangement.is_needed:
        arranged = _new_folder(scratch, "arranged")
        counts = chunk_counts(spec, text_bytes) if text_bytes else spec.arrangement.chunks(1)
        piece_counts = list(map(len, source.pieces_by_part))
        arrange(arranged, shards, piece_counts, spec.arrangement, counts, pad)
        for split, count in counts.items():
            folder = _new_folder(scratch, split)
            gather(folder, shards, arranged, chunk_names(split, count), source.cores)
            splits[split] = Chunks([folder])
    whole, flat = (
        _new_folder(scratch, "whole"),
        llmc_counts(spec, [text_bytes], DEFAULT_SHARD_BYTES),
    )
    figures = assemble(whole, shards, splits, arranged, **assembling(spec, flat))
    tables = {split: chunks.tables for split, chunks in splits.items()}
    files = file_names(tables, flat, spec.formats, spec.has_chats, whole.joinpath)
    return figures, files | ({SKIPPED: whole / SKIPPED} if figures["skipped"] else {})


def _new_folder(parent: Path, name: str) -> Path:
    (parent / name).mkdir()
    return parent / name
