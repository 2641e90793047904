"""The figures of metrics.json. docs/evaluation.md defines each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bpestage.arrays import Array, Ragged
from bpestage.corpus.batches import Batch
from bpestage.inputs.token_kinds import FIXED, NAMED, RESERVED
from bpestage.parallel import ordered_map
from bpestage.report import ngram
from bpestage.report.text import Text, pieces_of
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.offsets import byte_spans
from bpestage.tokenizer.vocabulary import Vocabulary

CONTEXTS = (4096, 16384, 65536)

_FRAGMENTED = 15


class Contender(NamedTuple):
    name: str
    role: str  # trained, base, plain or compared
    vocabulary: Vocabulary


def evaluate(
    contenders: Sequence[Contender], corpus: Batch, holdout: Batch | None, threads: int
) -> dict[str, Any]:
    text = Text.of(holdout or corpus)
    return {
        "text": {
            "held_out": holdout is not None,
            "description": "held-out text"
            if holdout
            else "a sample of the training corpus, since no holdout was given",
            "documents": len(text.batch.documents),
            "bytes": len(text.batch.documents.values),
            "region_bytes": {
                name: int(np.diff(spans).sum()) for name, spans in text.regions.items()
            },
            "excerpt_sources": [source for source, _ in text.excerpts],
        },
        "bits_per_byte_model": ngram.DESCRIPTION,
        "tokenizers": list(
            ordered_map(
                lambda each: _measure(each, text, corpus if holdout else None), contenders, threads
            )
        ),
    }


def _measure(contender: Contender, text: Text, training: Batch | None) -> dict[str, Any]:
    vocabulary = contender.vocabulary
    encoder = Encoder(vocabulary)
    ids, spans = byte_spans(vocabulary, encoder, text.batch.documents)
    bounds = np.append(spans[:, 0], len(text.batch.documents.values))
    uses = np.bincount(ids, minlength=len(vocabulary))
    overall = _ratio(bounds[-1], len(ids))

    def spelled(texts: list[bytes]) -> list[list[str]]:
        rows = encoder.encode(Batch(Ragged.of_bytes(texts), ()))
        return [
            [vocabulary.tokens[i].decode(errors="backslashreplace") for i in row] for row in rows
        ]

    parts = spelled([name.encode() for name, _ in text.identifiers])
    fragmented: list[dict[str, Any]] = [
        {"identifier": name, "count": count, "tokens": tokens}
        for (name, count), tokens in zip(text.identifiers, parts, strict=True)
        if len(tokens) > 1
    ]
    fragmented.sort(key=lambda row: row["count"] * (1 - len(row["tokens"])))
    if training:
        bits = _ratio(ngram.bits(encoder.encode(training).values, ids, len(vocabulary)), bounds[-1])
    else:  # The first half of the bytes predicts the second.
        half = int(np.searchsorted(bounds, bounds[-1] // 2))
        bits = _ratio(
            ngram.bits(ids[:half], ids[half:], len(vocabulary)), bounds[-1] - bounds[half]
        )
    return {
        "name": contender.name,
        "role": contender.role,
        "vocab_size": len(vocabulary),
        "split": vocabulary.pipeline.label,
        "tokens": len(ids),
        "bytes_per_token": {
            "overall": overall,
            **{name: _within(region, bounds) for name, region in text.regions.items()},
        },
        "context_bytes": {str(size): overall and round(size * overall) for size in CONTEXTS},
        "bits_per_byte": bits,
        "vocabulary_use": _ratio(np.count_nonzero(uses), len(vocabulary)),
        "bands": _bands(vocabulary, uses),
        "compression_by_size": _curve(vocabulary, text.batch)
        if contender.role in ("trained", "plain")
        else [],
        "fragmented_identifiers": fragmented[:_FRAGMENTED],
        "excerpts": spelled([data for _, data in text.excerpts]),
    }


def _ratio(part: Any, whole: Any) -> float | None:
    return round(float(part / whole), 6) if whole else None


def _within(spans: Array, bounds: Array) -> float | None:
    """A token that lies partly inside counts by the share of its bytes that do."""
    if not len(spans):
        return None
    tokens_before = np.interp(spans, bounds, np.arange(len(bounds)))
    return _ratio(np.diff(spans).sum(), np.diff(tokens_before).sum())


def _bands(vocabulary: Vocabulary, uses: Array) -> list[dict[str, Any]]:
    """The layout's bands, and each other kind of token as if it were one."""
    members: dict[tuple[bool, str], list[int]] = {}
    for i, (band, kind) in enumerate(zip(vocabulary.bands, vocabulary.kinds, strict=True)):
        members.setdefault((bool(band), band or kind), []).append(i)
    kinds, rows = np.array(vocabulary.kinds), []
    for (is_band, name), ids in sorted(members.items(), key=lambda member: member[1][-1]):
        n_tokens, n_used = int(np.sum(kinds[ids] != RESERVED)), int(np.count_nonzero(uses[ids]))
        rows.append(
            {
                "name": name,
                "in_layout": is_band,
                "first": ids[0],
                "last": ids[-1],
                "ids": len(ids),
                "token_ranges": _ranges([i for i in ids if vocabulary.kinds[i] != RESERVED]),
                "reserved_ranges": _ranges([i for i in ids if vocabulary.kinds[i] == RESERVED]),
                "tokens": n_tokens,
                "used": n_used,
                "hit_rate": _ratio(n_used, n_tokens),
                "share_of_text": _ratio(uses[ids].sum(), uses.sum()),
            }
        )
    return rows


def _ranges(ids: list[int]) -> list[list[int]]:
    """First and last of each run of consecutive IDs."""
    runs = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1)
    return [[int(run[0]), int(run[-1])] for run in runs if len(run)]


def _curve(vocabulary: Vocabulary, batch: Batch) -> list[tuple[int, float | None]]:
    """Bytes per token, had training stopped at each power of two."""
    merges, size = vocabulary.merges, len(vocabulary)
    kinds = np.array(vocabulary.kinds)
    is_given = ~np.isin(kinds, NAMED)
    is_given[merges.token[merges.count > 0]] = False
    last_given = np.flatnonzero(is_given | (kinds == FIXED))[-1]
    smallest = 1 + max(last_given, vocabulary.alphabet.unknown)
    pieces, points = pieces_of(batch, replace(vocabulary.pipeline, added=())), []
    for point in sorted({smallest, size, *(n for n in 1 << np.arange(22) if smallest < n < size)}):
        lengths = Encoder(vocabulary.first(point)).encode_pieces(pieces.pieces).lengths
        points.append((int(point), _ratio(len(batch.documents.values), lengths @ pieces.counts)))
    return points
