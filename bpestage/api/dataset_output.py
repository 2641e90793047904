"""Where `build_dataset` writes: what it may replace, and how the new files take their place."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bpestage.core.errors import InputError
from bpestage.core.formats import manifest, parquet
from bpestage.core.outputs import check_can_be_folder, check_replaceable, check_single_file, move_in
from bpestage.corpus.paths import check_not_among
from bpestage.datasets.arrangement import FILE_NAME
from bpestage.exchange.model_folder import MODEL_FILES
from bpestage.workflow.store.links import is_in_megatron_cache, remove_megatron_cache
from bpestage.workflow.store.store import Store


def is_one_file(output: Path) -> bool:
    return output.suffix in (".parquet", ".bin")


def check_output(output: Path, paths: list[str], model_files: Sequence[Path], force: bool) -> None:
    """Refuse to replace an input, a result of the workflow, or without `force` another's file."""
    if is_one_file(output):
        folder, listing = output.parent, manifest.beside(output)
        found = [output, listing] if output.suffix == ".bin" else [output]
    else:
        check_can_be_folder(output)
        folder, listing, found = output, output / manifest.NAME, _visible_files(output)
    check_not_among(paths, found, "the sources")
    is_in_a_model = (folder / "vocab.parquet").exists()
    names = (*MODEL_FILES, "counts.parquet", "audit.parquet") if is_in_a_model else ()
    check_not_among([*model_files, *(folder / n for n in names)], found, "a model's files")
    if result := next(filter(Store.holding, found), None):
        raise InputError(f"{result}: it is a result of the workflow; choose another name")
    if output.suffix == ".parquet":
        check_single_file(output, _is_our_table, force)
        return
    earlier = _earlier_manifest(listing)

    def is_ours(path: Path) -> bool:
        name = str(path.relative_to(folder))
        return bool(earlier) and (path == listing or manifest.is_as_listed(path, earlier, name))

    # Files that would be replaced come first, so that an error names those.
    for path in sorted(found, key=lambda path: not _is_of_a_dataset(path, folder)):
        name = str(path.relative_to(folder))
        if is_one_file(output):
            check_single_file(path, is_ours, force)
        elif _is_of_a_dataset(path, folder):
            check_replaceable(path, is_ours, force)
        elif name.partition("/")[0] in ("data", "llmc"):
            raise InputError(
                f"{path}: a loader would mix it with the dataset; choose another folder"
            )
        elif not (earlier or force):
            raise InputError(
                f"{output}: it holds other files, such as {name}; choose another folder, or pass"
                " --force (force=True) to write beside them"
            )


def _earlier_manifest(path: Path) -> dict[str, Any]:
    with suppress(InputError, OSError):
        if (found := manifest.read_manifest_file(path)).get("kind") == "dataset":
            return found
    return {}


def _is_our_table(path: Path) -> bool:
    with parquet.reading(path) as file:
        is_untouched = file.metadata.created_by == "bpestage"
        return is_untouched and parquet.details_of(file, path).get("kind") == "dataset"


def _is_of_a_dataset(path: Path, folder: Path) -> bool:
    return bool(re.fullmatch(FILE_NAME, str(path.relative_to(folder))))


def _visible_files(folder: Path) -> list[Path]:
    found = [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
    found = [path for path in found if not str(path.relative_to(folder)).startswith(".")]
    return sorted(path for path in found if not is_in_megatron_cache(path))


def move_into_folder(folder: Path, files: Mapping[str, Path], scratch: Path) -> None:
    """Put the new `files` in place of those of any earlier dataset."""
    ready = {folder / name: scratch / f"new-{number}" for number, name in enumerate(files)}
    first: dict[Path, Path] = {}
    for file, place in zip(files.values(), ready.values(), strict=True):
        if file in first:  # tokens.bin and megatron.bin are one file.
            _link_or_copy(first[file], place)
        else:
            first[file] = file.rename(place)
    stale = [path for path in _visible_files(folder) if _is_of_a_dataset(path, folder)]
    move_in(ready, folder / manifest.NAME, stale, scratch)
    for path in stale:
        remove_megatron_cache(path)


def move_to_file(output: Path, file: Path, scratch: Path) -> None:
    """Put a dataset of one `file` in place. Its manifest lies in `scratch`."""
    if output.suffix == ".parquet":  # It describes itself.
        file.replace(output)
    else:
        listing = manifest.beside(output)
        move_in({output: file, listing: scratch / manifest.NAME}, listing, [], scratch)


def _link_or_copy(file: Path, other: Path) -> None:
    try:
        os.link(file, other)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(file, other)
