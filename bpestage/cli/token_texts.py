"""Finds out what the IDs in an artifact spell."""

from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bpestage.bpe.merges import N_BYTES
from bpestage.core.display import preview, printable
from bpestage.core.errors import InputError
from bpestage.core.files import read_json
from bpestage.core.formats import manifest, parquet
from bpestage.exchange import hub
from bpestage.exchange.ancestors import decodable_digests
from bpestage.exchange.model_folder import origin_of, read_model
from bpestage.exchange.reference import Reference
from bpestage.exchange.token_lists import read_token_list
from bpestage.tokenizer.decoded_tokens import decoded_tokens
from bpestage.tokenizer.decoder import Decoder
from bpestage.workflow.store.job import folder_of
from bpestage.workflow.store.store import Store


class Spellings(NamedTuple):
    """What a tokenizer's IDs decode to. It is empty if the tokenizer cannot be found."""

    tokens: dict[int, bytes]  # What each ID adds to a text.
    digests: Container[str] = ()  # Those of the tokenizers whose IDs it can decode.
    added: Container[int] = ()  # The IDs of its special and other added tokens.
    decoder: Decoder | None = None  # A plain list of tokens has none.

    def check(self, path: Path, ids: Iterable[int]) -> None:
        for position, i in enumerate(ids if self.tokens else ()):
            if i not in self.tokens:
                raise InputError(
                    f"{path}: ID {i} at position {position} is outside the vocabulary of"
                    f" {len(self.tokens):,}"
                )

    def text(self, ids: list[int], is_whole: bool = False) -> str:
        """The IDs' text, which `is_whole` says is no part of a longer one."""
        if is_whole and self.decoder:
            return printable(self.decoder.decode_whole(ids))
        return printable(b"".join(self.tokens.get(i, b"<%d>" % i) for i in ids))

    @property
    def previews(self) -> dict[int, str]:
        return {i: preview(token, len(token)) for i, token in self.tokens.items()}


def of_problem(path: Path) -> dict[int, str]:
    return of_merges(_input_of(path, "merges") or path.with_name("merges.parquet"))


def of_merges(path: Path) -> dict[int, str]:
    table = parquet.Table.read(path, "merges")
    texts = {byte: printable(bytes([byte])) for byte in range(N_BYTES)}
    tokens = table.numbers("token", np.int32).tolist()
    return texts | dict(zip(tokens, table.strings("text"), strict=True))


def dataset_description(path: Path) -> dict[str, Any] | None:
    """The manifest of the dataset that a file belongs to, or a store job's equivalent figures."""
    folder = path.absolute().parent
    for name in ("shard.json", "figures.json"):  # Within the store.
        if (folder / name).exists():
            return read_json(folder / name)
    if path.name == manifest.NAME:
        return manifest.read_manifest(folder)
    return manifest.dataset_holding(path)


def spellings(path: Path, model: Reference | None, digest: str | None = None) -> Spellings:
    """What the IDs spell under `model`, or else under the tokenizer that the file was made with.

    `digest` is that tokenizer's, if the file itself records it. As in `decode`, a `model` that is
    neither that tokenizer nor a compatible extension of it is refused.
    """
    recorded = (dataset_description(path) or {}).get("tokenizer")
    digest = digest or (recorded["digest"] if isinstance(recorded, dict) else recorded)
    if model:
        found = _spellings(model)
        if digest and digest not in found.digests:
            called = (
                f", which its manifest calls {recorded['name']}"
                if isinstance(recorded, dict)
                else ""
            )
            raise InputError(
                f"{path}: it was encoded with another tokenizer{called}, and {model.path} is no"
                " compatible extension of that one"
            )
        return found
    if stored := _input_of(path, "model"):
        return _spellings(Reference.named(stored))
    for candidate in _candidates(path, recorded) if digest else ():
        with suppress(InputError):
            if digest in (found := _spellings(Reference.named(candidate))).digests:
                return found
    return Spellings({})


def _candidates(path: Path, recorded: Any) -> list[Path | str]:
    """The names under which the tokenizer that a file was made with may be found."""
    if not isinstance(recorded, dict):
        held = Store.holding(path)
        return [held[1].hints.get("tokenizer", "")] if held else []
    name, folder = recorded["name"], path.absolute().parent
    if name.startswith(hub.PREFIX) and recorded.get("commit"):
        return [f"{hub.PREFIX}{hub.repository_of(name)}@{recorded['commit']}"]
    folder = folder.parent if folder.name in ("data", "llmc") else folder
    return [folder.parent.parent / "tokenizers" / name, name]


def _input_of(path: Path, role: str) -> Path | None:
    """Find the input `role` of the job that wrote a store file, or of the nearest job before it."""
    store, job = Store.holding(path) or (None, None)
    while store and job:
        if role in job.inputs:
            found = store.root / job.inputs[role][0]
            return found if found.exists() else None
        earlier = job.inputs.get("shards") or job.inputs.get("figures")
        job = store.find(folder_of(earlier[0])) if earlier else None
    return None


def _spellings(reference: Reference) -> Spellings:
    if reference.place.suffix == ".json" and reference.is_token_list:
        ids, digest = read_token_list(reference.place)
        return Spellings({i: token for token, i in ids.items()}, {digest})
    vocabulary = read_model(reference)
    return Spellings(
        dict(enumerate(decoded_tokens(vocabulary, skip_special=False).tokens)),
        decodable_digests(vocabulary.digest, origin_of(reference).fields),
        {i for name, i in vocabulary.added_ids.items() if name.strip()},
        Decoder(vocabulary),
    )
