"""Writes a SentencePiece model, beside a tokenizer.json or where none could give our IDs."""

import base64
import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from bpestage.core.errors import InputError
from bpestage.exchange import sentencepiece_proto as proto
from bpestage.exchange.auto_tokenizer import why_no_sentencepiece
from bpestage.exchange.building import vocabulary_of
from bpestage.exchange.sentencepiece import read_sentencepiece
from bpestage.exchange.settings_files import roles_of
from bpestage.text.model_settings import ALGORITHMS, BPE
from bpestage.text.pipeline import DEFAULT_UNKNOWN_TEXT, UNKNOWN_TEXT, Pipeline
from bpestage.tokenizer.token_kinds import ADDED, FALLBACK, FIXED, RESERVED, SPECIAL
from bpestage.tokenizer.vocabulary import Vocabulary

Fields = Iterable[tuple[int, Any]]

_TYPE_OF_KIND = {
    FALLBACK: proto.BYTE,
    FIXED: proto.USER_DEFINED,
    SPECIAL: proto.CONTROL,
    ADDED: proto.CONTROL,  # transformers finds it, before SentencePiece sees the text.
}


def sentencepiece_file(vocabulary: Vocabulary, is_alone: bool = True) -> bytes:
    """Raises an InputError with the cause if SentencePiece would not give our IDs.

    If the file `is_alone`, with no tokenizer.json beside it, transformers must give them too.
    """
    pipeline = vocabulary.pipeline
    if is_alone and (cause := why_no_sentencepiece(pipeline)):
        raise InputError(cause)
    pieces = ((proto.PIECES, _message(piece)) for piece in _pieces(vocabulary, is_alone))
    trainer, normalizer = _message(_trainer(vocabulary)), _message(_normalizer(pipeline))
    data = _message([*pieces, (proto.TRAINER, trainer), (proto.NORMALIZER, normalizer)])
    copy = vocabulary_of(read_sentencepiece(data), "tokenizer.model")
    if copy.names != vocabulary.names or not _merges_alike(copy, vocabulary):
        raise InputError("SentencePiece cannot follow its merges")
    if _steps(copy.pipeline, is_alone) != _steps(pipeline, is_alone):
        raise InputError("SentencePiece cannot follow its normalizers and its split")
    return data


def _merges_alike(ranked: Vocabulary, listed: Vocabulary) -> bool:
    """Whether listed merges act as SentencePiece does, which joins any pieces that spell a third.

    `ranked` has the one merge by which each token can form there. Other merges never apply.
    """
    ours, theirs = listed.merges, ranked.merges
    runs = [token for token, _ in groupby(ours.token.tolist())]
    forms = set(theirs.token.tolist())
    is_in_order = [token for token in runs if token in forms] == theirs.token.tolist()
    return is_in_order and theirs.ranks().keys() <= ours.ranks().keys()


def _steps(pipeline: Pipeline, exactly: bool) -> list[Any]:
    """What happens to a text before the model. A leading space can be stated in several ways."""
    if exactly:
        return [pipeline.normalizers, pipeline.prefix]
    others = [step for step in pipeline.normalizers if step["type"] != "Prepend"]
    has_space = bool(pipeline.prefix) or len(others) < len(pipeline.normalizers)
    return [others, has_space, pipeline.split]


def _pieces(vocabulary: Vocabulary, is_alone: bool) -> Iterator[Fields]:
    user_defined = set(vocabulary.pipeline.user_defined_pieces)
    is_bpe = vocabulary.pipeline.model.algorithm == BPE
    rows = zip(vocabulary.names, vocabulary.kinds, _scores(vocabulary), strict=True)
    for i, (name, kind, score) in enumerate(rows):
        if i == vocabulary.unknown_id:
            piece_type = proto.UNKNOWN
        elif (kind == RESERVED and name in user_defined) or (kind == ADDED and not is_alone):
            piece_type = proto.USER_DEFINED
        elif kind == RESERVED and not (is_bpe or score):
            piece_type = proto.UNUSED
        else:  # Any other reserved token has a real space, so no text reaches it.
            piece_type = _TYPE_OF_KIND.get(kind, proto.NORMAL)
        score = score if piece_type == proto.NORMAL else 0.0
        yield [(proto.TEXT, name), (proto.SCORE, score), (proto.TYPE, piece_type)]


def _scores(vocabulary: Vocabulary) -> list[float]:
    """Unigram's own scores. In BPE they fall with the rank, and tokens with no merge come last."""
    if len(vocabulary.scores):
        return np.nan_to_num(vocabulary.scores).tolist()
    merged = vocabulary.merges.token
    ranks = len(merged) + np.arange(len(vocabulary), dtype=float)
    ranks[merged] = np.arange(len(merged))
    return (-ranks).tolist()


def _trainer(vocabulary: Vocabulary) -> Fields:
    pipeline = vocabulary.pipeline
    numbers = {name: number for number, name in proto.MODEL_TYPES.items()}
    yield proto.MODEL_TYPE, numbers[ALGORITHMS[pipeline.model.algorithm]]
    yield proto.VOCAB_SIZE, len(vocabulary)
    yield proto.SPACE_AS_SUFFIX, {"type": "AppendSpace"} in pipeline.normalizers
    yield proto.BYTE_FALLBACK, FALLBACK in vocabulary.kinds
    yield proto.UNKNOWN_SURFACE, pipeline.kept.get(UNKNOWN_TEXT, DEFAULT_UNKNOWN_TEXT)
    roles = roles_of(pipeline) | {"unk": pipeline.model.unknown}
    for role, (field, default) in proto.ROLES.items():
        yield field, roles.get(role, default)


def _normalizer(pipeline: Pipeline) -> Fields:
    steps = {step["type"]: step for step in pipeline.normalizers}
    if "Precompiled" in steps:
        yield proto.CHARACTER_MAP, base64.b64decode(steps["Precompiled"]["precompiled_charsmap"])
    yield proto.ADDS_PREFIX, bool(pipeline.prefix or steps.keys() & {"Prepend", "AppendSpace"})
    yield proto.REMOVES_SPACES, "Strip" in steps


def _message(fields: Fields) -> bytes:
    """Encode a protobuf message. A field's first number holds the field's number and wire type."""
    parts = []
    for number, value in fields:
        if isinstance(value, float):
            parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
        elif isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
