"""Hugging Face's tokenizer.json, for byte-level BPE."""

import json
import re
from pathlib import Path
from typing import Any

from bpestage.bpe.merges import Merges
from bpestage.errors import InputError, excerpt, warn
from bpestage.exchange.outline import (
    added_ids,
    interpreting,
    pipeline_of,
    read_definition,
    unsupported,
)
from bpestage.inputs.limits import MAX_VOCAB_SIZE
from bpestage.inputs.text import byte_alphabet
from bpestage.tokenizer.vocabulary import (
    BYTE,
    LEARNED,
    RESERVED,
    SPECIAL,
    Vocabulary,
    placeholder,
)

_ALPHABET = byte_alphabet()
_TO_BYTES = dict.fromkeys(range(256), 0xFFFD) | {ord(c): byte for byte, c in enumerate(_ALPHABET)}
_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
_UNSUPPORTED_OPTIONS = (
    "dropout",
    "continuing_subword_prefix",
    "end_of_word_suffix",
    "byte_fallback",
)
# Possessive counts, line anchors and the like mean something else in tokenizers' regex engine.
_DIALECT = re.compile(r"(?<!\\[pP])\{\d[\d,]*\}\+|(?<![\\\[])[$^]|\\[hHZ]")


def tokenizer_json(vocabulary: Vocabulary) -> bytes:
    names = [
        token.decode()
        if kind in (SPECIAL, RESERVED)
        else token.decode("latin-1").translate(_ALPHABET)
        for token, kind in zip(vocabulary.tokens, vocabulary.kinds, strict=True)
    ]
    ids = dict(zip(names, range(len(names)), strict=True))
    if len(ids) < len(names):
        clash = next(name for i, name in enumerate(names) if ids[name] != i)
        raise InputError(
            f"special token {excerpt(clash)} is how tokenizer.json spells an ordinary token"
        )
    pipeline, merges = vocabulary.pipeline, vocabulary.merges
    _warn_of_dialect(pipeline.split.regex)
    _warn_of_misread_specials(list(vocabulary.specials))
    split = {
        "type": "Split",
        "pattern": {"Regex": pipeline.split.pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    definition = {
        "version": "1.0",
        "truncation": pipeline.kept.get("truncation"),
        "padding": pipeline.kept.get("padding"),
        "added_tokens": [
            {
                "id": ids[token.content],
                "content": token.content,
                "single_word": False,
                "lstrip": token.lstrip,
                "rstrip": False,
                "normalized": False,
                "special": True,
            }
            for token in sorted(pipeline.added, key=lambda token: ids[token.content])
        ],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL]},
        "post_processor": pipeline.template,
        "decoder": _BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "ignore_merges": pipeline.whole_pieces,
            "vocab": ids,
            "merges": [
                [names[a], names[b]]
                for a, b in zip(merges.left.tolist(), merges.right.tolist(), strict=True)
            ],
        },
    }
    text = json.dumps(definition, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace") + b"\n"  # That is JSON's escape for a surrogate.


def tokenizer_config(vocabulary: Vocabulary) -> bytes:
    # Under any other class, transformers replaces the split with that class's own.
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    if "<|endoftext|>" in vocabulary.specials:
        config["eos_token"] = "<|endoftext|>"
    return json.dumps(config, indent=2).encode() + b"\n"


def read_tokenizer_json(path: Path) -> Vocabulary:
    definition = read_definition(path)
    with interpreting(path):
        pipeline, model = pipeline_of(definition), definition["model"]
        _check_parts(definition)
        _warn_of_dialect(pipeline.split.regex)
        tokens, kinds = _tokens(model["vocab"], added_ids(definition))
        vocabulary = Vocabulary(tokens, kinds, [""] * len(tokens), _merges(model), pipeline)
    return vocabulary.check(path)


def _warn_of_dialect(regex: str) -> None:
    if found := _DIALECT.search(regex):
        warn(f"the split's {found[0]!r} may match differently in Hugging Face's tokenizers")


def _warn_of_misread_specials(names: list[str]) -> None:
    """Its decoder takes a token that has only GPT-2's characters for the bytes they stand for."""
    if misread := [name for name in names if not name.isascii() and set(name) <= set(_ALPHABET)]:
        warn(
            f"Hugging Face's tokenizers decodes the special token {excerpt(misread[0])} wrongly,"
            " since it is not ASCII; its ID is right"
        )


def _check_parts(definition: dict[str, Any]) -> None:
    for option in _UNSUPPORTED_OPTIONS:
        if definition["model"].get(option):
            raise unsupported(f"the model's {option}")
    if (decoder := definition.get("decoder")) and decoder["type"] != "ByteLevel":
        raise unsupported(f"the decoder {decoder['type']}")
    processor = definition.get("post_processor") or {"processors": []}
    for step in processor.get("processors", [processor]):
        if step["type"] not in (
            "ByteLevel",
            "RobertaProcessing",
            "BertProcessing",
            "TemplateProcessing",
        ):
            raise unsupported(f"the post_processor {step['type']}")
    for token in definition.get("added_tokens") or []:
        if not token.get("special"):
            raise unsupported(f"the added token {excerpt(token['content'])}, which is not special,")
        for option in ("single_word", "rstrip"):
            if token.get(option):
                raise unsupported(f"{option} on the added token {excerpt(token['content'])}")


def _tokens(ordinary: dict[str, int], specials: dict[str, int]) -> tuple[list[bytes], list[str]]:
    names: dict[int, str] = {}
    for name, i in (*ordinary.items(), *specials.items()):
        if type(i) is not int or not 0 <= i < MAX_VOCAB_SIZE:
            raise InputError(
                f"token {excerpt(name)} has the ID {excerpt(i)},"
                f" outside 0 to {MAX_VOCAB_SIZE - 1:,}"
            )
        if names.setdefault(i, name) != name or ordinary.get(name, i) != i:
            raise InputError(f"token {excerpt(name)} shares its ID {i}, or has two")
    tokens, kinds = [], []
    for i in range(max(names) + 1):
        name = names[i] if i in names else placeholder(i).decode()
        try:
            token = name.translate(_TO_BYTES).encode("latin-1")
            kind = BYTE if len(token) == 1 else LEARNED
        except UnicodeEncodeError:  # No byte-level text spells it.
            kind = RESERVED
        kinds.append(SPECIAL if name in specials else kind)
        tokens.append(name.encode() if kinds[-1] in (SPECIAL, RESERVED) else token)
    return tokens, kinds


def _merges(model: dict[str, Any]) -> Merges:
    ids = model["vocab"]
    rows: dict[tuple[str, str], tuple[int, int, int, int]] = {}
    for rank, merge in enumerate(model["merges"]):
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        if left not in ids or right not in ids or left + right not in ids:
            raise InputError(
                f"merge {rank}, {excerpt(merge)}, uses a token that is not in the vocabulary"
            )
        rows.pop((left, right), None)  # As in tokenizers, a repeated pair has its last rank.
        rows[left, right] = ids[left], ids[right], ids[left + right], 0
    return Merges.of_rows(list(rows.values()))
