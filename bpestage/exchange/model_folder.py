"""A model folder: our tables, the exports and the manifest."""

import shutil
from pathlib import Path
from typing import Any

from bpestage.errors import InputError, warn
from bpestage.exchange import huggingface, tiktoken
from bpestage.exchange.outline import tokenizer_files
from bpestage.files import temporary_beside
from bpestage.formats import manifest
from bpestage.tokenizer.vocabulary import Vocabulary

LOCKED_LAYOUT = "layout.lock.yaml"
_TABLES = ("vocab.parquet", "merges.parquet")
_EXPORTS = ("tokenizer.json", "tokenizer_config.json", "tokenizer.tiktoken")
MODEL_FILES = (*_TABLES, *_EXPORTS, LOCKED_LAYOUT, manifest.NAME)
# Loaders would mix these with our files.
_OTHERS_FILES = (
    "vocab.json",
    "merges.txt",
    "vocab.txt",
    "tokenizer.model",
    "tekken.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)


def read_model(path: Path) -> Vocabulary:
    """From a model folder or a tokenizer.json."""
    files = tokenizer_files(path)
    if len(files) == 1:
        return huggingface.read_tokenizer_json(files[0])
    from bpestage.tokenizer.tables import read_vocabulary

    vocabulary = read_vocabulary(path)
    if origin_of(path).get("digest", vocabulary.digest) != vocabulary.digest:
        raise InputError(f"{path}: its tables are not those of its manifest; see `bpestage verify`")
    return vocabulary


def origin_of(path: Path) -> dict[str, Any]:
    """The manifest, if there is one that describes the tokenizer."""
    is_ours = len(tokenizer_files(path)) > 1 and (path / manifest.NAME).exists()
    return manifest.read_manifest(path) if is_ours else {}


def write_model(
    folder: Path, vocabulary: Vocabulary, origin: dict[str, Any], layout: str | None
) -> None:
    """Fill an empty folder. `origin` holds the manifest's `settings`, `corpus` and `extends`."""
    from bpestage.tokenizer.tables import write_vocabulary

    write_vocabulary(folder, vocabulary)
    (folder / "tokenizer.json").write_bytes(huggingface.tokenizer_json(vocabulary))
    (folder / "tokenizer_config.json").write_bytes(huggingface.tokenizer_config(vocabulary))
    inexact = tiktoken.why_inexact(vocabulary)
    if not inexact:
        (folder / "tokenizer.tiktoken").write_bytes(tiktoken.tiktoken_file(vocabulary))
    if layout:
        (folder / LOCKED_LAYOUT).write_bytes(layout.encode())
    fields = {
        "digest": vocabulary.digest,
        "vocab_size": len(vocabulary),
        "special_tokens": vocabulary.specials,
        "pattern": vocabulary.pipeline.split.pattern,
        "no_tiktoken_because": inexact,
        **{key: origin.get(key) for key in ("settings", "corpus", "extends")},
    }
    digests = {path.name: manifest.file_digest(path, "sha256") for path in sorted(folder.iterdir())}
    manifest.write_manifest(folder, "tokenizer", fields, digests)


def save_model(
    folder: Path, vocabulary: Vocabulary, origin: dict[str, Any], layout: str | None, force: bool
) -> None:
    """An earlier model in the folder stays whole until all of this one is written."""
    check_replaceable(folder, force)
    earlier = _earlier_manifest(folder)["files"]
    folder.mkdir(parents=True, exist_ok=True)
    staging = temporary_beside(folder / "model")
    staging.mkdir()
    try:
        write_model(staging, vocabulary, origin, layout)
        for name in MODEL_FILES:
            if (staging / name).exists():
                (staging / name).replace(folder / name)
            elif name in earlier or name in _EXPORTS:
                (folder / name).unlink(missing_ok=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    if left := [name for name in _OTHERS_FILES if force and (folder / name).exists()]:
        warn(
            f"{folder}: {', '.join(left)} of the earlier tokenizer stayed, and may mislead loaders"
        )


def check_replaceable(folder: Path, force: bool) -> None:
    """Saving replaces a model as we wrote it, and nothing that came from elsewhere."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    if (folder / manifest.NAME).exists() and not (folder / "vocab.parquet").exists():
        raise InputError(
            f"{folder / manifest.NAME}: it belongs to no tokenizer; choose another folder"
        )
    earlier = _earlier_manifest(folder)
    is_ours = (folder / manifest.NAME).exists()
    names = [*_EXPORTS, LOCKED_LAYOUT] if is_ours else [*MODEL_FILES, *_OTHERS_FILES]
    for path in (folder / name for name in names if not force):
        if path.is_symlink() or (path.exists() and not manifest.is_as_listed(path, earlier)):
            raise InputError(
                f"{path}: it is another tool's, a link, or was edited, so nothing was saved;"
                " choose another folder, or pass --force (force=True) to replace the tokenizer"
            )


def _earlier_manifest(folder: Path) -> dict[str, Any]:
    try:
        return manifest.read_manifest(folder)
    except (InputError, FileNotFoundError):
        return {"files": {}}
