"""Puts a frame's IDs around the encoded documents of a batch."""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int64s, Ragged, offsets_of
from bpestage.core.jit import kernel
from bpestage.core.jit.intrinsics import copy_bytes
from bpestage.corpus.batches import Batch


class Side(NamedTuple):
    """The IDs that go before each document, or after it."""

    ids: Array
    is_named: bool  # Whether the user named the token. Only then does an empty document get it.

    @property
    def single_id(self) -> int | None:
        return int(self.ids[0]) if len(self.ids) == 1 else None


def framed(tokens: Ragged, batch: Batch, before: Side, after: Side) -> Ragged:
    """Add the sides to each document's `tokens`. A document that spans batches gets each once."""
    if not (len(before.ids) or len(after.ids)):
        return tokens
    has_text = batch.documents.lengths > 0
    has_text[:1] |= batch.resumes_at > 0
    n_before, n_after = (len(side.ids) * (has_text | side.is_named) for side in (before, after))
    n_before[:1] *= not batch.resumes_at
    n_after[-1:] *= not batch.continues
    if not (n_before.any() or n_after.any()):  # The middle of a large document.
        return tokens
    offsets = offsets_of(n_before + tokens.lengths + n_after)
    out = np.empty(offsets[-1], tokens.values.dtype)
    raw = (each.view(np.uint8) for each in (before.ids, tokens.values, after.ids, out))
    _join(n_before, tokens.offsets, n_after, out.itemsize, *raw)
    return Ragged(out, offsets)


@kernel
def _join(
    n_before: Int64s,
    offsets: Int64s,
    n_after: Int64s,
    width: int,
    before: Bytes,
    tokens: Bytes,
    after: Bytes,
    out: Bytes,
) -> None:
    at = 0
    for document in range(len(n_before)):
        length = offsets[document + 1] - offsets[document]
        copy_bytes(out, at, before, 0, n_before[document] * width)
        at += n_before[document] * width
        copy_bytes(out, at, tokens, offsets[document] * width, length * width)
        at += length * width
        copy_bytes(out, at, after, 0, n_after[document] * width)
        at += n_after[document] * width
