"""Joins encoded passages into the streams of IDs that a language model reads.

Each passage starts with a mark, which is the ID after the vocabulary's last. So a tokenizer needs
no special token of its own. The mark is never predicted or scored.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.errors import InputError
from bpestage.corpus.batches import Batch
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.offsets import byte_spans
from bpestage.tokenizer.vocabulary import Vocabulary

_PASSAGES_AT_ONCE = 1024


class Lanes(NamedTuple):
    """The training's streams. Each step reads one row from each lane."""

    ids: Array  # A row for each lane.
    passages: int  # How many passages were begun. The same passage may count several times.
    text_bytes: int


class ScoredStream(NamedTuple):
    """The holdout's stream. Each array has an item for each ID."""

    ids: Array
    sizes: Array  # The token's bytes of text. A mark has none.
    passages: Array  # The number of the token's passage.

    def bytes_in_view(self, context: int) -> Array:
        """For each ID but the first, the bytes of its passage that the model sees before it."""
        starts, places = offsets_of(self.sizes), np.arange(1, len(self.ids))
        row_starts = (places - 1) // context * context
        passage_starts = np.searchsorted(self.passages, self.passages[places])
        return starts[places] - starts[np.maximum(row_starts, passage_starts)]


def lanes_of(vocabulary: Vocabulary, passages: Sequence[bytes], n_lanes: int, length: int) -> Lanes:
    """Deal the passages to the lanes in turn, until each lane has `length` IDs.

    So a passage goes to the same lane, in the same order, under every tokenizer. If the passages
    run out, they are dealt again.
    """
    if not passages:
        raise InputError("language_model.corpus: it has no text that the holdout lacks")
    encoder, mark = Encoder(vocabulary), len(vocabulary)
    ids, filled = np.empty((n_lanes, length), np.int32), [0] * n_lanes
    dealt = used = text_bytes = 0
    while min(filled) < length:
        some = [passages[(dealt + i) % len(passages)] for i in range(_PASSAGES_AT_ONCE)]
        for passage, tokens in zip(some, encoder.encode(_batch(some)), strict=True):
            lane, dealt = dealt % n_lanes, dealt + 1
            taken = np.append(mark, tokens)[: length - filled[lane]]
            ids[lane, filled[lane] : filled[lane] + len(taken)] = taken
            filled[lane] += len(taken)
            used += len(taken) > 0
            text_bytes += len(passage) * len(taken) // (len(tokens) + 1)
    return Lanes(ids, used, text_bytes)


def scored_stream(vocabulary: Vocabulary, passages: Sequence[bytes]) -> ScoredStream:
    batch = _batch(passages)
    ids, spans = byte_spans(vocabulary, Encoder(vocabulary), batch)
    sizes = np.diff(spans[:, 0], append=len(batch.documents.values))
    firsts = ids.offsets[:-1]
    return ScoredStream(
        np.insert(ids.values.astype(np.int32), firsts, len(vocabulary)),
        np.insert(sizes, firsts, 0),
        np.repeat(np.arange(len(passages)), ids.lengths + 1),
    )


def _batch(passages: Sequence[bytes]) -> Batch:
    return Batch(Ragged.of_bytes(passages), ())
