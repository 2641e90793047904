"""What a dataset will consist of, and its manifest. Neither needs the tokens."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bpestage.core.display import counted
from bpestage.core.formats import manifest
from bpestage.corpus.options import DEFAULT_SHARD_BYTES
from bpestage.corpus.strays import skipped_note, with_skipped
from bpestage.datasets.spec import DatasetSpec


def chunk_counts(spec: DatasetSpec, shard_sizes: Sequence[int], shard_bytes: int) -> dict[str, int]:
    """How many Parquet files the train set and the validation set each get."""
    size = sum(shard_sizes)
    # A tiny `shard_bytes` should give a shard for each file, and not a chunk for each byte.
    most = max(size // DEFAULT_SHARD_BYTES, len(shard_sizes) - 1)
    return spec.arrangement.chunks(1 + min(size // shard_bytes, most))


def assembling(spec: DatasetSpec, chunks: Mapping[str, int]) -> dict[str, Any]:
    """The arguments of `assemble` that follow from the options."""
    pack = spec.arrangement.pack
    formats = sorted(set(spec.formats))
    return {"chunk_counts": chunks, "formats": formats, "row_length": pack and pack.length}


def provenance(
    spec: DatasetSpec, corpus: Mapping[str, object], commit: str | None, version: str
) -> dict[str, Any]:
    """What the manifest says of how the dataset was made."""
    name = spec.tokenizer["path"] if isinstance(spec.tokenizer, dict) else spec.tokenizer
    tokenizer = {"name": name} | ({"commit": commit} if commit else {})
    return {
        "tokenizer": tokenizer,
        "settings": spec.recorded(),
        "corpus": corpus,
        "version": version,
    }


def describe(folder: Path, figures: Mapping[str, Any], made: Mapping[str, Any]) -> dict[str, Any]:
    """Write the manifest from the figures of `assemble` and the `provenance`, and return it."""
    fields = {**figures, "tokenizer": {**made["tokenizer"], "digest": figures["tokenizer"]}}
    corpus, files = with_skipped(made["corpus"], fields.pop("skipped_files")), fields.pop("files")
    fields |= {**made["settings"], "corpus": corpus, "files": files}
    manifest.write_manifest(folder, "dataset", made["version"], fields)
    return manifest.read_manifest(folder)


def losses(fields: Mapping[str, Any]) -> list[str]:
    """Describe in words everything that a dataset's manifest says was left out."""
    notes = {
        "skipped": ("skipped {} without text", "record"),
        "dropped_tokens": ("dropped {} that fill no row", "token"),
        "lost_bytes": ("the tokenizer has no token for {}", "byte"),
    }
    found = [
        note.format(counted(fields[k], noun)) for k, (note, noun) in notes.items() if fields.get(k)
    ]
    return [
        *filter(None, [skipped_note(fields.get("corpus", {}).get("skipped_files", {}))]),
        *found,
    ]
