"""Reads a SentencePiece model of the type BPE."""

import struct
from collections import defaultdict
from itertools import pairwise
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from bpestage.core.errors import InputError, excerpt
from bpestage.text.pipeline import EVERY, METASPACE, AddedToken, Pipeline
from bpestage.tokenizer.exchange.definition import Definition, unsupported
from bpestage.tokenizer.token_kinds import ADDED, FALLBACK, LEARNED, SPECIAL

# The field and enum numbers of sentencepiece_model.proto.
_PIECES, _TRAINER, _NORMALIZER = 1, 2, 3
_TEXT, _SCORE, _TYPE = 1, 2, 3
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED, _BYTE = range(1, 7)
_MODEL_TYPE, _SPACE_AS_SUFFIX = 3, 24
_MODEL_TYPES = {1: "Unigram", 2: "BPE", 3: "Word", 4: "Char"}
_ROLES = {"unk": (45, "<unk>"), "bos": (46, "<s>"), "eos": (47, "</s>"), "pad": (48, "<pad>")}
_NAME, _CHARACTER_MAP, _ADDS_PREFIX, _REMOVES_SPACES, _ESCAPES_SPACES = range(1, 6)


def read_sentencepiece(data: bytes) -> Definition:
    model = _fields(data)
    if not (model[_TRAINER] and model[_NORMALIZER]):  # They come last, so a cut file lacks them.
        raise InputError("not a whole SentencePiece model: its settings are missing")
    trainer, normalizer = _last(model[_TRAINER][0]), _last(model[_NORMALIZER][0])
    _check_settings(trainer, normalizer)
    tokens, kinds, scores, added, unknown = [], [], {}, [], ""
    for i, piece in enumerate(map(_last, model[_PIECES])):
        text, kind = piece[_TEXT].decode(), piece.get(_TYPE, _NORMAL)
        spelled = text.replace(METASPACE, " ")
        if kind == _NORMAL:
            row = spelled.encode(), LEARNED
            (scores[i],) = struct.unpack("<f", struct.pack("<I", piece.get(_SCORE, 0)))
        elif kind == _BYTE:
            row = bytes.fromhex(text[3:5]), FALLBACK
        elif kind == _UNUSED or (kind == _USER_DEFINED and spelled != text):
            raise unsupported(
                f"the {'unused' if kind == _UNUSED else 'user-defined'} piece {excerpt(text)}"
            )
        else:
            row = text.encode(), ADDED if kind == _USER_DEFINED else SPECIAL
            added.append(AddedToken(text, special=kind != _USER_DEFINED))
            unknown = text if kind == _UNKNOWN else unknown
        tokens.append(row[0])
        kinds.append(row[1])
    names = {
        f"{role}_token": trainer.get(field, default.encode()).decode()
        for role, (field, default) in _ROLES.items()
    }
    prefix = EVERY if normalizer.get(_ADDS_PREFIX, True) else ""
    if prefix and ADDED in kinds:  # No tokenizer.json could say where that space goes.
        raise unsupported("add_dummy_prefix together with user-defined pieces")
    pipeline = Pipeline(
        added=tuple(added),
        prefix=prefix,
        characters=True,
        unknown=unknown,
        fuses_unknown=True,
        kept={"config": {role: name for role, name in names.items() if AddedToken(name) in added}},
    )
    return Definition(tokens, kinds, pipeline, ranking=_ranking(tokens, scores))


def _check_settings(trainer: dict[int, Any], normalizer: dict[int, Any]) -> None:
    if (kind := _MODEL_TYPES.get(trainer.get(_MODEL_TYPE, 1))) != "BPE":
        raise unsupported(f"the model type {kind}")
    if normalizer.get(_CHARACTER_MAP):
        raise unsupported(f"the normalization rule {excerpt(normalizer.get(_NAME, b'').decode())}")
    for name, is_set in [
        ("remove_extra_whitespaces", normalizer.get(_REMOVES_SPACES, True)),
        ("treat_whitespace_as_suffix", trainer.get(_SPACE_AS_SUFFIX)),
        ("escape_whitespaces=false", not normalizer.get(_ESCAPES_SPACES, True)),
    ]:
        if is_set:
            raise unsupported(name)


def _ranking(tokens: list[bytes], scores: dict[int, float]) -> list[int]:
    """Order the multi-character tokens by score, as their merge priority.

    Between equal scores, SentencePiece merges the leftmost pair. In a run of spaces that pair makes
    the longest token, so longer tokens rank first. Any other tie is refused.
    """
    merged = [i for i in scores if len(tokens[i].decode()) > 1]
    ranking = sorted(merged, key=lambda i: (-scores[i], -len(tokens[i])))
    for a, b in pairwise(ranking):
        if scores[a] == scores[b] and len(set((tokens[a] + tokens[b]).decode())) > 1:
            raise unsupported(
                f"one score for {excerpt(tokens[a].decode())} and {excerpt(tokens[b].decode())}"
            )
    return ranking


def _fields(message: bytes) -> dict[int, list[Any]]:
    """Parse a protobuf message into its values by field number.

    There is no schema, so protobuf keeps every field as an unknown one.
    """
    try:
        found = UnknownFieldSet(Empty.FromString(message))
    except DecodeError:
        raise InputError("not a whole SentencePiece model: it is cut short or damaged") from None
    fields = defaultdict(list)
    for field in found:
        fields[field.field_number].append(field.data)
    return fields


def _last(message: bytes) -> dict[int, Any]:
    return {number: values[-1] for number, values in _fields(message).items()}
