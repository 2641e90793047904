"""Finds out what the IDs in an artifact spell."""

from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bpestage.bpe.merges import N_BYTES
from bpestage.core.display import preview, printable
from bpestage.core.errors import InputError
from bpestage.core.files import read_json
from bpestage.core.formats import manifest, parquet
from bpestage.tokenizer.exchange.model_folder import read_model
from bpestage.tokenizer.exchange.reference import Reference
from bpestage.tokenizer.exchange.token_lists import read_token_list
from bpestage.workflow.store.job import folder_of
from bpestage.workflow.store.store import Store


class Spellings(NamedTuple):
    tokens: dict[int, bytes]
    digest: str  # The tokenizer's.
    added: Container[int] = ()  # The IDs of its special and other added tokens.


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
    folder = folder.parent if folder.name in ("data", "llmc") else folder
    described = manifest.read_manifest(folder) if (folder / manifest.NAME).exists() else {}
    return {**described, "folder": folder} if "tokenizer" in described else None


def of_dataset(path: Path, model: Reference | None) -> dict[int, str]:
    return {i: preview(token, len(token)) for i, token in spellings(path, model).tokens.items()}


def spellings(path: Path, model: Reference | None) -> Spellings:
    """What the IDs spell under `model`, or else under the tokenizer that the file was made with.

    The result is empty if that tokenizer cannot be found.
    """
    if model:
        return _spellings(model.place, model)
    if stored := _input_of(path, "model"):
        return _spellings(stored)
    described = dataset_description(path) or {}
    candidates, digest = [], described.get("tokenizer")
    if isinstance(digest, dict):
        name, digest = digest["name"], digest["digest"]
        candidates += [described["folder"].parent.parent / "tokenizers" / name, Path(name)]
    elif held := Store.holding(path):
        candidates.append(Path(held[1].hints.get("tokenizer", "")))
    for candidate in candidates:
        with suppress(InputError):
            if (found := _spellings(candidate)).digest == digest:
                return found
    return Spellings({}, "")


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


def _spellings(model: Path, named: Reference | None = None) -> Spellings:
    reference = named or Reference.named(model)
    if model.suffix == ".json" and reference.is_token_list:
        ids, digest = read_token_list(model)
        return Spellings({i: token for token, i in ids.items()}, digest)
    vocabulary = read_model(reference)
    added = {i for name, i in vocabulary.added_ids.items() if name.strip()}
    return Spellings(dict(enumerate(vocabulary.tokens)), vocabulary.digest, added)
