"""Builds a pipeline from a tokenizer.json's normalizer, pre-tokenizer and other components."""

from dataclasses import replace
from typing import Any

from bpestage.core.errors import excerpt
from bpestage.core.strings import byte_alphabet
from bpestage.exchange.added_tokens import added_token
from bpestage.exchange.definition import unsupported
from bpestage.exchange.tokenizer_json_splits import (
    check_blind_to_marks,
    over_bytes,
    split_of,
)
from bpestage.text.model_settings import (
    ALGORITHMS,
    BPE,
    BYTES,
    MARKED,
    METASPACE,
    PLAIN,
    UNIGRAM,
    WORDPIECE,
    ModelSettings,
)
from bpestage.text.normalizer_settings import check_normalizer
from bpestage.text.pipeline import EVERY, FIRST, KEEPS_REAL_SPACE, MISSING, Pipeline
from bpestage.text.splits import REGEX, Split
from bpestage.text.templates import TEMPLATE_TYPES, frame_of, steps_of

Step = dict[str, Any]

AT_SPACES = Split(REGEX, " [^ ]*")  # What Metaspace does under `split`.
SCHEMES = {"always": MISSING, "first": FIRST, "never": ""}

# A regex comment that marks the steps we export only to make the tokenizers library behave as we
# do. Our reader skips those steps.
FOR_ADDED_TOKENS = "(?#for added tokens)"
PREFIXING = {"type": "Prepend", "prepend": METASPACE}
MARKING = {"type": "Replace", "pattern": {"String": " "}, "content": METASPACE}
SPACE_DECODER = {"type": "Replace", "pattern": {"String": METASPACE}, "content": " "}
STRIP_DECODER = {"type": "Strip", "content": " ", "start": 1, "stop": 0}

_NO_SPLIT = Split("none")
_AFFIX_DECODERS = {"WordPiece": "prefix", "BPEDecoder": "suffix"}


def pipeline_of(content: dict[str, Any]) -> Pipeline:
    pipeline = Pipeline(
        normalizers=_normalizers(list(steps_of(content.get("normalizer"), "normalizers"))),
        template=content.get("post_processor"),
        kept={key: content[key] for key in ("truncation", "padding") if content.get(key)},
    )
    steps = list(steps_of(content.get("pre_tokenizer"), "pretokenizers"))
    steps = [step for step in steps if not _is_for_added_tokens(step)]
    is_bytewise = any(step["type"] == "ByteLevel" for step in steps)
    pipeline = (_splitting_bytes if is_bytewise else _splitting_characters)(pipeline, steps)
    pipeline = replace(pipeline, model=_model(content["model"], pipeline.model.spelling))
    for step in steps_of(pipeline.template, "processors"):
        if step["type"] not in TEMPLATE_TYPES:
            raise unsupported(f"the post_processor {step['type']}")
    frame_of(pipeline.template)
    return _decoding(pipeline, content.get("decoder"), content.get("added_tokens") or [])


def _model(model: dict[str, Any], spelling: str) -> ModelSettings:
    kind = model.get("type") or _kind_in_old_file(model)
    if kind not in ALGORITHMS.values():
        raise unsupported(f"the model type {kind}")
    if model.get("dropout"):
        raise unsupported("the model's dropout")
    prefix, suffix = model.get("continuing_subword_prefix"), model.get("end_of_word_suffix")
    if model.get("byte_fallback") and (spelling == BYTES or prefix or suffix):
        raise unsupported("beside ByteLevel or an affix, the model's byte_fallback")
    if kind == ALGORITHMS[UNIGRAM]:
        unknown = "" if model.get("unk_id") is None else model["vocab"][model["unk_id"]][0]
        return ModelSettings(UNIGRAM, spelling, unknown, fuses_unknown=bool(unknown))
    if kind == ALGORITHMS[WORDPIECE]:
        limit = model["max_input_chars_per_word"]
        return ModelSettings(
            WORDPIECE, spelling, model["unk_token"], prefix=prefix or "", max_word_characters=limit
        )
    has_all_bytes = spelling == BYTES and set(byte_alphabet()) <= model["vocab"].keys()
    unknown = "" if has_all_bytes and not (prefix or suffix) else model.get("unk_token") or ""
    fuses, is_whole = bool(unknown and model.get("fuse_unk")), bool(model.get("ignore_merges"))
    return ModelSettings(BPE, spelling, unknown, fuses, is_whole, prefix or "", suffix or "")


def _kind_in_old_file(model: dict[str, Any]) -> str:
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def _normalizers(steps: list[Step]) -> tuple[Step, ...]:
    steps = [s for s in steps if s["type"] != "Precompiled" or s["precompiled_charsmap"]]
    while len(steps) > 1 and {steps[0]["type"], steps[1]["type"]} <= {"NFC", "NFKC"}:
        steps[:2] = [max(steps[:2], key=lambda step: step["type"])]
    for step in steps:
        check_normalizer(step)
    return tuple(steps)


def _splitting_bytes(pipeline: Pipeline, steps: list[Step]) -> Pipeline:
    splits: list[Split] = []
    last = [step["type"] for step in steps].index("ByteLevel")
    for step in steps[:last]:
        if step.get("replacement") == " " and step.get("split") is False and not pipeline.prefix:
            pipeline = replace(pipeline, prefix=_scheme(step), early_splits=len(splits))
        elif (split := split_of(step)) != _NO_SPLIT:
            splits.append(split)
    if steps[last].get("add_prefix_space"):
        if pipeline.prefix:
            raise unsupported("beside Metaspace, the pre_tokenizer's add_prefix_space")
        pipeline = replace(pipeline, prefix=MISSING, early_splits=len(splits))
    own = Split("gpt2" if steps[last].get("use_regex", True) else "none")
    later = [over_bytes(split_of(step)) for step in steps[last + 1 :]]
    return replace(pipeline, split=Split.chained([*splits, own, *later]))


def _splitting_characters(pipeline: Pipeline, steps: list[Step]) -> Pipeline:
    """Spaces become metaspaces in the last normalizers, or in Metaspace, or not at all."""
    normalizers, kinds = list(pipeline.normalizers), [step["type"] for step in steps]
    ending = []
    while normalizers and normalizers[-1] in (MARKING, PREFIXING) and normalizers[-1] not in ending:
        ending.append(normalizers.pop())
    only_marks = kinds[:1] == ["Metaspace"] and not _scheme(steps[0])
    if MARKING in ending or (PREFIXING in ending and only_marks):
        prefix = EVERY if PREFIXING in ending else ""
        pipeline = replace(pipeline, normalizers=tuple(normalizers), prefix=prefix)
    if MARKING in ending:  # No space is left for a split to find.
        early, late = [], [step for step in steps if step.get("pattern") != {"String": " "}]
    elif "Metaspace" in kinds:
        early, late = steps[: kinds.index("Metaspace")], steps[kinds.index("Metaspace") :]
    else:
        split = Split.chained(list(map(split_of, steps)))
        return replace(pipeline, split=split).with_model(spelling=PLAIN)
    splits = [split for split in map(split_of, early) if split != _NO_SPLIT]
    pipeline = replace(pipeline, early_splits=len(splits)).with_model(spelling=MARKED)
    if late and late[0]["type"] == "Metaspace":
        metaspace = late.pop(0)
        if metaspace["replacement"] != METASPACE:
            raise unsupported(f"Metaspace with the replacement {excerpt(metaspace['replacement'])}")
        pipeline = replace(pipeline, prefix=pipeline.prefix or _scheme(metaspace))
        splits.append(AT_SPACES if metaspace.get("split", True) else _NO_SPLIT)
    splits += [check_blind_to_marks(split_of(step)) for step in late]
    return replace(pipeline, split=Split.chained(splits))


def _scheme(metaspace: Step) -> str:
    is_wanted = metaspace.get("add_prefix_space", True)
    return SCHEMES[metaspace.get("prepend_scheme", "always")] if is_wanted else ""


def _decoding(pipeline: Pipeline, decoder: Step | None, added: list[Step]) -> Pipeline:
    """Refuse a decoder that we cannot follow, and note whether it strips a leading space."""
    steps, model, strips = list(steps_of(decoder, "decoders")), pipeline.model, False
    for step in steps:
        kind = step["type"]
        if kind in _AFFIX_DECODERS:
            is_ours = isinstance(step[_AFFIX_DECODERS[kind]], str)
        elif not model.characters:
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
    if model.spelling == PLAIN or any(step["type"] in _AFFIX_DECODERS for step in steps):
        pipeline = replace(pipeline, decoder=decoder)
    may_have_spaces = any(
        token.normalized or token.content[:1] == " " for token in map(added_token, added)
    )
    if strips and STRIP_DECODER not in steps and model.spelling == MARKED and may_have_spaces:
        pipeline = replace(pipeline, kept={**pipeline.kept, KEEPS_REAL_SPACE: True})
    return pipeline.stripping_space(strips) if steps else pipeline


def _is_for_added_tokens(step: Step) -> bool:
    return bool(step.get("pattern", {}).get("Regex", "").startswith(FOR_ADDED_TOKENS))
