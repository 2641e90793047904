"""What `encode` does with sources: a dataset's stages in one process, without the cache."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from bpestage.core import progress
from bpestage.core.errors import InputError
from bpestage.core.files import replacing
from bpestage.core.formats import manifest, parquet
from bpestage.core.parallel import ordered_map, thread_count
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.paths import check_not_among, reading_of
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Sources, describe_corpus
from bpestage.corpus.strays import with_skipped
from bpestage.datasets.arrangement import TRAIN, Arrangement, chunk_names, flat_links, table_links
from bpestage.datasets.arranging import arrange
from bpestage.datasets.assembly import assemble, losses
from bpestage.datasets.chunks import TOKENS, Chunks
from bpestage.datasets.encoding import DatasetEncoder, Encoded
from bpestage.datasets.gathering import gather
from bpestage.datasets.shards import write_shard
from bpestage.tokenizer.exchange.model_folder import MODEL_FILES, read_model
from bpestage.tokenizer.exchange.reference import Reference
from bpestage.workflow.plan.datasets import description
from bpestage.workflow.plan.shards import Shard
from bpestage.workflow.store.links import is_in_megatron_cache, remove_megatron_cache
from bpestage.workflow.store.store import Store


def encode_sources(
    model: Reference,
    sources: list[str],
    output: Path,
    settings: dict[str, Any],
    threads: int | None,
    force: bool,
) -> list[str]:
    """Returns what was left out, in words."""
    is_file = output.suffix in (".parquet", ".bin")
    settings = {**settings, "formats": _formats(output, is_file, settings)}
    reading, wanted, threads = reading_of(settings), Arrangement.of(settings), thread_count(threads)
    encoder = DatasetEncoder.of_bpe(read_model(model), settings, settings["allow_special"])
    listing = list_corpus(sources, reading, [] if is_file else [output])
    _check_output(output, is_file, [source.path for source in listing.sources], model, force)
    with progress.bar("Encoding", listing.total_bytes, "B") as advance:
        reader, totals = Reader(encoder.cuts, reading, advance), Counter[str]()
        encoded = _counting(encoder.encode(reader.batches(listing.sources), threads), totals)
        if is_file and not wanted.is_needed:
            write = encoder.write_bin if output.suffix == ".bin" else encoder.write_parquet
            with replacing(output) as temporary:
                write(temporary, encoded)
            corpus = with_skipped({}, listing.skipped, reader.skipped_files)
            return losses({**totals, "corpus": corpus})
        with _room_in(output.parent if is_file else output) as folder:
            workshop = _Workshop(folder, encoder, wanted)
            workshop.encode(encoded, reader.skipped_files)
            shards = [Shard(Sources.of(reader.sources), reading)]
            corpus = with_skipped(describe_corpus([shards[0].sources]), listing.skipped)
            described = description(settings, shards, corpus, model.path, model.commit)
            files = workshop.finish(described | ({"parts": {TRAIN: 1}} if is_file else {}), threads)
            fields = manifest.read_manifest(files[manifest.NAME].parent)
            if is_file:
                files.get("tokens.bin", next(iter(files.values()))).replace(output)
            else:
                _move_into(output, files, folder)
            return losses(fields)


def _formats(output: Path, is_file: bool, settings: Mapping[str, Any]) -> list[str]:
    if is_file and ("formats" in settings or settings.get("validation")):
        raise InputError(f"{output}: --format and --validation make several files; name a folder")
    if not is_file and output.suffix and not output.is_dir():
        raise InputError(f"{output}: the name must end in .parquet or .bin, or be a folder's")
    return [output.suffix[1:]] if is_file else sorted(set(settings.get("formats", ["parquet"])))


def _check_output(
    output: Path, is_file: bool, paths: list[str], model: Reference, force: bool
) -> None:
    replaced = [output] if is_file else _earlier_files(output)
    check_not_among(paths, replaced, "the sources")
    is_in_a_model = (output.parent / "vocab.parquet").exists()
    names = (*MODEL_FILES, "counts.parquet", "audit.parquet") if is_in_a_model else ()
    check_not_among(
        [*model.files, *(output.parent / n for n in names)], replaced, "a model's files"
    )
    if Store.holding(output):
        raise InputError(f"{output}: it is a result of the workflow; choose another name")
    if is_file and manifest.dataset_holding(output):
        raise InputError(f"{output}: it is one file of a dataset; name that folder, or a new file")
    if output.suffix == ".parquet" and output.is_file() and not (force or _is_our_table(output)):
        raise InputError(
            f"{output}: it is not a table that `encode` wrote; choose another name, or pass"
            " --force to replace it"
        )


def _is_our_table(path: Path) -> bool:
    with suppress(InputError), parquet.reading(path) as file:
        return parquet.details_of(file, path).get("kind") == "dataset"
    return False


def _counting(encoded: Iterable[Encoded], totals: Counter[str]) -> Iterator[Encoded]:
    for each in encoded:
        totals.update(skipped=each.batch.skipped, lost_bytes=each.lost_bytes)
        yield each


class _Workshop:
    """A temporary folder with a subfolder for each stage."""

    def __init__(self, folder: Path, encoder: DatasetEncoder, wanted: Arrangement) -> None:
        self._folder, self._encoder, self._wanted = folder, encoder, wanted
        self._pad = encoder.id_of("--pad", wanted.pad)

    def encode(self, encoded: Iterable[Encoded], skipped_files: Mapping[str, int]) -> None:
        self._shard = self._new("shard")
        write_shard(self._shard, self._encoder, encoded, skipped_files)

    def finish(self, described: Mapping[str, Any], threads: int) -> dict[str, Path]:
        """Returns the dataset's files by their names, with the manifest last."""
        shards, splits = Chunks([self._shard]), {TRAIN: [self._shard]}
        if self._wanted.is_needed:
            arranged = self._new("arranged")
            arrange(arranged, shards, self._wanted, described["parts"], self._pad)
            splits = {
                split: list(map(self._new, chunk_names(split, count)))
                for split, count in described["parts"].items()
            }
            chunks = [chunk for each in splits.values() for chunk in each]
            list(
                ordered_map(
                    lambda chunk: gather(chunk, shards, arranged, chunk.name), chunks, threads
                )
            )
        whole, formats = self._new("whole"), described["fields"]["formats"]
        files: dict[str, Path] = {}
        assemble(whole, shards, {split: Chunks(each) for split, each in splits.items()}, described)
        for split, chunks in splits.items() if "parquet" in formats else ():
            tables = [chunk / TOKENS for chunk in chunks]
            files |= dict(zip(table_links(split, len(chunks)), tables, strict=True))
        for link, file in flat_links(described["parts"], formats).items():
            files[link] = whole / file
        return files | {manifest.NAME: whole / manifest.NAME}

    def _new(self, name: str) -> Path:
        (self._folder / name).mkdir()
        return self._folder / name


@contextmanager
def _room_in(folder: Path) -> Iterator[Path]:
    """A hidden folder, from which files can be moved without copying."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(".tmp", ".bpestage-", folder) as temporary:
            yield Path(temporary)
    except OSError as error:
        error.filename = error.filename or str(folder)
        raise


def _earlier_files(folder: Path) -> list[Path]:
    """Those of a dataset that this command left there. Nothing else may be replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    found = [path for path in folder.rglob("*") if not path.is_dir()]
    found = [path for path in found if not str(path.relative_to(folder)).startswith(".")]
    found = [path for path in found if not is_in_megatron_cache(path)]
    earlier = manifest.read_manifest(folder) if folder / manifest.NAME in found else {}
    listed = [*earlier["files"], manifest.NAME] if earlier.get("kind") == "dataset" else []
    for path in found:
        if path.is_symlink() or str(path.relative_to(folder)) not in listed:
            raise InputError(f"{path}: it is a link or no dataset's file; choose an empty folder")
    return found


def _move_into(folder: Path, files: Mapping[str, Path], scratch: Path) -> None:
    """Put the new files in place of the earlier ones, which come back if any step fails."""
    ready = {name: scratch / f"new-{number}" for number, name in enumerate(files)}
    first: dict[Path, Path] = {}
    for name, file in files.items():
        if file in first:  # tokens.bin and megatron.bin are one file.
            _link_or_copy(first[file], ready[name])
        else:
            first[file] = file.rename(ready[name])
    # The manifest leaves last and comes first, so that every file is listed at any moment.
    earlier = sorted(_earlier_files(folder), key=lambda path: path.name == manifest.NAME)
    moves = [(path, scratch / f"old-{number}") for number, path in enumerate(earlier)]
    moves += [(ready[name], folder / name) for name in reversed(list(files))]
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(exist_ok=True)
            undo.callback(source.rename(target).rename, source)
        undo.pop_all()
    for path in earlier:
        remove_megatron_cache(path)


def _link_or_copy(file: Path, other: Path) -> None:
    try:
        os.link(file, other)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(file, other)
