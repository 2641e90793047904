"""A sample of fixed size, for pre-tokens that seldom recur, such as whole lines.

Documents are divided into short passages, and each passage gets a seeded random rank. The sample is
the passages of the lowest ranks. Short passages from many documents give better tokens than a few
whole documents, whose own names would fill the vocabulary.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash

from bpestage.core.arrays import Array, Int64s, Ragged, offsets_of
from bpestage.corpus.batches import Batch
from bpestage.text.counts.sampling import Share, with_units

PASSAGE_BYTES = 512

_SLACK = 1.25  # Passages pile up to this many times the size before the highest ranks go.


class Drawn(NamedTuple):
    passages: list[bytes]
    ranks: Int64s
    n_bytes_seen: int

    @property
    def batches(self) -> Iterator[Batch]:
        return (Batch(rows, ()) for rows in Ragged.of_bytes(self.passages).portions(1 << 20))

    @property
    def n_bytes_left_out(self) -> int:
        return self.n_bytes_seen - sum(map(len, self.passages))


class Draw:
    """Collects the passages of the lowest ranks, until they hold `size` bytes.

    A rank depends only on the seed, the document's text and the passage's place in it. So the draws
    from any parts of a corpus, joined in any order, equal the draw from the whole.
    """

    takes_all = False

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed = size, seed
        self._parts: list[Drawn] = []
        self._n_bytes, self._highest = 0, np.iinfo(np.int64).max

    def marking(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Draw from each batch, and yield it with no text to count: that comes from `take`."""
        for batch, units in with_units(batches):
            self.join(self._from(units))
            yield replace(batch, sampled=Ragged.of_bytes([]))

    def join(self, other: Drawn) -> None:
        self._parts.append(other)
        self._n_bytes += sum(map(len, other.passages))
        if self._n_bytes > _SLACK * self._size:
            self._parts = [self.take()]
            self._n_bytes = self._size

    def take(self) -> Drawn:
        """Return the sample so far, and hold it no longer."""
        parts, self._parts, self._n_bytes = self._parts, [], 0
        passages = [passage for part in parts for passage in part.passages]
        ranks = np.concatenate([np.zeros(0, np.int64), *(part.ranks for part in parts)])
        order = np.argsort(ranks)
        ends = np.cumsum(np.array(list(map(len, passages)), np.int64)[order])
        order = order[: np.searchsorted(ends, self._size) + 1]
        if len(ends) and ends[-1] >= self._size:
            self._highest = int(ranks[order[-1]])
        kept = [passages[i] for i in order.tolist()]
        return Drawn(kept, ranks[order], sum(part.n_bytes_seen for part in parts))

    def _from(self, units: Ragged) -> Drawn:
        texts, n_passages = units.to_bytes(), -(-units.lengths // PASSAGE_BYTES)
        hashes = np.array([xxhash.xxh3_64_intdigest(each, self._seed) for each in texts], np.uint64)
        owners = np.repeat(np.arange(len(texts)), n_passages)
        places = np.arange(len(owners)) - offsets_of(n_passages)[owners]
        ranks = _scrambled(hashes[owners] + places.astype(np.uint64))
        is_low = ranks <= self._highest
        passages = [
            texts[owner][_start(texts[owner], place) : _start(texts[owner], place + 1)]
            for owner, place in zip(owners[is_low].tolist(), places[is_low].tolist(), strict=True)
        ]
        return Drawn(passages, ranks[is_low], len(units.values))


Sampler = Share | Draw


def new_sampler(sample: float, sample_bytes: int, seed: int) -> Sampler:
    return Draw(sample_bytes, seed) if sample_bytes else Share(sample, seed)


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
