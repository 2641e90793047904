"""A model folder: our tables, the exports and the manifest."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bpestage.core.errors import InputError
from bpestage.core.files import temporary_beside
from bpestage.core.formats import manifest
from bpestage.text.patterns.dialects import for_others
from bpestage.tokenizer.exchange import settings_files
from bpestage.tokenizer.exchange.building import vocabulary_of
from bpestage.tokenizer.exchange.definition import Definition
from bpestage.tokenizer.exchange.reference import TABLES, Reference
from bpestage.tokenizer.exchange.tiktoken_writer import tiktoken_file, why_inexact
from bpestage.tokenizer.exchange.tokenizer_json_writer import tokenizer_json
from bpestage.tokenizer.vocabulary import Vocabulary

LOCKED_LAYOUT, ID_MAP = _RECORDS = "layout.lock.yaml", "id_map.parquet"
_EXPORTS = ("tokenizer.json", settings_files.CONFIG, "tokenizer.tiktoken")
MODEL_FILES = (TABLES, "merges.parquet", *_EXPORTS, *_RECORDS, manifest.NAME)
_OTHERS_FILES = (
    "vocab.json",
    "merges.txt",
    "tokenizer.model",
    "tekken.json",
    settings_files.ADDED,
    settings_files.ROLE_MAP,
    settings_files.TEMPLATE,
)


@dataclass(frozen=True)
class Origin:
    """How a tokenizer was made, which its folder records."""

    fields: dict[str, Any] = field(default_factory=dict)  # `settings`, `corpus` and `extends`.
    files: dict[str, bytes] = field(default_factory=dict)  # The locked layout, and the map of IDs.


def origin_after(
    fields: dict[str, Any], vocabulary: Vocabulary, base: Vocabulary | None, layout: str | None
) -> Origin:
    """Build the `Origin` of a tokenizer that was just trained."""
    from bpestage.tokenizer.exchange.id_map import id_map

    files = {LOCKED_LAYOUT: layout.encode()} if layout else {}
    files |= {ID_MAP: id_map(vocabulary, base)} if base else {}
    return Origin({**fields, "extends": base.digest if base else None}, files)


def read_model(reference: Reference) -> Vocabulary:
    if reference.file.name != TABLES:
        return vocabulary_of(reference.read(), reference.file)
    from bpestage.tokenizer.vocabulary_files import read_vocabulary

    folder = reference.file.parent
    stored = read_vocabulary(folder)
    if _manifest_of(reference).get("digest", stored.digest) != stored.digest:
        raise InputError(
            f"{folder}: its tables are not those of its manifest; see `bpestage verify`"
        )
    if reference.is_plain and not reference.has_settings:
        return stored
    whole = reference.completed(Definition(stored.tokens, stored.kinds, stored.pipeline))
    bands = stored.bands + [""] * (len(whole.tokens) - len(stored))
    return Vocabulary(whole.tokens, whole.kinds, bands, stored.merges, whole.pipeline).check(folder)


def origin_of(reference: Reference) -> Origin:
    fields, folder = _manifest_of(reference) if reference.is_plain else {}, reference.file.parent
    names = [
        name for name in _RECORDS if name in fields.get("files", ()) and (folder / name).exists()
    ]
    return Origin(fields, {name: (folder / name).read_bytes() for name in names})


def _manifest_of(reference: Reference) -> dict[str, Any]:
    folder = reference.file.parent
    is_ours = reference.file.name == TABLES and (folder / manifest.NAME).exists()
    return manifest.read_manifest(folder) if is_ours else {}


def write_model(folder: Path, vocabulary: Vocabulary, origin: Origin, version: str) -> None:
    """Write a model's files into an empty folder."""
    from bpestage.tokenizer.vocabulary_files import write_vocabulary

    pipeline, inexact = vocabulary.pipeline, why_inexact(vocabulary)
    unshared = pipeline.split.why_unshared
    write_vocabulary(folder, vocabulary)
    files = {
        **({} if unshared else {"tokenizer.json": tokenizer_json(vocabulary)}),
        settings_files.CONFIG: settings_files.tokenizer_config(
            pipeline, vocabulary.added_ids, len(vocabulary)
        ),
        **({} if inexact else {"tokenizer.tiktoken": tiktoken_file(vocabulary)}),
        **origin.files,
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    fields = {
        "digest": vocabulary.digest,
        "vocab_size": len(vocabulary),
        "special_tokens": vocabulary.specials,
        "pattern": None if unshared else for_others(pipeline.split.pattern),
        "split": pipeline.split.to_setting(),
        "no_tiktoken_because": inexact,
        **({"no_tokenizer_json_because": unshared} if unshared else {}),
        **{key: origin.fields.get(key) for key in ("settings", "corpus", "extends")},
    }
    digests = {path.name: manifest.file_digest(path, "sha256") for path in sorted(folder.iterdir())}
    manifest.write_manifest(folder, "tokenizer", version, {**fields, "files": digests})


def save_model(
    folder: Path, vocabulary: Vocabulary, origin: Origin, version: str, force: bool
) -> None:
    """Save a model into a folder.

    An earlier model there stays intact until the new one is written.
    """
    check_replaceable(folder, force)
    settings_files.check_not_overruled(folder, vocabulary.pipeline)
    earlier = _earlier_manifest(folder)["files"]
    folder.mkdir(parents=True, exist_ok=True)
    staging = temporary_beside(folder / "model")
    staging.mkdir()
    try:
        write_model(staging, vocabulary, origin, version)
        for name in MODEL_FILES:
            if (staging / name).exists():
                (staging / name).replace(folder / name)
            elif name in earlier or name in _EXPORTS:
                (folder / name).unlink(missing_ok=True)
        for path in _others_files(folder):
            path.unlink()
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def check_replaceable(folder: Path, force: bool) -> None:
    """Refuse a folder where saving would overwrite edited files or another tool's files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    if (folder / manifest.NAME).exists() and not (folder / "vocab.parquet").exists():
        raise InputError(
            f"{folder / manifest.NAME}: it belongs to no tokenizer; choose another folder"
        )
    earlier = _earlier_manifest(folder)
    is_ours = (folder / manifest.NAME).exists()
    names = [*_EXPORTS, *_RECORDS] if is_ours else MODEL_FILES
    for path in [] if force else [*(folder / name for name in names), *_others_files(folder)]:
        if path.is_symlink() or (path.exists() and not manifest.is_as_listed(path, earlier)):
            raise InputError(
                f"{path}: it is another tool's, a link, or was edited, so nothing was saved;"
                " choose another folder, or pass --force (force=True) to replace the tokenizer"
            )


def _others_files(folder: Path) -> list[Path]:
    """The files of another tool's tokenizer, which loaders would mix with ours."""
    named = [folder / name for name in _OTHERS_FILES if os.path.lexists(folder / name)]
    return [*named, *folder.glob(f"{settings_files.MORE_TEMPLATES}/*.jinja")]


def files_replaced_in(folder: Path) -> list[Path]:
    """The files that saving may write or delete."""
    return [*(folder / name for name in MODEL_FILES), *_others_files(folder)]


def _earlier_manifest(folder: Path) -> dict[str, Any]:
    try:
        return manifest.read_manifest(folder)
    except (InputError, FileNotFoundError):
        return {"files": {}}
