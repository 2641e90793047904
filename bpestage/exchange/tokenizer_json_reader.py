"""Reads Hugging Face's tokenizer.json."""

import codecs
import re
from itertools import accumulate, chain, pairwise
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.exchange.added_tokens import Additions, added_token
from bpestage.exchange.definition import (
    Definition,
    NamedMerges,
    Rows,
    check_id,
    unsupported,
)
from bpestage.exchange.tokenizer_json_pipeline import pipeline_of
from bpestage.text.model_settings import BPE, MARKED, METASPACE, TO_BYTES, UNIGRAM, ModelSettings
from bpestage.tokenizer.token_kinds import BYTE, FALLBACK, LEARNED, RESERVED

_REPLACEMENT = ord("?")
_FALLBACK_NAME = re.compile(r"<0x([0-9A-F]{2})>")


def read_tokenizer_json(content: dict[str, Any]) -> Definition:
    pipeline, model = pipeline_of(content), content["model"]
    settings, ids, scores = pipeline.model, model["vocab"], []
    if settings.algorithm == UNIGRAM:  # If a token is listed twice, its last ID counts.
        ids, scores = {name: i for i, (name, _) in enumerate(ids)}, [float(s) for _, s in ids]
    names, numbers = list(ids), _checked_ids(ids)
    if settings.characters:
        tokens, kinds = _all_of_characters(names, settings, bool(model.get("byte_fallback")))
    else:
        tokens, kinds = _all_of_bytes(names)
    if FALLBACK in kinds and settings.spelling == MARKED and METASPACE not in ids:
        raise unsupported("without a token for the metaspace, the model's byte_fallback")
    merges = _merges(model) if settings.algorithm == BPE else None
    rows = Rows.at(numbers, tokens, kinds)
    additions = Additions(Definition(*rows.filled(), pipeline, merges, scores=scores))
    for entry in content.get("added_tokens") or []:
        additions.add(added_token(entry), check_id(entry["content"], entry["id"]))
    return additions.definition()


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


def _all_of_bytes(names: list[str]) -> tuple[list[bytes], list[str]]:
    """Convert byte-level names to bytes and kinds in one call. `_of_bytes` redoes unusual names."""
    data = codecs.charmap_encode("".join(names), "replace", TO_BYTES)[0]
    edges = pairwise(accumulate(map(len, names), initial=0))
    tokens, kinds = [data[start:stop] for start, stop in edges], [LEARNED] * len(names)
    for i in [i for i, token in enumerate(tokens) if len(token) < 2 or _REPLACEMENT in token]:
        tokens[i], kinds[i] = _of_bytes(names[i])
    return tokens, kinds


def _all_of_characters(
    names: list[str], model: ModelSettings, has_fallback: bool
) -> tuple[list[bytes], list[str]]:
    is_marked = model.spelling == MARKED
    tokens = [(name.replace(METASPACE, " ") if is_marked else name).encode() for name in names]
    kinds = [LEARNED] * len(names)
    for i, name in enumerate(names):
        if has_fallback and "<" in name and (found := _FALLBACK_NAME.fullmatch(name)):
            tokens[i], kinds[i] = bytes.fromhex(found[1]), FALLBACK
        elif (is_marked and " " in name) or not name or (name == model.unknown and name[1:]):
            tokens[i], kinds[i] = name.encode(), RESERVED
    return tokens, kinds


def _of_bytes(name: str) -> tuple[bytes, str]:
    try:
        token = codecs.charmap_encode(name, "strict", TO_BYTES)[0]
    except UnicodeEncodeError:  # No byte-level text spells it.
        return name.encode(), RESERVED
    return token, {0: RESERVED, 1: BYTE}.get(len(token), LEARNED)  # Whisper has an empty token.


def _merges(model: dict[str, Any]) -> NamedMerges:
    pairs = [merge.split(" ") if type(merge) is str else merge for merge in model["merges"]]
    if not _are_pairs(pairs):
        rank = next(rank for rank, pair in enumerate(pairs) if not _are_pairs([pair]))
        raise InputError(f"merge {rank}, {excerpt(model['merges'][rank])}, is not two tokens")
    halves = list(chain.from_iterable(pairs))
    return NamedMerges(model["vocab"], "".join(halves), list(map(len, halves)))


def _are_pairs(pairs: list[Any]) -> bool:
    if set(map(type, pairs)) - {list} or set(map(len, pairs)) - {2}:
        return False
    return all(chain.from_iterable(pairs)) and set(map(type, chain.from_iterable(pairs))) <= {str}
