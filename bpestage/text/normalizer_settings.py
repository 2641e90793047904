"""A pipeline's normalizers, which are written as the components of a tokenizer.json are.

SentencePiece needs three more: `AppendSpace`; a `Strip` whose sides name the characters to drop;
and a `Precompiled` with the key `spared`, which applies the longest rule outside those texts.
"""

import base64
from collections.abc import Mapping
from typing import Any

from bpestage.core.errors import InputError
from bpestage.text.patterns.dialects import escape, from_tokenizers
from bpestage.text.patterns.tables import tables_of
from bpestage.text.patterns.tree import Unsupported

FORMS = ("NFC", "NFKC", "NFD", "NFKD")

_LONGEST_REPLACEMENT = 1 << 10

# Each normalizer's keys, with the types of their values.
_KEYS: dict[str, dict[str, Any]] = {
    **{kind: {} for kind in (*FORMS, "Lowercase", "StripAccents", "Nmt", "AppendSpace")},
    "BertNormalizer": dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], bool),
    "Precompiled": {"precompiled_charsmap": str},
    "Prepend": {"prepend": str},
    "Replace": {"pattern": dict, "content": str},
    "Strip": dict.fromkeys(["strip_left", "strip_right"], bool | str),
}


def check_normalizer(step: Mapping[str, Any]) -> None:
    kind = step["type"]
    if kind not in _KEYS:
        raise InputError(f"the normalizer {kind} is not supported")
    for key, wanted in _KEYS[kind].items():
        if not isinstance(step[key], wanted):
            raise TypeError(f"the {key} of the normalizer {kind} has the wrong type")
        if isinstance(step[key], str):
            step[key].encode()
    if kind == "Precompiled":
        rules_of(step)
    try:
        if kind == "Replace" and tables_of(pattern_of(step)).matches_nothing:
            raise Unsupported("a pattern that may match nothing")
    except Unsupported as construct:
        raise InputError(f"the normalizer Replace with {construct}, is not supported") from None


def rules_of(step: Mapping[str, Any]) -> tuple[bytes, bytes]:
    """The two parts of a `Precompiled`: the trie of its rules, and their replacements."""
    data = base64.b64decode(step["precompiled_charsmap"])
    size = int.from_bytes(data[:4], "little")
    longest = max(map(len, data[4 + size :].split(b"\0")))
    if size % 4 or not 0 < size <= len(data) - 4 or longest > _LONGEST_REPLACEMENT:
        raise InputError("its precompiled normalization rules are damaged")
    return data[4 : 4 + size], data[4 + size :]


def pattern_of(step: Mapping[str, Any]) -> str:
    """The regex of a `Replace` or a `Split`, in our dialect. Raises `Unsupported`."""
    ((kind, text),) = step["pattern"].items()
    return from_tokenizers(text) if kind == "Regex" else escape(text)
