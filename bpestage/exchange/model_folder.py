"""A model folder: our tables, the exports and the manifest."""

import shutil
from pathlib import Path
from typing import Any

from bpestage.errors import InputError
from bpestage.exchange import huggingface, tiktoken
from bpestage.exchange.outline import tokenizer_files
from bpestage.files import temporary_beside
from bpestage.formats import manifest
from bpestage.tokenizer.vocabulary import Vocabulary

LOCKED_LAYOUT = "layout.lock.yaml"
_OPTIONAL_FILES = ("tokenizer.tiktoken", LOCKED_LAYOUT)


def read_model(path: Path) -> Vocabulary:
    """From a model folder or a tokenizer.json."""
    files = tokenizer_files(path)
    if len(files) == 1:
        return huggingface.read_tokenizer_json(files[0])
    from bpestage.tokenizer.tables import read_vocabulary

    return read_vocabulary(path)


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
        "pattern": vocabulary.split.pattern,
        "no_tiktoken_because": inexact,
        **{key: origin.get(key) for key in ("settings", "corpus", "extends")},
    }
    digests = {path.name: manifest.file_digest(path, "sha256") for path in sorted(folder.iterdir())}
    manifest.write_manifest(folder, "tokenizer", fields, digests)


def save_model(
    folder: Path, vocabulary: Vocabulary, origin: dict[str, Any], layout: str | None
) -> None:
    """An earlier model in the folder stays whole until all of this one is written."""
    earlier = earlier_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    staging = temporary_beside(folder / "model")
    staging.mkdir()
    try:
        write_model(staging, vocabulary, origin, layout)
        for name in _OPTIONAL_FILES:
            if name in earlier and not (staging / name).exists():
                (folder / name).unlink(missing_ok=True)
        for path in sorted(staging.iterdir(), key=lambda path: path.name == manifest.NAME):
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def earlier_files(folder: Path) -> list[str]:
    """The files of the model that saving here would replace. Another's manifest is not replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    if not (folder / manifest.NAME).exists():
        return []
    if not (folder / "vocab.parquet").exists():
        raise InputError(
            f"{folder / manifest.NAME}: it belongs to no tokenizer; choose another folder"
        )
    try:
        return list(manifest.read_manifest(folder)["files"])
    except InputError:
        return list(_OPTIONAL_FILES)
