"""What planning needs of a stored tokenizer: its files, its split and its special tokens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bpestage.errors import InputError, excerpt
from bpestage.files import read_json
from bpestage.formats import manifest
from bpestage.inputs.limits import MAX_DEFINITION_BYTES
from bpestage.inputs.pipeline import AddedToken, Pipeline
from bpestage.inputs.recipe import Outline
from bpestage.inputs.splits import Split
from bpestage.inputs.text import byte_alphabet, utf8


def tokenizer_files(path: Path) -> list[Path]:
    """The files that define a tokenizer: our tables, unless tokenizer.json was edited since."""
    definition = path / "tokenizer.json" if path.is_dir() else path
    if os.path.lexists(path / "vocab.parquet") and not _is_edited(definition):
        return [path / "vocab.parquet", path / "merges.parquet"]
    if not os.path.lexists(definition):
        raise InputError(f"{path}: no such model folder or tokenizer.json")
    return [definition]


def _is_edited(definition: Path) -> bool:
    folder = definition.parent
    if not definition.exists():
        return False
    return not (folder / manifest.NAME).exists() or not manifest.is_as_listed(
        definition, manifest.read_manifest(folder)
    )


def read_definition(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_DEFINITION_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_DEFINITION_BYTES >> 20} MiB")
    definition = read_json(path)
    if not isinstance(definition, dict):
        raise InputError(f"{path}: expected a JSON object")
    return definition


def is_token_list(definition: dict[str, Any]) -> bool:
    """Whether it maps tokens to IDs. In a tokenizer.json, "model" holds an object."""
    return not isinstance(definition.get("model"), dict)


@contextmanager
def interpreting(path: Path) -> Iterator[None]:
    """Name the file in the block's errors, also in those that a malformed structure causes."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(
            f"{path}: not a usable tokenizer.json: {excerpt(error.args[0])} is missing"
        ) from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{path}: not a usable tokenizer.json: {error}") from None


def read_outline(path: Path) -> Outline:
    file = path / "tokenizer.json" if path.is_dir() else path
    definition = read_definition(file)
    with interpreting(file):
        pipeline, ids = (
            pipeline_of(definition),
            definition["model"]["vocab"] | added_ids(definition),
        )
        return Outline(pipeline, 1 + max(ids.values()))


def has_token(path: Path, token: str) -> bool:
    spelled = utf8(token).decode("latin-1").translate(byte_alphabet())
    return spelled in read_definition(path)["model"]["vocab"]


def added_ids(definition: dict[str, Any]) -> dict[str, int]:
    return {token["content"]: token["id"] for token in definition.get("added_tokens") or []}


def pipeline_of(definition: dict[str, Any]) -> Pipeline:
    added = {
        token["content"]: AddedToken(token["content"], bool(token.get("lstrip")))
        for token in definition.get("added_tokens") or []
    }
    return Pipeline(
        added=tuple(added.values()),
        split=split_of(definition),
        whole_pieces=bool(definition["model"].get("ignore_merges")),
        template=definition.get("post_processor"),
        kept={key: definition[key] for key in ("truncation", "padding") if definition.get(key)},
    )


def unsupported(part: str) -> InputError:
    return InputError(f"{part} is not supported")


def split_of(definition: dict[str, Any]) -> Split:
    """Either ByteLevel with GPT-2's pattern, or a Split by regex and then ByteLevel without one."""
    if definition["model"].get("type", "BPE") != "BPE":
        raise unsupported(f"the model type {definition['model']['type']}")
    normalizer = definition.get("normalizer")
    if normalizer and normalizer.get("normalizers") != []:
        raise unsupported(f"the normalizer {normalizer['type']}")
    part = definition.get("pre_tokenizer") or {"type": "null"}
    *splits, last = part["pretokenizers"] if part["type"] == "Sequence" else [part]
    for step, wanted in [*((step, "Split") for step in splits), (last, "ByteLevel")]:
        if step["type"] != wanted:
            raise unsupported(f"the pre_tokenizer {step['type']}")
    if last.get("add_prefix_space"):
        raise unsupported("the pre_tokenizer's add_prefix_space")
    uses_regex = last.get("use_regex", True)
    if len(splits) + uses_regex > 1:
        raise unsupported("a pre_tokenizer with more than one Split or regex")
    if not splits:
        return Split("gpt2" if uses_regex else "none")
    (step,) = splits
    if step["behavior"] != "Isolated" or step.get("invert") or "Regex" not in step["pattern"]:
        inverted = "inverted " if step.get("invert") else ""
        raise unsupported(
            f"the {inverted}Split by {next(iter(step['pattern']))} with behavior {step['behavior']}"
        )
    return Split.of_pattern(step["pattern"]["Regex"])
