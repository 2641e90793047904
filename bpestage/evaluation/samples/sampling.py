"""A fair sample of documents, which does not depend on their order."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import xxhash

from bpestage.core.arrays import Array, Ragged
from bpestage.corpus.batches import Batch, Cuts


def sample_cuts() -> Cuts:
    """Where large files are cut for sampling: after a letter or digit, and before whitespace."""
    cuts = np.zeros((256, 256), bool)
    alphanumerics = [byte for byte in range(256) if bytes([byte]).isalnum()]
    cuts[np.ix_(alphanumerics, list(b" \n"))] = True
    return cuts


def draw(batches: Iterable[Batch], size: int) -> Batch:
    """The documents with the lowest hashes, until they hold `size` bytes.

    A document counts for at most `size` bytes. It stays whole until `shortened` cuts it to that.
    """
    kept: list[tuple[int, str, bytes]] = []  # A heap, with the highest hash on top.
    total = 0
    for batch in batches:
        for source, document in _documents(batch):
            rank = -xxhash.xxh3_64_intdigest(document.data)
            if len(document) and (total < size or rank > kept[0][0]):
                heapq.heappush(kept, (rank, source, document.tobytes()))
                total += min(len(document), size)
                while total - min(len(kept[0][2]), size) >= size:
                    total -= min(len(heapq.heappop(kept)[2]), size)
    kept.sort(reverse=True)
    return Batch(Ragged.of_bytes([data for _, _, data in kept]), [source for _, source, _ in kept])


def shortened(sample: Batch, size: int) -> Batch:
    if sample.documents.lengths.max(initial=0) <= size:
        return sample
    starts = [document[:size].tobytes() for document in sample.documents]
    return replace(sample, documents=Ragged.of_bytes(starts))


def _documents(batch: Batch) -> Iterator[tuple[str, Array]]:
    if batch.counts is None:
        yield from zip(batch.sources, batch.documents, strict=True)
    # Counts have no text, so pre-tokens drawn by their counts stand in for it.
    elif len(batch.counts):
        chances = batch.counts / batch.counts.sum(dtype=float)
        size = min(int(batch.counts.sum(dtype=float)) // 100 + 100, 1 << 16)
        rows = np.random.default_rng(0).choice(len(chances), size, p=chances)
        yield (
            f"stretches of {batch.sources[0]}",
            np.concatenate([batch.documents[row] for row in rows]),
        )
