"""Writes Hugging Face's tokenizer.json."""

import codecs
import json
from dataclasses import asdict
from itertools import islice
from typing import Any

from bpestage.core.arrays import Ragged
from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import byte_alphabet
from bpestage.text.patterns.dialects import escape, for_others
from bpestage.text.pipeline import EVERY, METASPACE, Pipeline
from bpestage.text.templates import with_ids
from bpestage.tokenizer.exchange.tokenizer_json_pipeline import (
    AT_SPACES,
    FOR_ADDED_TOKENS,
    SCHEMES,
    SPACE_DECODER,
    STRIP_DECODER,
)
from bpestage.tokenizer.token_kinds import FALLBACK
from bpestage.tokenizer.vocabulary import Vocabulary

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
_SPACE = {"String": " "}
_NEIGHBOURS = (b"", b" ", b"\n", b"a")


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
    known = dict(islice(ids.items(), _model_size(vocabulary)))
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
        **(_for_characters(pipeline) if pipeline.characters else _for_bytes(vocabulary)),
        "post_processor": with_ids(pipeline.template, vocabulary.id_of_name),
        "model": {**model, "vocab": known, "merges": [[names[a], names[b]] for a, b in pairs]},
    }
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    # The handler writes a surrogate as its JSON escape.
    return text.encode(errors="backslashreplace") + b"\n"


def _model_size(vocabulary: Vocabulary) -> int:
    """How many tokens the model's `vocab` lists.

    Trailing added tokens are left out if the model could otherwise produce them from ordinary text.
    The tokenizers library numbers those by itself.
    """
    pipeline, size = vocabulary.pipeline, len(vocabulary)
    if pipeline.whole_pieces or vocabulary.lacks_bytes:
        apart = vocabulary.named_ids.keys() & vocabulary.added_ids.keys() - {pipeline.unknown}
        while size and vocabulary.names[size - 1] in apart:
            size -= 1
    return size


def _for_bytes(vocabulary: Vocabulary) -> dict[str, Any]:
    pipeline = vocabulary.pipeline
    splits = [_split(for_others(step.pattern)) for step in pipeline.split.steps]
    prefixing = [_metaspace(" ", pipeline.prefix, splits=False)] if pipeline.prefix else []
    steps = [*prefixing, *splits, *_splits_of_lookalikes(vocabulary), _BYTE_LEVEL]
    decoders = [*_respellings(vocabulary), _BYTE_LEVEL]
    return {
        "normalizer": {"type": pipeline.normalize.upper()} if pipeline.normalize else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": {"type": "Sequence", "decoders": decoders} if decoders[1:] else _BYTE_LEVEL,
    }


def _split(regex: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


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
        pipeline.bytes_of(name)
        for name in _names_like_bytes(vocabulary)
        # Otherwise tokenizers finds the added token first, and no pre-token can equal its name.
        if (pipeline.normalize or not name.isascii()) and vocabulary.named_ids[name] < size
    }
    if not (texts and pipeline.whole_pieces):
        return []
    from bpestage.text.splitting.splitter import Splitter
    from bpestage.tokenizer.encoder import Encoder

    # A pattern may look at a pre-token's neighbours, so each text is tried among a few.
    tried = [a + text + b for text in texts for a in _NEIGHBOURS for b in _NEIGHBOURS]
    found = Splitter(Pipeline(split=pipeline.split)).pretokens(Ragged.of_bytes(tried)).rows()
    whole = sorted(filter(bytes.isascii, texts.intersection(found.to_bytes())))
    cuts = []
    for ids in Encoder(vocabulary).encode_pretokens(Ragged.of_bytes(whole)) if whole else ():
        parts = [escape(vocabulary.tokens[i].decode()) for i in ids]
        for k, part in enumerate(parts):
            cuts.append(rf"(?<=\A{''.join(parts[:k])}){part}(?={''.join(parts[k + 1 :])}\z)")
    return [_split(FOR_ADDED_TOKENS + "|".join(cuts))] if cuts else []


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


def _for_characters(pipeline: Pipeline) -> dict[str, Any]:
    normalizers: list[Any] = [{"type": pipeline.normalize.upper()}] if pipeline.normalize else []
    splits, metaspace = pipeline.split == AT_SPACES, None
    if pipeline.prefix == EVERY:
        normalizers.append({"type": "Prepend", "prepend": METASPACE})
    if pipeline.prefix == EVERY and not splits:
        normalizers.append({"type": "Replace", "pattern": _SPACE, "content": METASPACE})
    else:
        metaspace = _metaspace(METASPACE, pipeline.prefix, splits)
    decoders: list[Any] = [SPACE_DECODER, {"type": "ByteFallback"}, {"type": "Fuse"}]
    if pipeline.strips_space:
        decoders.append(STRIP_DECODER)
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
