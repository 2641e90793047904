"""What changed between two tokenizers, as the figures that `diff` returns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bpestage.adapting.id_map import NONE, IdMap
from bpestage.core.arrays import Array, Ragged
from bpestage.core.digests import digest_value
from bpestage.core.display import printable
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.corpus.batches import Batch
from bpestage.exchange.settings_files import chat_templates, roles_of
from bpestage.text.model_settings import ALGORITHMS
from bpestage.text.templates import frame_of
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.offsets import byte_spans
from bpestage.tokenizer.vocabulary import Vocabulary

IDENTICAL, COMPATIBLE, INCOMPATIBLE = "identical", "compatible", "incompatible"

# Everything besides tokens and merges that a user of a tokenizer can notice.
_SETTINGS: dict[str, Callable[[Vocabulary], Any]] = {
    "split": lambda v: v.pipeline.split.to_setting(),
    "model": lambda v: ALGORITHMS[v.pipeline.model.algorithm],
    "normalizer": lambda v: ", ".join(map(_in_short, v.pipeline.normalizers)) or None,
    "drops_between_words": lambda v: any(step.drops_gaps for step in v.pipeline.split.steps),
    "leading_space": lambda v: v.pipeline.prefix or None,
    "merges_from": lambda v: "characters" if v.pipeline.model.characters else "bytes",
    "ignore_merges": lambda v: v.pipeline.model.whole_pieces,
    "subword_prefix": lambda v: v.pipeline.model.prefix or None,
    "word_suffix": lambda v: v.pipeline.model.suffix or None,
    "max_word_characters": lambda v: v.pipeline.model.max_word_characters or None,
    "follows_sentencepiece": lambda v: v.pipeline.model.follows_sentencepiece,
    "unknown_token": lambda v: v.pipeline.model.unknown or None,
    "fuse_unknown": lambda v: v.pipeline.model.fuses_unknown and v.lacks_bytes,
    "scores": lambda v: _short_digest(v.scores[v.is_ordinary].tolist()) if len(v.scores) else None,
    "roles": lambda v: roles_of(v.pipeline),
    "template": lambda v: " ".join(_framed(v)),
    "chat_template": lambda v: chat_templates(v.pipeline),
}


def changes(ids: IdMap) -> dict[str, Any]:
    old, new = ids.old, ids.new
    found: dict[str, Any] = {
        "added": [_token(new, i) for i in ids.added],
        "removed": [_token(old, i) for i in ids.removed],
        "moved": [_token(old, i) | {"new_id": int(ids.new_ids[i])} for i in ids.moved],
        "merges": _merge_changes(old, new),
        "settings": _setting_changes(old, new),
    }
    has_same_rules = not (any(found["merges"].values()) or found["settings"])
    is_identical = has_same_rules and old.tokens == new.tokens
    return {
        "verdict": IDENTICAL if is_identical else COMPATIBLE if ids.is_compatible else INCOMPATIBLE,
        "vocab_size": {"old": len(old), "new": len(new)},
        **found,
    }


def text_changes(ids: IdMap, documents: Ragged) -> dict[str, Any]:
    """Measure how differently the two tokenizers encode a text.

    A byte counts as encoded differently unless both put it into the same token, with the same ID.
    """
    share, n_old, n_new = _changed(
        ids, documents, np.where(ids.keeps_bytes, np.arange(len(ids.old)), NONE)
    )
    tokens = {"old": n_old, "new": n_new}
    return {"bytes": len(documents.values), "changed_share": share, "tokens": tokens}


def recut_share(ids: IdMap, documents: Ragged) -> float:
    """The share of a text's bytes that now lie in another token, whatever its ID."""
    return _changed(ids, documents, ids.new_ids)[0]


def _changed(ids: IdMap, documents: Ragged, successors: Array) -> tuple[float, int, int]:
    """The share of bytes whose token is not its old one's successor, and both numbers of tokens."""
    (old, old_starts), (new, new_starts) = (_placed(v, documents) for v in (ids.old, ids.new))
    base = MAX_VOCAB_SIZE + 2
    n_bytes, places = len(documents.values), [old_starts, new_starts]
    if ids.old.pipeline.is_lossy or ids.new.pipeline.is_lossy:
        # Such pipelines disagree on whether a word's first token covers the spaces before it.
        visible = np.append(np.flatnonzero(documents.values > ord(" ")), n_bytes)
        places = [visible[np.searchsorted(visible, starts)] for starts in places]
    is_same = np.isin(places[0] * base + successors[old], places[1] * base + new)
    n_changed = int(np.diff(old_starts, append=n_bytes)[~is_same].sum())
    return n_changed / max(n_bytes, 1), len(old), len(new)


def _placed(vocabulary: Vocabulary, documents: Ragged) -> tuple[Array, Array]:
    """The IDs of the documents, and the byte at which each token starts."""
    ids, spans = byte_spans(vocabulary, Encoder(vocabulary), Batch(documents, ()))
    return ids.values, spans[:, 0].copy()


def _token(vocabulary: Vocabulary, i: int) -> dict[str, Any]:
    return {"id": i, "token": printable(vocabulary.tokens[i])}


def _merge_changes(old: Vocabulary, new: Vocabulary) -> dict[str, int]:
    before, after = (
        dict.fromkeys((v.tokens[row[0]], v.tokens[row[1]]) for row in v.merges.rows())
        for v in (old, new)
    )
    shared = [pair for pair in before if pair in after]
    return {
        "added": len(after) - len(shared),
        "removed": len(before) - len(shared),
        "reordered": shared != [pair for pair in after if pair in before],
    }


def _setting_changes(old: Vocabulary, new: Vocabulary) -> dict[str, Any]:
    values = {name: (read(old), read(new)) for name, read in _SETTINGS.items()}
    before, after = _added_token_flags(old), _added_token_flags(new)
    # A token that only one tokenizer has is listed as added or removed already.
    shared = [
        name
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name) and min(old.id_of(name), new.id_of(name)) >= 0
    ]
    values["added_tokens"] = {n: before.get(n) for n in shared}, {n: after.get(n) for n in shared}
    return {name: {"old": a, "new": b} for name, (a, b) in values.items() if a != b}


def _added_token_flags(vocabulary: Vocabulary) -> dict[str, list[str]]:
    return {
        token.content: [flag for flag, value in vars(token).items() if value is True]
        for token in vocabulary.pipeline.added
    }


def _in_short(normalizer: Mapping[str, Any]) -> str:
    """A normalizer's name and its settings. A long setting is shown by its digest."""
    given = {key: value for key, value in sorted(normalizer.items()) if key != "type"}
    shown = [
        f"{k}={v!r}" if len(repr(v)) < 60 else f"{k}={_short_digest(v)}" for k, v in given.items()
    ]
    return normalizer["type"].lower() + (f"({', '.join(shown)})" if shown else "")


def _short_digest(value: object) -> str:
    return f"digest {digest_value(value)[:12]}"


def _framed(vocabulary: Vocabulary) -> list[str]:
    before, after = frame_of(vocabulary.pipeline.template)
    return [*before, "TEXT", *after]
