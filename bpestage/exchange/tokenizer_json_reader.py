"""Reads Hugging Face's tokenizer.json, for BPE over bytes or over characters."""

import codecs
import re
from itertools import accumulate, pairwise
from typing import Any

from bpestage.errors import InputError, excerpt
from bpestage.exchange.definition import Definition, by_id, check_id
from bpestage.exchange.tokenizer_json_parts import pipeline_of
from bpestage.inputs.limits import MAX_VOCAB_SIZE
from bpestage.inputs.pipeline import METASPACE
from bpestage.inputs.text import byte_alphabet
from bpestage.inputs.token_kinds import ADDED, BYTE, FALLBACK, LEARNED, RESERVED, SPECIAL

_TO_BYTES = codecs.charmap_build(byte_alphabet())
_REPLACEMENT = ord("?")
_FALLBACK_NAME = re.compile(r"<0x([0-9A-F]{2})>")


def read_tokenizer_json(content: dict[str, Any]) -> Definition:
    pipeline, model = pipeline_of(content), content["model"]
    ids = model["vocab"]
    names, numbers = list(ids), _checked_ids(ids)
    spelled = (
        [_of_characters(name, model) for name in names]
        if pipeline.characters
        else _all_of_bytes(names)
    )
    rows = dict(zip(numbers, spelled, strict=True))
    for token in content.get("added_tokens") or []:
        name, i = token["content"], check_id(token["content"], token["id"])
        if ids.get(name, i) != i or (
            name not in ids and rows.get(i, (name.encode(),))[0] != name.encode()
        ):
            raise InputError(f"token {excerpt(name)} shares its ID {i}, or has two")
        if (
            token.get("special")
            or i not in rows
            or rows[i][0] != name.encode()
            or rows[i][1] == RESERVED
        ):
            rows[i] = name.encode(), SPECIAL if token.get("special") else ADDED
    return Definition(*by_id(rows), pipeline, _merges(model))


def _checked_ids(ids: dict[str, Any]) -> list[int]:
    numbers = list(ids.values())
    are_whole = set(map(type, numbers)) == {int} and len(set(numbers)) == len(numbers)
    seen = set()
    for name, i in (
        () if are_whole and 0 <= min(numbers) <= max(numbers) < MAX_VOCAB_SIZE else ids.items()
    ):
        if check_id(name, i) in seen:
            raise InputError(f"token {excerpt(name)} shares its ID {i}, or has two")
        seen.add(i)
    return numbers


def _all_of_bytes(names: list[str]) -> list[tuple[bytes, str]]:
    """All are converted in one call, and then the unusual ones again by `_of_bytes`."""
    data = codecs.charmap_encode("".join(names), "replace", _TO_BYTES)[0]
    edges = pairwise(accumulate(map(len, names), initial=0))
    tokens = [data[start:stop] for start, stop in edges]
    return [
        (token, LEARNED) if len(token) > 1 and _REPLACEMENT not in token else _of_bytes(name)
        for name, token in zip(names, tokens, strict=True)
    ]


def _of_bytes(name: str) -> tuple[bytes, str]:
    try:
        token = codecs.charmap_encode(name, "strict", _TO_BYTES)[0]
    except UnicodeEncodeError:  # No byte-level text spells it.
        return name.encode(), RESERVED
    return token, {0: RESERVED, 1: BYTE}.get(len(token), LEARNED)  # Whisper has an empty one.


def _of_characters(name: str, model: dict[str, Any]) -> tuple[bytes, str]:
    if model.get("byte_fallback") and (found := _FALLBACK_NAME.fullmatch(name)):
        return bytes.fromhex(found[1]), FALLBACK
    if " " in name or name == model.get("unk_token"):
        return name.encode(), RESERVED
    return name.replace(METASPACE, " ").encode(), LEARNED


def _merges(model: dict[str, Any]) -> tuple[list[int], list[int], list[int]]:
    ids, merges = model["vocab"], model["merges"]
    pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
    try:
        lefts, rights = [ids[left] for left, _ in pairs], [ids[right] for _, right in pairs]
        return lefts, rights, [ids[left + right] for left, right in pairs]
    except KeyError:
        rank = next(r for r, (a, b) in enumerate(pairs) if not {a, b, a + b} <= ids.keys())
        raise InputError(
            f"merge {rank}, {excerpt(merges[rank])}, uses a token that is not in the vocabulary"
        ) from None
