"""What each token adds to a decoded text. Decoding then only has to join those bytes."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from typing import Any, NamedTuple

from bpestage.text.model_settings import MARKED, METASPACE, PLAIN
from bpestage.text.pipeline import (
    DEFAULT_UNKNOWN_TEXT,
    EVERY,
    KEEPS_REAL_SPACE,
    UNKNOWN_TEXT,
    Pipeline,
)
from bpestage.text.templates import steps_of
from bpestage.tokenizer.token_kinds import FALLBACK, RESERVED
from bpestage.tokenizer.vocabulary import Vocabulary

# What WordPiece's `cleanup` does to each token, in order.
_CLEANUP = [
    *((b" " + each, each) for each in (b".", b"?", b"!", b",")),
    (b" ' ", b"'"),
    *((b" " + each, each) for each in (b"n't", b"'m")),
    (b" do not", b" don't"),
    *((b" " + each, each) for each in (b"'s", b"'ve", b"'re")),
]


class DecodedTokens(NamedTuple):
    tokens: list[bytes]  # Each ID's bytes.
    lead: bytes  # What is dropped from the start of a whole text.
    tail: bytes  # What is dropped from its end.
    literal: Set[int] = frozenset()  # The IDs that keep their `lead` even there.
    repeats: bool = False  # Whether tokens lose their `lead` for as long as the text is empty.


def decoded_tokens(vocabulary: Vocabulary, skip_special: bool) -> DecodedTokens:
    tokens, pipeline, model = vocabulary.tokens[:], vocabulary.pipeline, vocabulary.pipeline.model
    for name, i in vocabulary.named_ids.items() if model.spelling == MARKED else ():
        tokens[i] = model.bytes_of(name)
    normal_forms = dict(_normalized_added_tokens(pipeline))
    for name, text in normal_forms.items():
        is_marked = model.spelling == MARKED
        tokens[vocabulary.added_ids[name]] = model.bytes_of(text) if is_marked else text.encode()
    steps = _steps(pipeline)
    for step in steps:
        tokens = _decoded(tokens, step)
    for i in vocabulary.specials.values() if skip_special else ():
        tokens[i] = b""
    if UNKNOWN_TEXT in pipeline.kept or pipeline.needs_sentencepiece:
        return _as_sentencepiece(tokens, vocabulary)
    kinds = {step["type"] for step in (*steps, *pipeline.normalizers)}
    lead = b" " if pipeline.strips_space or "WordPiece" in kinds else b""
    tail = b" " if kinds & {"BPEDecoder", "AppendSpace"} else b""
    if KEEPS_REAL_SPACE not in pipeline.kept:
        return DecodedTokens(tokens, lead, tail)
    added = vocabulary.added_ids.items()
    spaced = {i for name, i in added if normal_forms.get(name, name).startswith(" ")}
    return DecodedTokens(tokens, lead, tail, {*spaced, *vocabulary.of_kinds(FALLBACK).tolist()})


def _normalized_added_tokens(pipeline: Pipeline) -> Iterator[tuple[str, str]]:
    """Yield the added tokens that decode to their normalized text, which is the text they match."""
    may_change = pipeline.normalizers or pipeline.prefix == EVERY
    if may_change and any(token.normalized for token in pipeline.added):
        from bpestage.text.splitting.splitter import Splitter

        for spelling, (_, token) in Splitter(pipeline).as_sought(is_normalized=True):
            yield token.content, spelling.decode()


def _as_sentencepiece(tokens: list[bytes], vocabulary: Vocabulary) -> DecodedTokens:
    """SentencePiece always shows unknown text, and drops only the metaspaces that start a text."""
    pipeline, unknown = vocabulary.pipeline, vocabulary.unknown_id
    if pipeline.model.unknown:
        tokens[unknown] = pipeline.kept.get(UNKNOWN_TEXT, DEFAULT_UNKNOWN_TEXT).encode()
    kinds = {step["type"] for step in pipeline.normalizers}
    lead = b" " if pipeline.strips_space or kinds & {"Strip", "AppendSpace"} else b""
    literal = {unknown, *vocabulary.of_kinds(FALLBACK, RESERVED).tolist()}
    return DecodedTokens(tokens, lead, b"", literal, repeats="Strip" in kinds)


def _steps(pipeline: Pipeline) -> list[Mapping[str, Any]]:
    """The decoder's steps, and those that the model's affixes need if the file left them out."""
    model, steps = pipeline.model, list(steps_of(pipeline.decoder, "decoders"))
    if any(step["type"] in ("WordPiece", "BPEDecoder") for step in steps):
        return steps
    lacks_spaces = model.spelling != MARKED and any(s.drops_gaps for s in pipeline.split.steps)
    affixes = [{"type": "Affixes", "model": model}]
    if lacks_spaces and model.suffix:
        prefix = [{"type": "Affixes", "model": replace(model, suffix="")}]
        return [*prefix, {"type": "BPEDecoder", "suffix": model.suffix}, *steps]
    if lacks_spaces and (model.prefix or (model.spelling == PLAIN and not steps)):
        return [{"type": "WordPiece", "prefix": model.prefix or None}, *steps]
    return [*affixes, *steps] if model.has_affixes else steps


def _decoded(tokens: list[bytes], step: Mapping[str, Any]) -> list[bytes]:
    kind, replacements = step["type"], []
    if kind == "Affixes":
        return list(map(step["model"].bare, tokens))
    if kind == "WordPiece":
        prefix = () if step["prefix"] is None else step["prefix"].encode()
        tokens = [t[len(prefix) :] if t.startswith(prefix) else b" " + t for t in tokens]
        replacements = _CLEANUP if step.get("cleanup") else []
    elif kind == "BPEDecoder":
        replacements = [(step["suffix"].encode(), b" ")]
    elif kind == "Metaspace":
        replacements = [(step.get("replacement", METASPACE).encode(), b" ")]
    elif kind == "Replace" and "String" in step["pattern"]:
        replacements = [(step["pattern"]["String"].encode(), step["content"].encode())]
    for old, new in replacements:
        tokens = [token.replace(old, new) for token in tokens]
    return tokens
