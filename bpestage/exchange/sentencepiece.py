"""Reads a SentencePiece model of the type BPE or Unigram."""

import base64
import struct
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from bpestage.core.errors import InputError, excerpt
from bpestage.exchange import sentencepiece_proto as proto
from bpestage.exchange.definition import Definition, unsupported
from bpestage.exchange.tokenizer_json_pipeline import PREFIXING
from bpestage.text.model_settings import MARKED, METASPACE, UNIGRAM
from bpestage.text.normalizer_settings import check_normalizer
from bpestage.text.pipeline import DEFAULT_UNKNOWN_TEXT, EVERY, UNKNOWN_TEXT, AddedToken, Pipeline
from bpestage.tokenizer.token_kinds import ADDED, FALLBACK, FIXED, LEARNED, RESERVED, SPECIAL


def read_sentencepiece(data: bytes) -> Definition:
    model = _fields(data)
    # The settings come last, so a cut file lacks them.
    if not (model[proto.TRAINER] and model[proto.NORMALIZER]):
        raise InputError("not a whole SentencePiece model: its settings are missing")
    trainer, normalizer = _last(model[proto.TRAINER][0]), _last(model[proto.NORMALIZER][0])
    if (kind := proto.MODEL_TYPES.get(trainer.get(proto.MODEL_TYPE, 1))) not in ("BPE", "Unigram"):
        raise unsupported(f"the model type {kind}")
    pieces = [_Piece.of(_last(each)) for each in model[proto.PIECES]]
    own = [piece.text for piece in pieces if piece.kind == proto.USER_DEFINED]
    pipeline = _normalizing(trainer, normalizer, own)
    controls = [
        AddedToken(piece.text) for piece in pieces if piece.kind in (proto.CONTROL, proto.UNKNOWN)
    ]
    names = {
        f"{role}_token": trainer.get(field, default.encode()).decode()
        for role, (field, default) in proto.ROLES.items()
    }
    roles = {role: name for role, name in names.items() if AddedToken(name) in controls}
    unknown = next((piece.text for piece in pieces if piece.kind == proto.UNKNOWN), "")
    shown = trainer.get(proto.UNKNOWN_SURFACE, DEFAULT_UNKNOWN_TEXT.encode()).decode()
    pipeline = replace(pipeline, kept={**pipeline.kept, "config": roles, UNKNOWN_TEXT: shown})
    pipeline = pipeline.with_model(spelling=MARKED, unknown=unknown, fuses_unknown=True)
    return _bpe(pieces, pipeline) if kind == "BPE" else _unigram(pieces, pipeline, controls)


class _Piece(NamedTuple):
    text: str
    kind: int
    score: float

    @classmethod
    def of(cls, fields: dict[int, Any]) -> "_Piece":
        (score,) = struct.unpack("<f", struct.pack("<I", fields.get(proto.SCORE, 0)))
        return cls(fields[proto.TEXT].decode(), fields.get(proto.TYPE, proto.NORMAL), score)

    @property
    def row(self) -> tuple[bytes, str]:
        """Its bytes and its kind of token. No text reaches a piece that has a real space."""
        if self.kind == proto.BYTE:
            return bytes.fromhex(self.text[3:5]), FALLBACK
        if self.kind in (proto.CONTROL, proto.UNKNOWN):
            return self.text.encode(), SPECIAL
        if self.kind == proto.UNUSED or " " in self.text:
            return self.text.encode(), RESERVED
        return self.text.replace(
            METASPACE, " "
        ).encode(), LEARNED if self.kind == proto.NORMAL else FIXED


def _normalizing(trainer: dict[int, Any], normalizer: dict[int, Any], own: list[str]) -> Pipeline:
    """The rules, the tidying of spaces and the dummy space. No rule touches the `own` pieces."""
    if not normalizer.get(proto.ESCAPES_SPACES, True):
        raise unsupported("escape_whitespaces=false")
    steps: list[dict[str, Any]] = []
    if rules := normalizer.get(proto.CHARACTER_MAP):
        encoded = base64.b64encode(rules).decode()
        steps.append({"type": "Precompiled", "precompiled_charsmap": encoded, "spared": own})
        check_normalizer(steps[0])
    if tidies := normalizer.get(proto.REMOVES_SPACES, True):
        steps.append({"type": "Strip", "strip_left": " ", "strip_right": " " + METASPACE})
        steps.append({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})
    if not normalizer.get(proto.ADDS_PREFIX, True):
        return Pipeline(normalizers=tuple(steps))
    if trainer.get(proto.SPACE_AS_SUFFIX):
        steps.insert(len(steps) if tidies else 0, {"type": "AppendSpace"})
        return Pipeline(normalizers=tuple(steps))
    if rules and not tidies:  # A text that the rules delete still gets its space.
        return Pipeline(normalizers=(PREFIXING, *steps)).stripping_space(True)
    return Pipeline(normalizers=tuple(steps), prefix=EVERY)


def _unigram(pieces: list[_Piece], pipeline: Pipeline, controls: list[AddedToken]) -> Definition:
    """A user-defined piece is an ordinary token here, with a score that nearly always wins."""
    tokens, kinds = map(list, zip(*(piece.row for piece in pieces), strict=True))
    scores = [
        0.1 * (len(text.encode()) - 1)
        if kind == proto.USER_DEFINED
        else score * (kind == proto.NORMAL)
        for text, kind, score in pieces
    ]
    pipeline = pipeline.with_model(algorithm=UNIGRAM, follows_sentencepiece=True)
    return Definition(tokens, kinds, replace(pipeline, added=tuple(controls)), scores=scores)


def _bpe(pieces: list[_Piece], pipeline: Pipeline) -> Definition:
    """A user-defined piece is an added token here, which is found in the normalized text."""
    tokens, kinds = map(list, zip(*(piece.row for piece in pieces), strict=True))
    own = [piece.text for piece, kind in zip(pieces, kinds, strict=True) if kind == FIXED]
    # If normalizing cannot matter, they are added tokens that a tokenizer.json has too.
    is_late = bool(own and (pipeline.normalizers or pipeline.prefix or METASPACE in "".join(own)))
    added = []
    for i, piece in enumerate(pieces):
        if piece.kind == proto.UNUSED:
            raise unsupported(f"in BPE, the unused piece {excerpt(piece.text)}")
        if kinds[i] == SPECIAL:
            added.append(AddedToken(piece.text))
        elif kinds[i] == FIXED:
            added.append(AddedToken(piece.text, special=False, normalized=is_late))
            kinds[i] = FIXED if is_late else ADDED
    pipeline = replace(pipeline, added=tuple(added)).with_model(follows_sentencepiece=is_late)
    scores = {i: piece.score for i, piece in enumerate(pieces) if kinds[i] == LEARNED}
    return Definition(tokens, kinds, pipeline, ranking=_ranking(tokens, scores))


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
