"""What each token adds to a decoded text. Decoding then only has to join those bytes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bpestage.text.model_settings import MARKED, METASPACE, PLAIN
from bpestage.text.pipeline import Pipeline
from bpestage.text.templates import steps_of
from bpestage.tokenizer.vocabulary import Vocabulary

# What WordPiece's `cleanup` does to each token, in order.
_CLEANUP = [
    *((b" " + each, each) for each in (b".", b"?", b"!", b",")),
    (b" ' ", b"'"),
    *((b" " + each, each) for each in (b"n't", b"'m")),
    (b" do not", b" don't"),
    *((b" " + each, each) for each in (b"'s", b"'ve", b"'re")),
]


def decoded_tokens(vocabulary: Vocabulary) -> tuple[list[bytes], bytes, bytes]:
    """Each ID's bytes, and the bytes to drop from the start and from the end of a whole text."""
    tokens, pipeline, model = vocabulary.tokens[:], vocabulary.pipeline, vocabulary.pipeline.model
    for name, i in vocabulary.named_ids.items() if model.spelling == MARKED else ():
        tokens[i] = model.bytes_of(name)
    steps = _steps(pipeline)
    for step in steps:
        tokens = _decoded(tokens, step)
    kinds = {step["type"] for step in (*steps, *pipeline.normalizers)}
    lead = b" " if pipeline.strips_space or "WordPiece" in kinds else b""
    return tokens, lead, b" " if kinds & {"BPEDecoder", "AppendSpace"} else b""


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
