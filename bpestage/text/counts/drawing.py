"""A sample of fixed size, for pre-tokens that seldom recur, such as whole lines.

Documents are divided into short passages, and each passage gets a seeded random rank. The sample is
the passages of the lowest ranks. Short passages from many documents give better tokens than a few
whole documents, whose own names would fill the vocabulary.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash

from bpestage.core.arrays import Array, Int64s, Ragged, offsets_of
from bpestage.corpus.batches import BATCH_BYTES, Batch
from bpestage.text.counts.sampling import Share, with_units
from bpestage.text.pipeline import Pipeline

PASSAGE_BYTES = 512

_SLACK = 1.25  # Passages pile up to this many times the size before the highest ranks go.
_NO_TEXT = Ragged.of_bytes([])


class Drawn(NamedTuple):
    passages: Ragged  # In no particular order.
    ranks: Int64s
    n_bytes_seen: int

    @property
    def batches(self) -> Iterator[Batch]:
        return (Batch(rows, ()) for rows in self.passages.portions(BATCH_BYTES))

    @property
    def n_bytes_left_out(self) -> int:
        return self.n_bytes_seen - len(self.passages.values)


class Draw:
    """Collects the passages of the lowest ranks, until they hold `size` bytes.

    A rank depends only on the seed, the document's text and the passage's place in it. So the draws
    from any parts of a corpus, joined in any order, equal the draw from the whole. No passage ends
    inside one of the `added` tokens.
    """

    takes_all = False

    def __init__(self, size: int, seed: int, added: Sequence[bytes] = ()) -> None:
        self.size, self._seed = size, seed
        longest_first = sorted(added, key=len, reverse=True)
        self._added = re.compile(b"|".join(map(re.escape, longest_first)))
        self._reach = max(map(len, added), default=0)
        self._parts: list[Drawn] = []
        self._n_bytes, self._highest = 0, np.iinfo(np.int64).max

    def marking(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Draw from each batch, and yield it with no text to count: that comes from `take`."""
        for batch, units in with_units(batches):
            self.join(self._from(units))
            yield replace(batch, sampled=_NO_TEXT)

    def join(self, other: Drawn) -> None:
        self._parts.append(other)
        self._n_bytes += len(other.passages.values)
        if self._n_bytes > _SLACK * self.size:
            self._parts = [self.take()]
            self._n_bytes = self.size

    def take(self) -> Drawn:
        """Return the sample so far, and hold it no longer."""
        passages = Ragged.joined([_NO_TEXT, *(part.passages for part in self._parts)])
        ranks = np.concatenate([np.zeros(0, np.int64), *(part.ranks for part in self._parts)])
        n_bytes_seen = sum(part.n_bytes_seen for part in self._parts)
        self._parts, self._n_bytes = [], 0
        order, is_kept = np.argsort(ranks), np.zeros(len(ranks), bool)
        is_kept[order[: np.searchsorted(np.cumsum(passages.lengths[order]), self.size) + 1]] = True
        if len(passages.values) >= self.size:
            self._highest = int(ranks[is_kept].max())
        return Drawn(passages.where(is_kept), ranks[is_kept], n_bytes_seen)

    def _from(self, units: Ragged) -> Drawn:
        texts, n_passages = units.to_bytes(), -(-units.lengths // PASSAGE_BYTES)
        hashes = np.array([xxhash.xxh3_64_intdigest(each, self._seed) for each in texts], np.uint64)
        owners = np.repeat(np.arange(len(texts)), n_passages)
        places = np.arange(len(owners)) - offsets_of(n_passages)[owners]
        ranks = _scrambled(hashes[owners] + places.astype(np.uint64))
        is_low = ranks <= self._highest
        passages = [
            texts[owner][self._cut(texts[owner], place) : self._cut(texts[owner], place + 1)]
            for owner, place in zip(owners[is_low].tolist(), places[is_low].tolist(), strict=True)
        ]
        return Drawn(Ragged.of_bytes(passages), ranks[is_low], len(units.values))

    def _cut(self, text: bytes, place: int) -> int:
        at = _start(text, place)
        near = self._added.finditer(text, at - self._reach, at + self._reach) if self._reach else ()
        return next((token.end() for token in near if token.start() < at < token.end()), at)


Sampler = Share | Draw


def new_sampler(pipeline: Pipeline, sample: float, sample_bytes: int, seed: int) -> Sampler:
    if not sample_bytes:
        return Share(sample, seed)
    return Draw(sample_bytes, seed, [token.content.encode() for token in pipeline.added])


def _start(text: bytes, place: int) -> int:
    """Where a text's passage starts: at the next line, or else word, or else character."""
    at = place * PASSAGE_BYTES
    if not 0 < at < len(text):
        return at
    stop = at + PASSAGE_BYTES - 1
    found = text.find(b"\n", at - 1, stop) + 1 or text.find(b" ", at, stop)
    if found > 0:
        return found
    return next((i for i in range(at, min(at + 4, len(text))) if text[i] & 0xC0 != 0x80), at + 4)


def _scrambled(numbers: Array) -> Int64s:
    """The last step of SplitMix64, which makes neighbouring numbers unrelated."""
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return (numbers >> np.uint64(1)).view(np.int64)
