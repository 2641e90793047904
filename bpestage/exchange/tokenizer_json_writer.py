"""Writes Hugging Face's tokenizer.json."""

import json
from dataclasses import asdict
from typing import Any

from bpestage.errors import InputError, excerpt, warn
from bpestage.exchange.tokenizer_json_parts import AT_SPACES, SCHEMES
from bpestage.inputs.pipeline import EVERY, METASPACE, Pipeline
from bpestage.inputs.templates import with_ids
from bpestage.inputs.text import byte_alphabet
from bpestage.inputs.token_kinds import FALLBACK
from bpestage.patterns.dialects import for_others
from bpestage.tokenizer.vocabulary import Vocabulary

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
_SPACE = {"String": " "}


def tokenizer_json(vocabulary: Vocabulary) -> bytes:
    pipeline, names, merges = vocabulary.pipeline, vocabulary.names, vocabulary.merges
    ids = vocabulary.ids_by_name
    if len(ids) < len(names):
        clash = next(name for i, name in enumerate(names) if ids[name] != i)
        raise InputError(
            f"special token {excerpt(clash)} is how tokenizer.json spells an ordinary token"
        )
    model: dict[str, Any] = {"type": "BPE", "ignore_merges": pipeline.whole_pieces}
    if pipeline.unknown:
        model |= {"unk_token": pipeline.unknown, "fuse_unk": pipeline.fuses_unknown}
    if pipeline.characters:
        model["byte_fallback"] = FALLBACK in vocabulary.kinds
    else:
        _warn_of_misread([token.content for token in pipeline.added])
    pairs = zip(merges.left.tolist(), merges.right.tolist(), strict=True)
    added = [
        {"id": vocabulary.added_ids[token.content], **asdict(token)} for token in pipeline.added
    ]
    padding = pipeline.kept.get("padding")
    if isinstance(padding, dict) and str(padding.get("pad_token")) in ids:
        padding = {**padding, "pad_id": ids[str(padding["pad_token"])]}
    content = {
        "version": "1.0",
        "truncation": pipeline.kept.get("truncation"),
        "padding": padding,
        "added_tokens": sorted(added, key=lambda token: token["id"]),
        **(_for_characters(pipeline) if pipeline.characters else _for_bytes(pipeline)),
        "post_processor": with_ids(pipeline.template, vocabulary.id_of_name),
        "model": {**model, "vocab": ids, "merges": [[names[a], names[b]] for a, b in pairs]},
    }
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace") + b"\n"  # That is JSON's escape for a surrogate.


def _for_bytes(pipeline: Pipeline) -> dict[str, Any]:
    splits = [
        {
            "type": "Split",
            "pattern": {"Regex": for_others(step.pattern)},
            "behavior": "Isolated",
            "invert": False,
        }
        for step in pipeline.split.steps
    ]
    prefixing = [_metaspace(" ", pipeline.prefix, splits=False)] if pipeline.prefix else []
    return {
        "normalizer": {"type": pipeline.normalize.upper()} if pipeline.normalize else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*prefixing, *splits, _BYTE_LEVEL]},
        "decoder": _BYTE_LEVEL,
    }


def _for_characters(pipeline: Pipeline) -> dict[str, Any]:
    normalizers: list[Any] = [{"type": pipeline.normalize.upper()}] if pipeline.normalize else []
    splits, metaspace = pipeline.split == AT_SPACES, None
    if pipeline.prefix == EVERY:
        normalizers.append({"type": "Prepend", "prepend": METASPACE})
    if pipeline.prefix == EVERY and not splits:
        normalizers.append({"type": "Replace", "pattern": _SPACE, "content": METASPACE})
    else:
        metaspace = _metaspace(METASPACE, pipeline.prefix, splits)
    decoders: list[Any] = [{"type": "Replace", "pattern": {"String": METASPACE}, "content": " "}]
    decoders += [{"type": "ByteFallback"}, {"type": "Fuse"}]
    if pipeline.prefix:
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers} if normalizers else None,
        "pre_tokenizer": metaspace,
        "decoder": {"type": "Sequence", "decoders": decoders},
    }


def _metaspace(replacement: str, prefix: str, splits: bool) -> dict[str, Any]:
    scheme = next((name for name, ours in SCHEMES.items() if ours == prefix), "never")
    return {
        "type": "Metaspace",
        "replacement": replacement,
        "prepend_scheme": scheme,
        "split": splits,
    }


def _warn_of_misread(names: list[str]) -> None:
    """Its decoder takes a token that has only GPT-2's characters for the bytes they stand for."""
    alphabet = set(byte_alphabet())
    if misread := [name for name in names if not name.isascii() and set(name) <= alphabet]:
        warn(
            f"Hugging Face's tokenizers decodes the special token {excerpt(misread[0])} wrongly,"
            " since it is not ASCII; its ID is right"
        )
