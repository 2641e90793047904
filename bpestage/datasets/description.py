"""What a dataset will consist of, and its manifest. Neither needs the tokens."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bpestage.core.display import counted
from bpestage.core.errors import escaped, shortened
from bpestage.core.formats import manifest
from bpestage.corpus.options import DEFAULT_SHARD_BYTES
from bpestage.corpus.pieces import piece_bytes
from bpestage.corpus.strays import skipped_note, with_skipped
from bpestage.datasets.accounts import ALL, by_kind
from bpestage.datasets.arrangement import SKIPPED
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.spec import DatasetSpec

_BYTES_PER_TOKEN = 4
_MOST_BYTES = 1 << 43  # A still larger dataset gets larger files, and not more of them.
_NAMED_FIELDS = 12
_IGNORED = {
    "reasoning": "reasoning text",
    "system": "system message",
    "tools": "tool",
    "documents": "document",
    "unanswered": "unanswered message",
}
_DROPPED = {
    "duplicate": "dropped {documents} that repeat a text",
    "too_short": "dropped {documents} under `min_tokens`",
    "too_many_tokens": "dropped {documents} over `max_tokens`",
    "too_long": "dropped {documents} of {tokens} that fit no row",
    "truncated": "truncated {documents} by {tokens}",
    "truncated_to_nothing": "dropped {documents} with no answer within a row's length",
}


def chunk_counts(spec: DatasetSpec, text_bytes: int) -> dict[str, int]:
    """How many Parquet files the train set and the validation set of an arranged dataset get."""
    size = _output_bytes(spec, text_bytes)
    return spec.arrangement.chunks(1 + size // piece_bytes(size))


def llmc_counts(spec: DatasetSpec, shard_sizes: Sequence[int], shard_bytes: int) -> dict[str, int]:
    """How many llmc files each set gets. The workflow has as many jobs for its Parquet files."""
    size = _output_bytes(spec, sum(shard_sizes))
    # A tiny `shard_bytes` should give a shard for each file, and not a file for each byte.
    most = max(size // DEFAULT_SHARD_BYTES, len(shard_sizes) - 1)
    return spec.arrangement.chunks(1 + min(size // shard_bytes, most))


def _output_bytes(spec: DatasetSpec, text_bytes: int) -> int:
    return min(_BYTES_PER_TOKEN * spec.tokens if spec.tokens else text_bytes, _MOST_BYTES)


def assembling(spec: DatasetSpec, llmc_files: Mapping[str, int]) -> dict[str, Any]:
    """The arguments of `assemble` that follow from the options."""
    pack = spec.arrangement.pack
    formats = sorted(set(spec.formats))
    row_length = pack.length if pack and pack.fills_rows else None
    return {"llmc_counts": llmc_files, "formats": formats, "row_length": row_length}


def provenance(
    spec: DatasetSpec,
    chats: ChatSettings | None,
    corpus: Mapping[str, object],
    commit: str | None,
    version: str,
) -> dict[str, Any]:
    """What the manifest says of how the dataset was made."""
    name = spec.tokenizer["path"] if isinstance(spec.tokenizer, dict) else spec.tokenizer
    tokenizer = {"name": name} | ({"commit": commit} if commit else {})
    return {
        "tokenizer": tokenizer,
        "settings": spec.recorded() | (chats.recorded() if chats else {}),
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
    """Describe in words everything that a dataset's manifest says was left out, or repeated."""
    notes = [skipped_note(fields.get("corpus", {}).get("skipped_files", {}))]
    listed = f", which {SKIPPED} lists" * (SKIPPED in fields.get("files", ()))
    if chats := fields.get("skipped_chats"):
        notes.append(f"skipped {counted(fields['skipped'], 'chat')} ({by_kind(chats)}){listed}")
    elif fields.get("skipped"):
        notes.append(f"skipped {counted(fields['skipped'], 'record')} without text{listed}")
    notes += _chat_notes(fields)
    sources = fields.get("sources", {})
    for cause, note in _DROPPED.items():
        amounts = [each["dropped"][cause] for each in sources.values() if cause in each["dropped"]]
        totals = {key: sum(each[key] for each in amounts) for key in ("documents", "tokens")}
        if amounts:
            notes.append(note.format(**{key: counted(n, key[:-1]) for key, n in totals.items()}))
    for name, each in sources.items():
        if each["repeated"]["documents"]:
            notes.append(
                f"repeated {'the text' if name == ALL else name} for {each['passes']:g} passes"
            )
    if fields.get("dropped_tokens"):
        notes.append(f"dropped {counted(fields['dropped_tokens'], 'token')} that fill no row")
    if fields.get("lost_bytes"):
        notes.append(f"the tokenizer has no token for {counted(fields['lost_bytes'], 'byte')}")
    return list(filter(None, notes))


def _chat_notes(fields: Mapping[str, Any]) -> Iterator[str]:
    if fields.get("chats", fields["documents"]) != fields["documents"]:
        rows, chats = counted(fields["documents"], "row"), counted(fields["chats"], "chat")
        yield f"made {rows} of {chats}, to train each turn in full"
    if ignored := fields.get("ignored"):
        yield "ignored " + ", ".join(counted(n, _IGNORED[kind]) for kind, n in ignored.items())
    if unused := fields.get("unused_fields"):
        names = ", ".join(escaped(shortened(name)) for name in unused[:_NAMED_FIELDS])
        more = f", and {len(unused) - _NAMED_FIELDS} more" * (len(unused) > _NAMED_FIELDS)
        yield f"did not use {'the field' if len(unused) == 1 else 'the fields'} {names}{more}"
