"""Finds out what the IDs in an artifact spell."""

from pathlib import Path

import numpy as np

from bpestage.bpe.merges import N_BYTES
from bpestage.display import preview, printable
from bpestage.exchange.model_folder import read_model
from bpestage.exchange.outline import is_token_list, read_definition
from bpestage.exchange.token_lists import read_token_list
from bpestage.formats import manifest, parquet


def of_problem(path: Path) -> dict[int, str]:
    table = parquet.Table.read(path.with_name("merges.parquet"), "merges")
    texts = {byte: printable(bytes([byte])) for byte in range(N_BYTES)}
    tokens = table.numbers("token", np.int32).tolist()
    return texts | dict(zip(tokens, table.strings("text"), strict=True))


def dataset_folder(path: Path) -> Path | None:
    path = path.absolute()
    folder = path.parent.parent if path.parent.name == "data" else path.parent
    is_dataset = (folder / manifest.NAME).exists() and "tokenizer" in manifest.read_manifest(folder)
    return folder if is_dataset else None


def of_dataset(path: Path, model: Path | None) -> dict[int, str]:
    """By `model`, or else by the tokenizer that the manifest names; empty if neither is there."""
    if model is None and (folder := dataset_folder(path)):
        named = manifest.read_manifest(folder)["tokenizer"]
        for candidate in (folder.parent.parent / "tokenizers" / named["name"], Path(named["name"])):
            if candidate.exists() and (found := _spellings(candidate))[1] == named["digest"]:
                return found[0]
    return _spellings(model)[0] if model else {}


def _spellings(model: Path) -> tuple[dict[int, str], str]:
    if model.is_file() and is_token_list(read_definition(model)):
        tokens = {i: token for token, i in read_token_list(model).items()}
        digest = manifest.file_digest(model, "xxh128")
    else:
        vocabulary = read_model(model)
        tokens, digest = dict(enumerate(vocabulary.tokens)), vocabulary.digest
    return {i: preview(token, len(token)) for i, token in tokens.items()}, digest
