"""Each token's offsets in the text, as the tokenizers library reports them.

The kernels see the spans as one flat array: token i starts at 2 * i, and ends at 2 * i + 1.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, Ragged
from bpestage.core.jit import inline, kernel
from bpestage.corpus.batches import Batch
from bpestage.text.normalize.edits import Edits
from bpestage.text.templates import trimming_of
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import NAMED
from bpestage.tokenizer.vocabulary import Vocabulary


def byte_spans(vocabulary: Vocabulary, encoder: Encoder, batch: Batch) -> tuple[Ragged, Array]:
    """Each document's IDs, and a row for each ID with its start and end in the batch's bytes."""
    with encoder.workspaces.borrow() as workspace:
        pretokens = encoder.pretokens(batch, workspace)
        ids = encoder.encode_each(pretokens)
        sizes, added, bounds = vocabulary.sizes.take(ids.values), pretokens.added, pretokens.bounds
        sizes[ids.offsets[added]] = bounds[added + 1] - bounds[added]
        if vocabulary.pipeline.unknown:
            _size_unknowns(vocabulary, pretokens.rows(), ids, sizes)
        spans = np.empty((len(sizes), 2), np.int64)
        _place(bounds, ids.offsets, sizes, spans.ravel())
        for earlier, edits in reversed(workspace.edits):
            _trace_back(spans, earlier, edits)
    return Ragged(ids.values, ids.offsets[pretokens.firsts]), spans


@kernel
def _place(bounds: Int32s, firsts: Int64s, sizes: Int32s, spans: Int64s) -> None:
    """Lay each pre-token's tokens end to end. Dropped bytes so shift only their own pre-token."""
    for pretoken in range(len(firsts) - 1):
        at = bounds[pretoken]
        for i in range(firsts[pretoken], firsts[pretoken + 1]):
            spans[2 * i], spans[2 * i + 1] = at, at + sizes[i]
            at += sizes[i]


def to_characters(spans: Array, text: Bytes) -> int:
    """Convert byte spans to character spans, and return the text's number of characters.

    A token with part of a character covers all of it.
    """
    return _count_characters(spans.ravel(), text, np.empty(len(text) + 2, np.int32))


@kernel
def _count_characters(spans: Int64s, text: Bytes, counts: Int32s) -> int:
    n = counts[0] = 0
    for at in range(len(text)):
        n += _starts_character(text[at])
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
    unknown = vocabulary.alphabet.unknown
    for row in np.unique(
        np.searchsorted(ids.offsets, np.flatnonzero(ids.values == unknown), "right") - 1
    ):
        text, at, own = pretokens[row].tobytes(), 0, ids[row].tolist()
        for i, (token, following) in enumerate(pairwise([*own, None]), ids.offsets[row]):
            if token == unknown == following:
                sizes[i] = _character_size(text, at) if vocabulary.pipeline.characters else 1
            elif token == unknown:
                end = -1 if following is None else text.find(vocabulary.tokens[following], at + 1)
                sizes[i] = (len(text) if end < 0 else end) - at
            at += sizes[i]


def _character_size(text: bytes, at: int) -> int:
    return len(
        text[at : at + 4].decode(errors="surrogateescape")[0].encode(errors="surrogateescape")
    )


def _trace_back(spans: Array, earlier: Bytes, edits: Edits) -> None:
    """Map spans in an edited text back to the `earlier` text."""
    new = edits.texts
    origins = np.empty(2 * len(new.values), np.int64)
    _find_origins(earlier, edits.starts, edits.stops, new.values, new.offsets, origins)
    _undo(spans.ravel(), edits.starts, edits.shifts, new.offsets, origins)


@kernel
def _find_origins(
    earlier: Bytes, starts: Int32s, stops: Int32s, new: Bytes, offsets: Int64s, origins: Int64s
) -> None:
    """Give each byte that an edit wrote the span of the character that it came from.

    Within an edit, the n-th new character comes from the n-th old one, or from the last if there
    are fewer.
    """
    for edit in range(len(starts)):
        start = end = starts[edit]
        for i in range(offsets[edit], offsets[edit + 1]):
            if i == offsets[edit] or (_starts_character(new[i]) and end < stops[edit]):
                start, end = end, min(end + 1, len(earlier))
                while end < len(earlier) and not _starts_character(earlier[end]):
                    end += 1
            origins[2 * i], origins[2 * i + 1] = start, end


@kernel
def _undo(spans: Int64s, starts: Int32s, shifts: Int64s, offsets: Int64s, origins: Int64s) -> None:
    passed = 0  # The number of edits whose new text begins at or before the byte at hand.
    for i in range(len(spans)):
        is_end = i & 1
        at = spans[i] - is_end
        while passed < len(starts) and starts[passed] + shifts[passed] <= at:
            passed += 1
        while passed > 0 and starts[passed - 1] + shifts[passed - 1] > at:
            passed -= 1
        spans[i] = at - shifts[passed] + is_end
        if passed > 0:
            written = offsets[passed - 1] + at - starts[passed - 1] - shifts[passed - 1]
            if written < offsets[passed]:
                spans[i] = origins[2 * written + is_end]


@inline
def _starts_character(byte: int) -> bool:
    return (byte & 0xC0) != 0x80
