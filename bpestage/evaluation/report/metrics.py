"""The figures of metrics.json. docs/evaluation.md defines each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bpestage.adapting.id_map import IdMap
from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.display import printable
from bpestage.core.files import read_json
from bpestage.core.parallel import ordered_map
from bpestage.corpus.batches import Batch
from bpestage.evaluation.language_model import ngram
from bpestage.evaluation.report import origin, parts
from bpestage.evaluation.report.extension import extension
from bpestage.evaluation.report.figures import ratio
from bpestage.evaluation.report.health import health, spelled_out
from bpestage.evaluation.report.intervals import FEWEST_DOCUMENTS
from bpestage.evaluation.report.losses import lost_bytes
from bpestage.evaluation.report.ranking import ranking
from bpestage.evaluation.report.text import Text, pretokens_of
from bpestage.evaluation.report.trials import Trials, bits_by_document, language_model
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.offsets import byte_spans
from bpestage.tokenizer.token_kinds import FIXED, NAMED, RESERVED, SPECIAL
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.tokenizer.vocabulary_files import read_vocabulary

CONTEXTS = (4096, 16384, 65536)

_DESCRIPTIONS = {
    True: "held-out text",
    False: "a sample of the training corpus, since no holdout was given",
    None: "the text that was named",
}


class Contender(NamedTuple):
    name: str
    role: str  # trained, base, plain or compared
    vocabulary: Vocabulary
    manifest: Mapping[str, Any] = {}
    trials: Trials = ()  # The results of its language models, if a comparison trained any.

    @classmethod
    def stored(cls, name: str, role: str, folder: Path, trials: Trials = ()) -> "Contender":
        """A tokenizer from the workflow's store."""
        fields = read_json(folder / "origin.json") if (folder / "origin.json").exists() else {}
        return cls(name, role, read_vocabulary(folder), fields, trials)


def evaluate(
    contenders: Sequence[Contender],
    samples: Mapping[str, Batch],
    held_out: bool | None,
    threads: int,
) -> dict[str, Any]:
    """Measure the tokenizers on the samples, and return the content of metrics.json.

    `held_out` says whether the text was kept out of training. It is None if that is unknown.
    """
    text = Text.of(samples, may_quote=held_out is not False)
    vocabularies = [each.vocabulary for each in contenders]
    base = next((each.vocabulary for each in contenders if each.role == "base"), None)
    extended = IdMap(base, vocabularies[0]) if base else None

    def measure(contender: Contender) -> tuple[dict[str, Any], Array]:
        new_ids = extended.added if extended and contender is contenders[0] else []
        return _measure(contender, text, new_ids)

    measured = list(ordered_map(measure, contenders, threads))
    (_, first), *others = measured
    tokenizers, trials = [each for each, _ in measured], {c.name: c.trials for c in contenders}
    judge = language_model(trials, text) if all(trials.values()) else None
    if judge and judge["beats_floor"]:
        bits = list(map(bits_by_document, trials.values()))
        ranked = ranking(tokenizers, "language_model", bits, judge["seed_margin"])
    else:
        ranked = ranking(tokenizers, "tokens", [tokens for _, tokens in measured])
    counts = {figures["name"]: tokens for figures, tokens in measured}
    leader = ranked["places"][0]["name"]
    for place in ranked["places"]:
        place["tokens_over_leader"] = {
            name: parts.advantage(part, counts[leader], counts[place["name"]])
            for name, part in text.parts.items()
        }
    # These lists are long, so only those of the page's main tokenizer are kept.
    main = 0 if contenders[0].role == "trained" else list(counts).index(leader)
    lists = [{kind: found.pop("all") for kind, found in t["health"].items()} for t in tokenizers]
    return {
        "text": _described(text, held_out, sum(len(each.skipped) for each in samples.values())),
        "bits_per_byte_model": ngram.BIGRAM,
        "tokenizers": tokenizers,
        "ranking": ranked,
        "language_model": judge,
        "advantage": {
            figures["name"]: {
                name: parts.advantage(part, first, tokens) for name, part in text.parts.items()
            }
            for figures, tokens in others
        },
        "health_lists": spelled_out(lists[main], vocabularies[main]),
        "overlap": _overlap(vocabularies),
        "moved": _moved(vocabularies),
        "extension": extension(extended, text) if extended else None,
    }


def _described(text: Text, held_out: bool | None, n_seen: int) -> dict[str, Any]:
    return {
        "held_out": held_out,
        "description": _DESCRIPTIONS[held_out],
        "documents": len(text.batch.documents),
        "bytes": len(text.batch.documents.values),
        "seen_in_training": n_seen,
        "parts": {
            name: {
                "documents": len(part.sizes),
                "bytes": int(part.sizes.sum()),
                "words": int(part.words.sum()),
            }
            for name, part in text.parts.items()
        },
        "fewest_documents": FEWEST_DOCUMENTS,
        "region_bytes": {name: int(np.diff(spans).sum()) for name, spans in text.regions.items()},
        "excerpt_parts": [part for part, _, _ in text.excerpts],
        "excerpt_sources": [source for _, source, _ in text.excerpts],
    }


def _measure(contender: Contender, text: Text, new_ids: list[int]) -> tuple[dict[str, Any], Array]:
    """Return one tokenizer's figures, and its number of tokens in each document."""
    vocabulary, documents = contender.vocabulary, text.batch.documents
    encoder = Encoder(vocabulary)
    encoded, spans = byte_spans(vocabulary, encoder, text.batch)
    ids, tokens = encoded.values, encoded.lengths
    bounds = np.append(spans[:, 0], len(documents.values))
    uses = np.bincount(ids, minlength=len(vocabulary))
    overall = ratio(bounds[-1], len(ids))

    def cut(data: bytes) -> list[int]:
        return encoder.encode(Batch(Ragged.of_bytes([data]), ())).values.tolist()

    def as_text(own: list[int]) -> dict[str, list[Any]]:
        texts = (vocabulary.pipeline.model.in_text(vocabulary.tokens[i]) for i in own)
        return {"tokens": list(map(printable, texts)), "ids": own}

    by_part, firsts, predictions = {}, offsets_of(tokens), []
    for name, part in text.parts.items():
        first, stop = firsts[part.documents.start], firsts[part.documents.stop]
        predictions.append(_predicted(ids[first:stop], bounds[first : stop + 1], len(vocabulary)))
        by_part[name] = parts.rates(part, tokens) | {
            "bits_per_byte": ratio(*predictions[-1]),
            "passage": [printable(vocabulary.tokens[i]) for i in cut(part.passage)],
        }
    figures = {
        "name": contender.name,
        "role": contender.role,
        "vocab_size": len(vocabulary),
        "wanted_size": origin.wanted_size(contender.manifest),
        "mixture": origin.mixture(contender.manifest),
        "split": vocabulary.pipeline.label,
        "description": vocabulary.pipeline.description,
        "tokens": len(ids),
        "bytes_per_token": {
            "overall": overall,
            **{name: _within(region, bounds) for name, region in text.regions.items()},
        },
        "context_bytes": {str(size): overall and round(size * overall) for size in CONTEXTS},
        "bits_per_byte": ratio(*np.sum(predictions, axis=0)),
        "parts": by_part,
        "inequality": parts.inequality(by_part),
        "health": health(vocabulary, encoder, uses, new_ids),
        "losses": lost_bytes(vocabulary, encoder, text.batch, encoded),
        "vocabulary_use": ratio(np.count_nonzero(uses), len(vocabulary)),
        "bands": _bands(vocabulary, uses),
        "compression_by_size": _curve(vocabulary, text.batch)
        if contender.role in ("trained", "plain") and not len(vocabulary.scores)
        else [],
        "fragmented_identifiers": text.identifiers.costliest(vocabulary, ids, spans[:, 0]),
        "excerpts": [as_text(cut(data)) for _, _, data in text.excerpts],
    }
    return figures, tokens


def _predicted(ids: Array, bounds: Array, vocab_size: int) -> tuple[float, int]:
    """Train a bigram model on a text's first half. Returns the second half's bits and bytes."""
    half = int(np.searchsorted(bounds, (bounds[0] + bounds[-1]) // 2))
    bits = ngram.bits([ids[:half]], ids[half:], vocab_size, order=2)[-1]
    return bits.sum(), bounds[-1] - bounds[half]


def _overlap(vocabularies: list[Vocabulary]) -> list[list[int]]:
    """How many tokens each pair of vocabularies shares, special and reserved tokens aside."""
    spellings = [
        {t for t, kind in zip(v.tokens, v.kinds, strict=True) if kind not in (SPECIAL, RESERVED)}
        for v in vocabularies
    ]
    return [[len(a if a is b else a & b) for b in spellings] for a in spellings]


def _moved(vocabularies: list[Vocabulary]) -> list[list[int]]:
    """How many tokens each pair of vocabularies has at different IDs, special tokens included."""
    ids = [
        {token: i for i, token in enumerate(v.tokens) if v.kinds[i] != RESERVED}
        for v in vocabularies
    ]
    return [[sum(b.get(token, i) != i for token, i in a.items()) for b in ids] for a in ids]


def _within(spans: Array, bounds: Array) -> float | None:
    """Bytes per token within the spans.

    A token partly inside counts by its share of bytes there.
    """
    if not len(spans):
        return None
    tokens_before = np.interp(spans, bounds, np.arange(len(bounds)))
    return ratio(np.diff(spans).sum(), np.diff(tokens_before).sum())


def _bands(vocabulary: Vocabulary, uses: Array) -> list[dict[str, Any]]:
    """The figures of each band. Tokens outside the layout are grouped by kind, as if in bands."""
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
                "hit_rate": ratio(n_used, n_tokens),
                "share_of_text": ratio(uses[ids].sum(), uses.sum()),
            }
        )
    return rows


def _ranges(ids: list[int]) -> list[list[int]]:
    """The first and last ID of each run of consecutive IDs."""
    runs = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1)
    return [[int(run[0]), int(run[-1])] for run in runs if len(run)]


def _curve(vocabulary: Vocabulary, batch: Batch) -> list[tuple[int, float | None]]:
    """Bytes per token, had training stopped at each power of two."""
    merges, size = vocabulary.merges, len(vocabulary)
    kinds = np.array(vocabulary.kinds)
    is_given = ~np.isin(kinds, NAMED)
    is_given[merges.token[merges.count > 0]] = False
    last_given = np.flatnonzero(is_given | (kinds == FIXED))[-1]
    smallest = 1 + max(last_given, vocabulary.unknown_id)
    pretokens, points = pretokens_of(batch, replace(vocabulary.pipeline, added=())), []
    for point in sorted({smallest, size, *(n for n in 1 << np.arange(22) if smallest < n < size)}):
        lengths = Encoder(vocabulary.first(point)).encode_pretokens(pretokens.pretokens).lengths
        points.append((int(point), ratio(len(batch.documents.values), lengths @ pretokens.counts)))
    return points
