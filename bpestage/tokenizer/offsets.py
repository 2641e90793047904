"""Each token's offsets in the text, as the tokenizers library reports them.

The kernels see the spans as one flat array: token i starts at 2 * i, and ends at 2 * i + 1.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, Ragged
from bpestage.core.jit import kernel
from bpestage.core.jit.utf8 import is_continuation
from bpestage.corpus.batches import Batch
from bpestage.text.templates import trimming_of
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import NAMED
from bpestage.tokenizer.vocabulary import Vocabulary


def byte_spans(vocabulary: Vocabulary, encoder: Encoder, batch: Batch) -> tuple[Ragged, Array]:
    """Each document's IDs, and a row for each ID with its start and end in the batch's bytes."""
    with encoder.workspaces.borrow() as workspace:
        pretokens = encoder.pretokens(batch, workspace)
        ids = encoder.encode_each(pretokens)
        sizes = encoder.sizes(pretokens, ids)
        if vocabulary.pipeline.model.unknown:
            _size_unknowns(vocabulary, pretokens.rows(), ids, sizes)
        spans = np.empty((len(sizes), 2), np.int64)
        _place(pretokens.bounds, ids.offsets, sizes, spans.ravel())
        workspace.trace_back(spans)
    return Ragged(ids.values, ids.offsets[pretokens.firsts]), spans


@kernel
def _place(bounds: Int32s, firsts: Int64s, sizes: Int32s, spans: Int64s) -> None:
    """Lay each pre-token's tokens end to end. Dropped bytes so shift only their own pre-token."""
    for pretoken in range(len(firsts) - 1):
        at = bounds[pretoken]
        for i in range(firsts[pretoken], firsts[pretoken + 1]):
            spans[2 * i] = at
            at = spans[2 * i + 1] = min(at + sizes[i], bounds[pretoken + 1])


def to_characters(spans: Array, text: Bytes) -> int:
    """Convert byte spans to character spans, and return the text's number of characters.

    A token with part of a character covers all of it.
    """
    return _count_characters(spans.ravel(), text, np.empty(len(text) + 2, np.int32))


@kernel
def _count_characters(spans: Int64s, text: Bytes, counts: Int32s) -> int:
    n = counts[0] = 0
    for at in range(len(text)):
        n += not is_continuation(text[at])
        counts[at + 1] = n
    counts[len(text) + 1] = n + 1
    for i in range(0, len(spans), 2):
        spans[i] = counts[spans[i] + 1] - 1
        spans[i + 1] = max(counts[spans[i + 1]], spans[i])
    return n


class Trimmer:
    """Trims the spaces at each token's ends from its span, if the template asks for that."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._step = trimming_of(vocabulary.pipeline.template)
        tokens = vocabulary.tokens if self._step else []
        self._blanks = np.array([_blanks(each, b" ") for each in tokens], np.int32).reshape(-1, 2)
        # A named token may swallow whitespace, so its blanks are counted in the text.
        self._blanks[vocabulary.of_kinds(*NAMED) if tokens else []] = -1

    def trim(self, spans: Array, ids: Array, text: str | bytes) -> None:
        if self._step:
            blanks = self._blanks.take(ids, axis=0)
            for i in np.flatnonzero(blanks[:, 0] < 0).tolist():
                blanks[i] = _blanks(text[slice(*spans[i])], None)
            _trim(spans.ravel(), blanks.ravel(), bool(self._step.get("add_prefix_space")))


def _blanks(token: Any, blank: bytes | None) -> tuple[int, int]:
    return len(token) - len(token.lstrip(blank)), len(token) - len(token.rstrip(blank))


@kernel
def _trim(spans: Int64s, blanks: Int32s, keeps_prefix: bool) -> None:
    for i in range(0, len(spans), 2):
        is_prefix = keeps_prefix and blanks[i] == 1 and (i == 0 or spans[i] == 0)
        spans[i] = min(spans[i] + (0 if is_prefix else blanks[i]), spans[i + 1])
        if spans[i + 1] >= blanks[i + 1]:
            spans[i + 1] = max(spans[i + 1] - blanks[i + 1], spans[i])


def _size_unknowns(vocabulary: Vocabulary, pretokens: Ragged, ids: Ragged, sizes: Array) -> None:
    """Set each unknown token's size: the length of the text before the next known token."""
    unknown, model = vocabulary.unknown_id, vocabulary.pipeline.model
    rows = np.unique(
        np.searchsorted(ids.offsets, np.flatnonzero(ids.values == unknown), "right") - 1
    )
    is_alone = ids.offsets[rows + 1] - ids.offsets[rows] == 1
    sizes[ids.offsets[rows[is_alone]]] = pretokens.lengths[rows[is_alone]]
    for row in rows[~is_alone].tolist():
        text, at = pretokens[row].tobytes(), 0
        for i, (token, following) in enumerate(
            pairwise([*ids[row].tolist(), None]), ids.offsets[row]
        ):
            if token == unknown == following:
                sizes[i] = _character_size(text, at) if model.characters else 1
            elif token == unknown:
                sought = None if following is None else model.bare(vocabulary.tokens[following])
                end = text.find(sought, at + 1) if sought else -1
                sizes[i] = max((len(text) if end < 0 else end) - at, 0)
            at += sizes[i]


def _character_size(text: bytes, at: int) -> int:
    return len(
        text[at : at + 4].decode(errors="surrogateescape")[:1].encode(errors="surrogateescape")
    )
