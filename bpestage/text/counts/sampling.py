"""The `sample` option: learning from a share of the corpus, chosen by content."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import xxhash

from bpestage.core.arrays import Ragged
from bpestage.corpus.batches import Batch

_LARGEST_WHOLE = 1 << 20  # A larger document is sampled in stretches.
_STRETCH = 1 << 16  # The largest size of such a stretch.


@dataclass(frozen=True)
class Share:
    """A seeded sample of a corpus's documents.

    The choice depends only on the text and the seed, and not on the order, the shards or the cuts
    between batches.
    """

    fraction: float = 1
    seed: int = 0

    @property
    def takes_all(self) -> bool:
        return self.fraction == 1

    def marking(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield the batches, each with its `sampled` field set to the chosen text."""
        if self.takes_all:
            yield from batches
            return
        for batch, units in with_units(batches):
            yield replace(batch, sampled=self._chosen(units))

    def _chosen(self, units: Ragged) -> Ragged:
        draws = [xxhash.xxh3_64_intdigest(each.data, self.seed) / 2**64 for each in units]
        return units.where(np.array(draws) < self.fraction)


def with_units(batches: Iterable[Batch]) -> Iterator[tuple[Batch, Ragged]]:
    """Yield each batch with the documents that end in it, and stretches in place of large ones.

    The units do not depend on where the batches were cut. A batch of counts has none.
    """
    rest, is_large = b"", False  # The state of a document that spans batches.
    for batch in batches:
        if not (batch.resumes_at or batch.continues):
            yield batch, _whole_units(batch)
            continue
        rest += batch.documents.values.tobytes()
        is_large = len(rest) > _LARGEST_WHOLE or (is_large and batch.resumes_at > 0)
        units, rest = _stretches(rest) if is_large else ([], rest)
        if not batch.continues:
            units, rest = [*units, rest], b""
        yield batch, Ragged.of_bytes(units)


def _whole_units(batch: Batch) -> Ragged:
    documents = batch.documents if batch.counts is None else Ragged.of_bytes([])
    if documents.lengths.max(initial=0) <= _LARGEST_WHOLE:
        return documents
    return Ragged.of_bytes(
        [unit for each in documents.to_bytes() for unit in _sampled_stretches(each)]
    )


def _sampled_stretches(document: bytes) -> list[bytes]:
    stretches, rest = _stretches(document) if len(document) > _LARGEST_WHOLE else ([], document)
    return [*stretches, rest]


def _stretches(text: bytes) -> tuple[list[bytes], bytes]:
    """Cut off the stretches whose ends further text cannot change. Returns them and the rest."""
    stretches, start = [], 0
    while len(text) - start > _STRETCH:
        stop = start + _STRETCH
        end = text.rfind(b"\n", start, stop) + 1 or text.rfind(b" ", start + 1, stop)
        if end < 0:  # With no line end or space, at least cut between two characters.
            end = next((i for i in range(stop, stop - 4, -1) if text[i] & 0xC0 != 0x80), stop)
        stretches.append(text[start:end])
        start = end
    return stretches, text[start:]
