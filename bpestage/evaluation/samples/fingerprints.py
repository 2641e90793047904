"""Finds the documents of a holdout's sample that a training has read too, by their hashes."""

from collections.abc import Iterable, Iterator
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
import xxhash

from bpestage.core.arrays import Array
from bpestage.corpus import batches
from bpestage.corpus.batches import Batch, Cuts
from bpestage.evaluation.samples.sample_file import seen_in_training

_HASH = np.dtype("<u8")
_PORTION = 1 << 22


def write_fingerprints(path: Path, corpus: Iterable[Batch], cuts: Cuts) -> None:
    """Write the hash of each document, as a flat array.

    A sample holds a large record whole, but a large file in stretches that end at `cuts`. The same
    text may be either, so a large document gets a hash in both forms.
    """
    whole = xxhash.xxh3_64()
    with open(path, "wb") as file:
        for batch in corpus:
            if batch.counts is not None:
                continue
            file.write(_hashes(batch).data)
            if batch.resumes_at or batch.continues:
                whole.update(batch.documents.values.data)
                if not batch.continues:
                    file.write(np.array([whole.intdigest()], _HASH).data)
                    whole.reset()
            else:
                file.writelines(_hashes(each).data for each in _stretches(batch, cuts))


def unseen(sample: Batch, fingerprints: Iterable[Path]) -> Batch:
    """The sample without the documents that have a fingerprint. `skipped` lists those."""
    hashes = _hashes(sample)
    known, found = np.unique(hashes), [hashes[:0]]
    for path in fingerprints if len(known) else ():
        with open(path, "rb") as file:
            while len(read := np.fromfile(file, _HASH, _PORTION)):
                nearest = known.take(np.searchsorted(known, read), mode="clip")
                found.append(np.unique(read[nearest == read]))
    stays = ~np.isin(hashes, np.concatenate(found))
    sources, seen = (list(compress(sample.sources, each)) for each in (stays, ~stays))
    return Batch(sample.documents.where(stays), sources, skipped=seen_in_training(seen))


def _hashes(batch: Batch) -> Array:
    text, edges = batch.documents.values.data, pairwise(batch.documents.offsets.tolist())
    return np.array([xxhash.xxh3_64_intdigest(text[a:b]) for a, b in edges], _HASH)


def _stretches(batch: Batch, cuts: Cuts) -> Iterator[Batch]:
    large = np.flatnonzero(batch.documents.lengths >= batches.BATCH_BYTES).tolist()
    documents = ((batch.place(i), batch.documents[i].tobytes()) for i in large)
    return batches.batches_of(documents, lambda: cuts)
