"""Builds a pipeline from a tokenizer.json's normalizer, pre-tokenizer and other components."""

from dataclasses import replace
from typing import Any

from bpestage.core.errors import excerpt
from bpestage.core.strings import byte_alphabet
from bpestage.text.patterns.dialects import escape, from_tokenizers
from bpestage.text.patterns.tables import tables_of
from bpestage.text.patterns.tree import Unsupported
from bpestage.text.pipeline import EVERY, FIRST, METASPACE, MISSING, Pipeline
from bpestage.text.splits import REGEX, Split
from bpestage.text.templates import TEMPLATE_TYPES, frame_of, steps_of
from bpestage.tokenizer.exchange.definition import unsupported

AT_SPACES = Split(REGEX, " [^ ]*")  # What Metaspace does under `split`.
SCHEMES = {"always": MISSING, "first": FIRST, "never": ""}

# A regex comment that marks the steps we export only to make the tokenizers library behave as we
# do. Our reader skips those steps.
FOR_ADDED_TOKENS = "(?#for added tokens)"
SPACE_DECODER = {"type": "Replace", "pattern": {"String": METASPACE}, "content": " "}
STRIP_DECODER = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def pipeline_of(content: dict[str, Any]) -> Pipeline:
    model = content["model"]
    if (kind := model.get("type") or ("BPE" if "merges" in model else _untyped(model))) != "BPE":
        raise unsupported(f"the model type {kind}")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise unsupported(f"the model's {option}")
    pipeline = Pipeline(
        whole_pieces=bool(model.get("ignore_merges")),
        template=content.get("post_processor"),
        kept={key: content[key] for key in ("truncation", "padding") if content.get(key)},
    )
    for step in steps_of(content.get("normalizer"), "normalizers"):
        pipeline = _normalizing(pipeline, step)
    pipeline = _splitting(pipeline, list(steps_of(content.get("pre_tokenizer"), "pretokenizers")))
    if model.get("byte_fallback") and not pipeline.characters:
        raise unsupported("beside ByteLevel, the model's byte_fallback")
    pipeline = _decoding(pipeline, list(steps_of(content.get("decoder"), "decoders")))
    for step in steps_of(pipeline.template, "processors"):
        if step["type"] not in TEMPLATE_TYPES:
            raise unsupported(f"the post_processor {step['type']}")
    frame_of(pipeline.template)
    is_needed = pipeline.characters or not set(byte_alphabet()) <= model["vocab"].keys()
    unknown = (model.get("unk_token") or "") if is_needed else ""
    if not isinstance(unknown, str):
        raise TypeError("the model's unk_token must be text")
    return replace(pipeline, unknown=unknown, fuses_unknown=bool(unknown and model.get("fuse_unk")))


def _decoding(pipeline: Pipeline, steps: list[dict[str, Any]]) -> Pipeline:
    """Refuse a decoder that behaves unlike ours, and note whether it strips a leading space."""
    strips = False
    for step in steps:
        kind = step["type"]
        if not pipeline.characters:
            is_ours = kind == "ByteLevel" or _is_for_added_tokens(step)
        elif kind == "Metaspace":
            is_ours, strips = step["replacement"] == METASPACE, strips or bool(_scheme(step))
        elif kind == "Strip":
            is_ours, strips = step == STRIP_DECODER and not strips, True
        else:
            is_ours = step == SPACE_DECODER or kind in ("ByteFallback", "Fuse")
        if not is_ours:
            arguments = {key: value for key, value in step.items() if key != "type"}
            given = f" with {excerpt(arguments, 80)}" if arguments else ""
            raise unsupported(f"the decoder {kind}{given}")
    return pipeline.stripping_space(strips) if steps else pipeline


def _is_for_added_tokens(step: dict[str, Any]) -> bool:
    return bool(step.get("pattern", {}).get("Regex", "").startswith(FOR_ADDED_TOKENS))


def _untyped(model: dict[str, Any]) -> str:
    return "Unigram" if isinstance(model["vocab"], list) else "WordPiece"


def _normalizing(pipeline: Pipeline, step: dict[str, Any]) -> Pipeline:
    kind, is_first = step["type"], not (pipeline.prefix or pipeline.characters)
    if kind in ("NFC", "NFKC") and is_first:
        return replace(pipeline, normalize=max(kind.lower(), pipeline.normalize))
    if kind == "Prepend" and step["prepend"] == METASPACE and not pipeline.prefix:
        return replace(pipeline, prefix=EVERY)
    if kind == "Replace" and (step["pattern"], step["content"]) == ({"String": " "}, METASPACE):
        return replace(pipeline, characters=True)
    raise unsupported(f"the normalizer {kind}")


def _splitting(pipeline: Pipeline, steps: list[dict[str, Any]]) -> Pipeline:
    steps = [step for step in steps if not _is_for_added_tokens(step)]
    if pipeline.characters:  # No space is left for a split to find.
        steps = [step for step in steps if step.get("pattern") != {"String": " "}]
    kinds = [step["type"] for step in steps]
    if "ByteLevel" not in kinds and (pipeline.characters or kinds == ["Metaspace"]):
        for step in steps:
            if (
                step["type"] != "Metaspace"
                or step["replacement"] != METASPACE
                or pipeline.characters
            ):
                raise unsupported(f"on characters, the pre_tokenizer {step['type']}")
            split = AT_SPACES if step.get("split", True) else Split("none")
            pipeline = replace(pipeline, prefix=pipeline.prefix or _scheme(step), split=split)
        return replace(pipeline, characters=True)
    if pipeline.characters or pipeline.prefix:
        raise unsupported("beside ByteLevel, the normalizer Prepend or Replace")
    if steps and steps[0].get("replacement") == " " and steps[0].get("split") is False:
        pipeline = replace(pipeline, prefix=_scheme(steps.pop(0)))
    *earlier, last = steps or [{"type": "null"}]
    splits = [_split_of(step) for step in earlier]
    if last["type"] != "ByteLevel":
        raise unsupported(f"the pre_tokenizer {last['type']}, with no ByteLevel after it,")
    if last.get("add_prefix_space"):
        if splits:
            raise unsupported("after another split, the pre_tokenizer's add_prefix_space")
        pipeline = replace(pipeline, prefix=MISSING)
    own = Split("gpt2" if last.get("use_regex", True) else "none")
    return replace(pipeline, split=Split.chained([*splits, own]))


def _scheme(metaspace: dict[str, Any]) -> str:
    is_wanted = metaspace.get("add_prefix_space", True)
    return SCHEMES[metaspace.get("prepend_scheme", "always")] if is_wanted else ""


def _split_of(step: dict[str, Any]) -> Split:
    if step["type"] == "Digits":
        return Split(REGEX, r"\p{N}" if step["individual_digits"] else r"\p{N}+")
    if step["type"] != "Split":
        raise unsupported(f"the pre_tokenizer {step['type']}")
    ((kind, text),) = step["pattern"].items()
    try:
        split = Split.of_pattern(from_tokenizers(text) if kind == "Regex" else escape(text))
    except Unsupported as construct:
        raise unsupported(f"a Split with {construct},") from None
    behavior, is_inverted = step["behavior"], bool(step.get("invert"))
    if behavior == "Isolated" or (behavior == "Removed" and is_inverted and _drops_nothing(split)):
        return split
    raise unsupported(f"the {'inverted ' if is_inverted else ''}Split with behavior {behavior}")


def _drops_nothing(split: Split) -> bool:
    try:
        return not tables_of(split.pattern).has_gaps
    except Unsupported:
        return False
