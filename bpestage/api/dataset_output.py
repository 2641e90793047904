"""Where `build_dataset` writes: what it may replace, and how the new files take their place."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bpestage.core.errors import InputError
from bpestage.core.formats import manifest, parquet
from bpestage.corpus.paths import check_not_among
from bpestage.tokenizer.exchange.model_folder import MODEL_FILES
from bpestage.workflow.store.links import is_in_megatron_cache, remove_megatron_cache
from bpestage.workflow.store.store import Store


def is_one_file(output: Path) -> bool:
    return output.suffix in (".parquet", ".bin")


def check_output(output: Path, paths: list[str], model_files: Sequence[Path], force: bool) -> None:
    """Refuse to replace anything but an earlier output of ours."""
    is_file = is_one_file(output)
    replaced = [output] if is_file else _earlier_files(output)
    check_not_among(paths, replaced, "the sources")
    is_in_a_model = (output.parent / "vocab.parquet").exists()
    names = (*MODEL_FILES, "counts.parquet", "audit.parquet") if is_in_a_model else ()
    check_not_among(
        [*model_files, *(output.parent / n for n in names)], replaced, "a model's files"
    )
    if Store.holding(output):
        raise InputError(f"{output}: it is a result of the workflow; choose another name")
    if is_file and manifest.dataset_holding(output):
        raise InputError(f"{output}: it is one file of a dataset; name that folder, or a new file")
    if output.suffix == ".parquet" and output.is_file() and not (force or _is_our_table(output)):
        raise InputError(
            f"{output}: it is not a table that `encode` wrote; choose another name, or pass"
            " --force (force=True) to replace it"
        )


def _is_our_table(path: Path) -> bool:
    with suppress(InputError), parquet.reading(path) as file:
        return parquet.details_of(file, path).get("kind") == "dataset"
    return False


@contextmanager
def room_in(folder: Path) -> Iterator[Path]:
    """Yield a hidden temporary folder inside `folder`, so that its files move without copying."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(".tmp", ".bpestage-", folder) as temporary:
            yield Path(temporary)
    except OSError as error:
        error.filename = error.filename or str(folder)
        raise


def _earlier_files(folder: Path) -> list[Path]:
    """The files of the dataset that an earlier call left in the folder. Any other is an error."""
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


def move_into(folder: Path, files: Mapping[str, Path], scratch: Path) -> None:
    """Put the new files in place of the earlier ones, which come back if any step fails."""
    ready = {name: scratch / f"new-{number}" for number, name in enumerate(files)}
    first: dict[Path, Path] = {}
    for name, file in files.items():
        if file in first:  # tokens.bin and megatron.bin are one file.
            _link_or_copy(first[file], ready[name])
        else:
            first[file] = file.rename(ready[name])
    # The old manifest goes last and the new one comes first, so every file is always listed.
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
