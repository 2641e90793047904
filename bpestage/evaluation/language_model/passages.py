"""Cuts documents into passages, at places that do not depend on any tokenizer.

A passage is several contexts long. Shuffling passages, and not whole documents, keeps one long
document from filling many steps in a row.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Ragged
from bpestage.corpus.batches import Batch

BYTES_PER_CONTEXT_TOKEN = 16

_LONG_LINE = 32  # Unrelated texts share many shorter lines.


class HeldOut(NamedTuple):
    """The passages to score, in a random order."""

    passages: list[bytes]
    documents: list[int]  # For each passage, its document's number among all parts' documents.


def cut(document: bytes, longest: int) -> Iterator[bytes]:
    """Cut after a line break if there is one, or else before a space or between characters."""
    start = 0
    while len(document) - start > longest:
        half, stop = start + longest // 2, start + longest
        line, word = document.rfind(b"\n", half, stop) + 1, document.rfind(b" ", half, stop)
        while stop > start + longest - 3 and document[stop] & 0xC0 == 0x80:
            stop -= 1
        stop = line or (word if word > 0 else stop)
        yield document[start:stop]
        start = stop
    yield document[start:]


def for_training(text: Batch, held_out: Iterable[Batch], longest: int, seed: int) -> list[bytes]:
    """The text's passages in a seeded order, without the copies of text that the holdout has."""
    held = {passage for batch in held_out for _, passage in _numbered(batch.documents, longest)}
    held_lines = {line for passage in held for line in _long_lines(passage)}

    def is_copy(passage: bytes) -> bool:
        lines = _long_lines(passage)
        return passage in held or 2 * sum(line in held_lines for line in lines) > len(lines)

    passages = [each for _, each in _numbered(text.documents, longest) if not is_copy(each)]
    return [passages[i] for i in np.random.default_rng(seed).permutation(len(passages))]


def for_scoring(samples: Mapping[str, Batch], longest: int, size: int) -> HeldOut:
    """Draw about `size` bytes of passages, evenly from the parts, and the same for every seed."""
    rng, first = np.random.default_rng(0), 0
    drawn: list[tuple[int, bytes]] = []
    for sample in samples.values():
        own, room = list(_numbered(sample.documents, longest, first)), size / len(samples)
        for i in rng.permutation(len(own)):
            if room > 0:
                drawn.append(own[i])
                room -= len(own[i][1])
        first += len(sample.documents)
    drawn = [drawn[i] for i in rng.permutation(len(drawn))]
    return HeldOut([passage for _, passage in drawn], [number for number, _ in drawn])


def _long_lines(passage: bytes) -> list[bytes]:
    return [line for line in map(bytes.strip, passage.splitlines()) if len(line) >= _LONG_LINE]


def _numbered(documents: Ragged, longest: int, first: int = 0) -> Iterator[tuple[int, bytes]]:
    for number, document in enumerate(documents, first):
        yield from ((number, passage) for passage in cut(document.tobytes(), longest))
