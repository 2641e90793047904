"""Writes Hugging Face's tokenizer.json."""

import codecs
import json
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from bpestage.core.arrays import Ragged
from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import byte_alphabet
from bpestage.exchange.tokenizer_json_pipeline import (
    AT_SPACES,
    FOR_ADDED_TOKENS,
    MARKING,
    PREFIXING,
    SCHEMES,
    SPACE_DECODER,
    STRIP_DECODER,
)
from bpestage.exchange.tokenizer_json_splits import regex_step, step_of
from bpestage.text.model_settings import ALGORITHMS, METASPACE, PLAIN, UNIGRAM, WORDPIECE
from bpestage.text.patterns.dialects import escape
from bpestage.text.pipeline import EVERY, KEEPS_REAL_SPACE, MISSING, Pipeline
from bpestage.text.splits import Split
from bpestage.text.templates import with_ids
from bpestage.tokenizer.token_kinds import FALLBACK, RESERVED
from bpestage.tokenizer.vocabulary import Vocabulary

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
_NEIGHBOURS = (b"", b" ", b"\n", b"a")


def tokenizer_json(vocabulary: Vocabulary) -> bytes:
    pipeline, names = vocabulary.pipeline, vocabulary.names
    ids = vocabulary.ids_by_name
    if len(ids) < len(names):
        clash = next(name for i, name in enumerate(names) if ids[name] != i)
        raise InputError(
            f"special token {excerpt(clash)} is how tokenizer.json spells an ordinary token"
        )
    in_splits = set(_user_defined(pipeline))
    added = [
        {"id": vocabulary.added_ids[token.content], **asdict(token)}
        for token in pipeline.added
        if token.content not in in_splits
    ]
    parts = (_for_characters if pipeline.model.characters else _for_bytes)(vocabulary)
    padding = pipeline.kept.get("padding")
    if isinstance(padding, dict) and str(padding.get("pad_token")) in ids:
        padding = {**padding, "pad_id": ids[str(padding["pad_token"])]}
    content = {
        "version": "1.0",
        "truncation": pipeline.kept.get("truncation"),
        "padding": padding,
        "added_tokens": sorted(added, key=lambda token: token["id"]),
        **parts,
        "decoder": pipeline.decoder or parts["decoder"],
        "post_processor": with_ids(pipeline.template, vocabulary.id_of_name),
        "model": _model(vocabulary),
    }
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    # The handler writes a surrogate as its JSON escape.
    return text.encode(errors="backslashreplace") + b"\n"


def _model(vocabulary: Vocabulary) -> dict[str, Any]:
    pipeline, names, merges = vocabulary.pipeline, vocabulary.names, vocabulary.merges
    settings, has_fallback = pipeline.model, FALLBACK in vocabulary.kinds
    model: dict[str, Any] = {"type": ALGORITHMS[settings.algorithm]}
    if settings.algorithm == UNIGRAM:
        size = np.flatnonzero(~np.isnan(vocabulary.scores))[-1] + 1
        if RESERVED in vocabulary.kinds[size:]:
            raise InputError(
                f"the ID {vocabulary.kinds.index(RESERVED, size)} is unused, and a Unigram's"
                " tokenizer.json can have no gap; give the added tokens consecutive IDs"
            )
        rows = list(zip(names, np.nan_to_num(vocabulary.scores[:size]).tolist(), strict=False))
        unknown = vocabulary.unknown_id if settings.unknown else None
        return model | {"unk_id": unknown, "vocab": rows, "byte_fallback": has_fallback}
    known = dict(islice(vocabulary.ids_by_name.items(), _model_size(vocabulary)))
    if settings.algorithm == WORDPIECE:
        model |= {"unk_token": settings.unknown, "continuing_subword_prefix": settings.prefix}
        return model | {"max_input_chars_per_word": settings.max_word_characters, "vocab": known}
    model["ignore_merges"] = settings.whole_pieces or bool(_user_defined(pipeline))
    if settings.unknown:
        model |= {"unk_token": settings.unknown, "fuse_unk": settings.fuses_unknown}
    if settings.characters:
        model["byte_fallback"] = has_fallback
    affixes = {"continuing_subword_prefix": settings.prefix, "end_of_word_suffix": settings.suffix}
    model |= {key: affix for key, affix in affixes.items() if affix}
    pairs = zip(merges.left.tolist(), merges.right.tolist(), strict=True)
    return model | {"vocab": known, "merges": [[names[a], names[b]] for a, b in pairs]}


def _user_defined(pipeline: Pipeline) -> list[str]:
    """SentencePiece's user-defined pieces, longest first.

    As added tokens, the tokenizers library would normalize them. So a split cuts them out instead,
    and the model takes them whole.
    """
    is_late = pipeline.model.follows_sentencepiece and not pipeline.marks_spaces_late
    names = [token.content for token in pipeline.added if is_late and token.normalized]
    return sorted(names, key=len, reverse=True)


def _model_size(vocabulary: Vocabulary) -> int:
    """How many tokens the model's `vocab` lists.

    Trailing added tokens are left out if the model could otherwise produce them from ordinary text.
    The tokenizers library numbers those by itself.
    """
    pipeline, size = vocabulary.pipeline, len(vocabulary)
    if pipeline.model.whole_pieces or vocabulary.lacks_bytes:
        apart = vocabulary.named_ids.keys() & vocabulary.added_ids.keys() - {pipeline.model.unknown}
        while size and vocabulary.names[size - 1] in apart:
            size -= 1
    return size


def _for_bytes(vocabulary: Vocabulary) -> dict[str, Any]:
    pipeline = vocabulary.pipeline
    splits = [step_of(step) for step in pipeline.split.steps if not step.over_bytes]
    later = [step_of(step) for step in pipeline.split.steps if step.over_bytes]
    prefixing = [_metaspace(" ", pipeline.prefix, splits=False)] if pipeline.prefix else []
    splits[pipeline.early_splits : pipeline.early_splits] = prefixing
    steps = [*splits, *_splits_of_lookalikes(vocabulary), _BYTE_LEVEL, *later]
    decoders = [*_respellings(vocabulary), _BYTE_LEVEL]
    return {
        "normalizer": _sequence("normalizers", _normalizers(pipeline)),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": {"type": "Sequence", "decoders": decoders} if decoders[1:] else _BYTE_LEVEL,
    }


def _names_like_bytes(vocabulary: Vocabulary) -> list[str]:
    """The added tokens whose names the tokenizers library could mistake for byte-level text."""
    alphabet, named = set(byte_alphabet()), vocabulary.named_ids
    return [name for name in vocabulary.added_ids if name in named and set(name) <= alphabet]


def _splits_of_lookalikes(vocabulary: Vocabulary) -> list[dict[str, Any]]:
    """Keep ordinary text from becoming a special token.

    Under `ignore_merges`, tokenizers looks each pre-token up among all names, special tokens
    included. A last split cuts such a pre-token into the ordinary tokens that we give it.
    """
    pipeline, size = vocabulary.pipeline, _model_size(vocabulary)
    texts = {
        pipeline.model.bytes_of(name)
        for name in _names_like_bytes(vocabulary)
        # Otherwise tokenizers finds the added token first, and no pre-token can equal its name.
        if (pipeline.normalizers or not name.isascii()) and vocabulary.named_ids[name] < size
    }
    if not (texts and pipeline.model.whole_pieces):
        return []
    from bpestage.text.splitting.splitter import Splitter

    # A pattern may look at a pre-token's neighbours, so each text is tried among a few.
    tried = [a + text + b for text in texts for a in _NEIGHBOURS for b in _NEIGHBOURS]
    found = Splitter(Pipeline(split=pipeline.split)).pretokens(Ragged.of_bytes(tried)).rows()
    whole = sorted(filter(bytes.isascii, texts.intersection(found.to_bytes())))
    return _splits_into_tokens(vocabulary, whole)


def _splits_into_tokens(vocabulary: Vocabulary, texts: list[bytes]) -> list[dict[str, Any]]:
    """A split that cuts each pre-token that equals one of these ASCII texts into our tokens."""
    if not texts:
        return []
    from bpestage.tokenizer.encoder import Encoder

    cuts = []
    for ids in Encoder(vocabulary).encode_pretokens(Ragged.of_bytes(texts)):
        parts = [escape(vocabulary.tokens[i].decode()) for i in ids]
        for k, part in enumerate(parts):
            cuts.append(rf"(?<=\A{''.join(parts[:k])}){part}(?={''.join(parts[k + 1 :])}\z)")
    near_the_end = (
        rf"(?=[\s\S]{{1,{max(map(len, texts))}}}\z)"  # It spares trying each cut everywhere.
    )
    return [regex_step(f"{FOR_ADDED_TOKENS}{near_the_end}(?:{'|'.join(cuts)})")]


def _respellings(vocabulary: Vocabulary) -> list[dict[str, Any]]:
    """Decoder steps that respell non-ASCII added tokens in the byte-level alphabet.

    Without them, ByteLevel would decode the é of `<é>` as one byte, and not as UTF-8.
    """
    return [
        {
            "type": "Replace",
            "pattern": {"Regex": rf"{FOR_ADDED_TOKENS}\A{escape(name)}\z"},
            "content": codecs.charmap_decode(name.encode(), "strict", byte_alphabet())[0],
        }
        for name in _names_like_bytes(vocabulary)
        if not name.isascii()
    ]


def _for_characters(vocabulary: Vocabulary) -> dict[str, Any]:
    pipeline = vocabulary.pipeline
    normalizers, n_early = _normalizers(pipeline), pipeline.early_splits
    splits = [split for split in pipeline.split.steps if split != Split("none")]
    steps = list(map(step_of, splits))
    decoders: list[Any] = [SPACE_DECODER, {"type": "ByteFallback"}, {"type": "Fuse"}]
    if KEEPS_REAL_SPACE in pipeline.kept:
        decoders[0] = _metaspace(METASPACE, MISSING, splits=True)
    elif pipeline.strips_space:
        decoders.append(STRIP_DECODER)
    if pipeline.model.spelling == PLAIN:
        decoders = []
    elif splits[n_early : n_early + 1] == [AT_SPACES]:
        steps[n_early] = _metaspace(METASPACE, pipeline.prefix, splits=True)
        normalizers += [PREFIXING] if pipeline.prefix == EVERY else []
    elif pipeline.prefix == EVERY:
        normalizers += [PREFIXING, MARKING]
    else:
        steps.insert(n_early, _metaspace(METASPACE, pipeline.prefix, splits=False))
    if own := _user_defined(pipeline):
        steps.append(regex_step("|".join(map(escape, own))))
        # The model takes whole pre-tokens then, so the text <0x41> would become that byte's token.
        names = [vocabulary.names[i].encode() for i in vocabulary.of_kinds(FALLBACK)]
        steps += _splits_into_tokens(vocabulary, names)
    return {
        "normalizer": _sequence("normalizers", normalizers),
        "pre_tokenizer": _sequence("pretokenizers", steps),
        "decoder": _sequence("decoders", decoders),
    }


def _normalizers(pipeline: Pipeline) -> list[Any]:
    """The normalizers, with those that only SentencePiece has written as replacements."""

    def replacing(regex: str, content: str = "") -> dict[str, Any]:
        return {"type": "Replace", "pattern": {"Regex": regex}, "content": content}

    steps = []
    for step in pipeline.normalizers:
        if step["type"] == "AppendSpace":
            steps.append(replacing(r"(?<=[\s\S])\z", " "))
        elif step["type"] == "Strip" and isinstance(step["strip_left"], str):
            left, right = step["strip_left"], step["strip_right"]
            steps.append(replacing(rf"\A[{left}]+|(?<![{right}])[{right}]+\z"))
        else:
            steps.append(dict(step))
    return steps


def _sequence(key: str, steps: list[Any]) -> Any:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def _metaspace(replacement: str, prefix: str, splits: bool) -> dict[str, Any]:
    scheme = next((name for name, ours in SCHEMES.items() if ours == prefix), "never")
    return {
        "type": "Metaspace",
        "replacement": replacement,
        "prepend_scheme": scheme,
        "split": splits,
    }
