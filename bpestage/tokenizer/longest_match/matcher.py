"""Matches special tokens first, and then the longest token at each position between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged
from bpestage.core.jit import kernel
from bpestage.text.automaton import NO_TOKEN, Automaton


class Stuck(NamedTuple):
    """The place where matching failed, because no token starts there."""

    document: int
    offset: int  # In bytes.


class Matcher:
    """Tokenizes by longest match.

    Results are indices, which count the ordinary tokens, then the special tokens, then the 256
    fallback bytes.
    """

    def __init__(
        self, ordinary: Sequence[bytes], special: Sequence[bytes], *, byte_fallback: bool = False
    ) -> None:
        self._ordinary = Automaton.of(ordinary)
        self._special = Automaton.of(special) if special else None
        self._sizes = np.array([*map(len, ordinary), *map(len, special)], np.int32)
        self._byte_fallback = byte_fallback

    def match(self, documents: Ragged) -> Ragged | Stuck:
        text, bounds = documents.values, documents.offsets
        if self._special:
            special = self._special.longest_at_each(text, bounds)
            starts = np.flatnonzero(special != NO_TOKEN)
            starts = starts[: _keep_leftmost(starts, self._special.sizes[special[starts]])]
            bounds = np.sort(
                np.concatenate([bounds, starts, starts + self._special.sizes[special[starts]]])
            )
        found = self._ordinary.longest_at_each(text, bounds)
        if self._special:
            found[starts] = special[starts] + len(self._ordinary.sizes)
        offsets = np.zeros(len(documents) + 1, np.int64)
        reached = _walk(found, self._sizes, self._byte_fallback, text, documents.offsets, offsets)
        if reached < len(text):
            document = int(np.searchsorted(documents.offsets, reached, "right")) - 1
            return Stuck(document, reached - int(documents.offsets[document]))
        return Ragged(found[: offsets[-1]], offsets)


@kernel
def _keep_leftmost(starts: Int64s, sizes: Int64s) -> int:
    """Move the matches that overlap no earlier one to the front, and count them."""
    kept = free_from = 0
    for i in range(len(starts)):
        if starts[i] >= free_from:
            starts[kept], free_from = starts[i], starts[i] + sizes[i]
            kept += 1
    return kept


@kernel
def _walk(
    found: Int32s, sizes: Int32s, byte_fallback: bool, text: Bytes, bounds: Int64s, offsets: Int64s
) -> int:
    """Move the tokens that a greedy walk lands on to the front. Returns where it stopped."""
    at = n = 0
    for document in range(len(bounds) - 1):
        while at < bounds[document + 1]:
            token = found[at]
            if token != NO_TOKEN:
                found[n] = token
                at += sizes[token]
            elif byte_fallback:  # No token starts inside a character, so its other bytes follow.
                found[n] = len(sizes) + text[at]
                at += 1
            else:
                return at
            n += 1
        offsets[document + 1] = n
    return at
