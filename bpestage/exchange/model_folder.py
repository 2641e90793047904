"""A model folder: our tables, the exports and the manifest."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bpestage.core.display import counted
from bpestage.core.errors import InputError, warn
from bpestage.core.formats import manifest
from bpestage.core.outputs import check_can_be_folder, check_replaceable, staging_in
from bpestage.exchange import settings_files
from bpestage.exchange.ancestors import Lineage, ancestors_in
from bpestage.exchange.building import vocabulary_of
from bpestage.exchange.definition import Definition
from bpestage.exchange.reference import TABLES, Reference
from bpestage.exchange.tiktoken_writer import tiktoken_file, why_inexact
from bpestage.exchange.tokenizer_json_writer import tokenizer_json
from bpestage.text.model_settings import BPE, MARKED
from bpestage.text.patterns.dialects import for_others
from bpestage.tokenizer.token_kinds import FALLBACK
from bpestage.tokenizer.vocabulary import Vocabulary, padded

LOCKED_LAYOUT, ID_MAP = _RECORDS = "layout.lock.yaml", "id_map.parquet"
_EXPORTS = ("tokenizer.json", settings_files.CONFIG, "tokenizer.tiktoken", "tokenizer.model")
MODEL_FILES = (TABLES, "merges.parquet", *_EXPORTS, *_RECORDS, manifest.NAME)
TRANSPLANTED = "model_files"  # The key under which a manifest lists a language model's files.
_OTHERS_FILES = (
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "tekken.json",
    settings_files.ADDED,
    settings_files.ROLE_MAP,
    settings_files.TEMPLATE,
    settings_files.PROCESSOR_TEMPLATE,
)
TOKENIZER_FILES = (*MODEL_FILES, *_OTHERS_FILES)


@dataclass(frozen=True)
class Origin:
    """How a tokenizer was made, which its folder records."""

    fields: dict[str, Any] = field(default_factory=dict)  # Those of the manifest, and a `name`.
    files: dict[str, bytes] = field(default_factory=dict)  # The locked layout, and the map of IDs.

    @property
    def lineage(self) -> Lineage:
        return Lineage(self.fields.get("name"), ancestors_in(self.fields))


def pruned_note(figures: dict[str, int] | None) -> str:
    """Word a manifest's `pruned` for a summary."""
    if not figures:
        return ""
    dropped = counted(figures["tokens"], "token")
    return f"{dropped} dropped, of which {figures['never_occurred']:,} never occurred in the corpus"


def read_model(reference: Reference) -> Vocabulary:
    if reference.file.name != TABLES:
        return vocabulary_of(reference.read(), reference.file)
    from bpestage.tokenizer.vocabulary_files import read_vocabulary

    folder = reference.file.parent
    stored = read_vocabulary(folder)
    if reference.manifest.get("digest", stored.digest) != stored.digest:
        raise InputError(
            f"{folder}: its tables are not those of its manifest; see `bpestage verify`"
        )
    if reference.is_plain and not reference.has_settings:
        return stored
    whole = reference.completed(Definition(stored.tokens, stored.kinds, stored.pipeline))
    bands = stored.bands + [""] * (len(whole.tokens) - len(stored))
    parts = whole.pipeline, stored.merges, padded(stored.scores, len(bands))
    return Vocabulary(whole.tokens, whole.kinds, bands, *parts).check(folder)


def origin_of(reference: Reference) -> Origin:
    fields, folder = reference.manifest if reference.is_plain else {}, reference.file.parent
    names = [
        name for name in _RECORDS if name in fields.get("files", ()) and (folder / name).exists()
    ]
    files = {name: (folder / name).read_bytes() for name in names}
    return Origin({**fields, "name": reference.name}, files)


def write_model(folder: Path, vocabulary: Vocabulary, origin: Origin, version: str) -> None:
    """Write a model's files into an empty folder."""
    from bpestage.tokenizer.vocabulary_files import write_vocabulary

    pipeline, inexact = vocabulary.pipeline, why_inexact(vocabulary)
    unshared = pipeline.split.why_unshared
    definition, no_json = _for_transformers(vocabulary)
    write_vocabulary(folder, vocabulary)
    files = {
        **definition,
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
        **({"no_tokenizer_json_because": no_json} if no_json else {}),
        **{key: origin.fields.get(key) for key in ("settings", "corpus", "extends")},
        "ancestors": ancestors_in(origin.fields),
        **({"pruned": origin.fields["pruned"]} if origin.fields.get("pruned") else {}),
    }
    digests = {path.name: manifest.file_digest(path, "sha256") for path in sorted(folder.iterdir())}
    manifest.write_manifest(folder, "tokenizer", version, {**fields, "files": digests})


def _for_transformers(vocabulary: Vocabulary) -> tuple[dict[str, bytes], str | None]:
    """The one file that gives our IDs in transformers, if any, and why it is no tokenizer.json."""
    if unshared := vocabulary.pipeline.split.why_unshared:
        return {}, unshared
    if not vocabulary.pipeline.needs_sentencepiece:
        return {"tokenizer.json": tokenizer_json(vocabulary), **_for_llama_cpp(vocabulary)}, None
    from bpestage.exchange.sentencepiece_writer import sentencepiece_file

    cause = "the tokenizers library would give other IDs than SentencePiece"
    try:
        return {"tokenizer.model": sentencepiece_file(vocabulary)}, f"{cause}; see tokenizer.model"
    except InputError as error:
        warn(f"only bpestage can load the saved tokenizer: {cause}, and {error}")
        return {}, f"{cause}, and {error}"


def _for_llama_cpp(vocabulary: Vocabulary) -> dict[str, bytes]:
    """A tokenizer.model for a BPE in the style of SentencePiece. llama.cpp needs its scores."""
    model = vocabulary.pipeline.model
    if not (model.algorithm == BPE and model.spelling == MARKED and FALLBACK in vocabulary.kinds):
        return {}
    from bpestage.exchange.sentencepiece_writer import sentencepiece_file

    try:
        return {"tokenizer.model": sentencepiece_file(vocabulary, is_alone=False)}
    except InputError as error:
        warn(f"the saved tokenizer has no tokenizer.model, which llama.cpp needs: {error}")
        return {}


def save_model(
    folder: Path, vocabulary: Vocabulary, origin: Origin, version: str, force: bool
) -> None:
    """Save a model into a folder.

    An earlier model there stays intact until the new one is written.
    """
    # The checks are inside, so that they do not see another process's save half done.
    with staging_in(folder, partial(_stale_files, folder)) as staging:
        check_can_save(folder, force)
        settings_files.check_not_overruled(folder, vocabulary.pipeline)
        write_model(staging, vocabulary, origin, version)


def check_can_save(folder: Path, force: bool) -> None:
    """Refuse a folder where saving would overwrite edited files or another tool's files."""
    check_can_be_folder(folder)
    earlier, has_manifest = _earlier_manifest(folder), (folder / manifest.NAME).exists()
    if has_manifest and earlier.get("kind") != "tokenizer" and not (folder / TABLES).exists():
        raise InputError(
            f"{folder / manifest.NAME}: it belongs to no tokenizer; choose another folder"
        )
    if TRANSPLANTED in earlier and not force:
        raise InputError(
            f"{folder}: it holds a language model whose weights belong to its tokenizer; choose"
            " another folder, or pass --force (force=True) to replace that tokenizer"
        )
    for path in files_replaced_in(folder):
        if path.name != manifest.NAME:
            check_replaceable(path, lambda path: manifest.is_as_listed(path, earlier), force)


def _stale_files(folder: Path) -> list[Path]:
    """The files of the tokenizer that a folder holds, which loaders would mix with a new one's."""
    earlier = _earlier_manifest(folder)["files"]
    ours = [folder / name for name in MODEL_FILES if name in earlier or name in _EXPORTS]
    return [*ours, *_others_files(folder)]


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
