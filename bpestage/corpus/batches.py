"""Documents in portions that suit one thread: small ones together, large ones cut up."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int64s, Ragged, as_bytes
from bpestage.core.errors import InputError

Cuts = Array  # cuts[a, b] says that a document can be cut between the bytes a and b.

Label = TypeVar("Label")

BATCH_BYTES = 1 << 20
MAX_UNCUT_BYTES = 1 << 28  # Of a record, or of text with no place to cut it.


@dataclass(frozen=True)
class Batch:
    documents: Ragged
    sources: Sequence[str]  # One for each document.
    resumes_at: int = 0  # How much of the first document came in earlier batches.
    continues: bool = False  # Whether the last document goes on in the next batch.
    records: Sequence[int] = ()  # The documents' lines or rows, where a source holds many.
    unit: str = "line"
    counts: Int64s | None = None  # If given, the documents are pre-tokens that were counted before,
    counted_with: str | None = None  # by this pattern.
    kept: Any = None  # An Arrow table of the fields to `keep`, with a row for each document.
    skipped: int = 0  # The records that were passed over for having no text.
    sampled: Ragged | None = None  # Under `sample`: the text that training is to learn from.

    @property
    def to_learn_from(self) -> tuple[Ragged, bool]:
        """Documents, and whether the first of them began in an earlier batch."""
        if self.sampled is None:
            return self.documents, self.resumes_at > 0
        return self.sampled, False

    def place(self, document: int) -> str:
        record = f", {self.unit} {self.records[document]}" if self.records else ""
        return self.sources[document] + record

    def __call__(self) -> "Batch":
        return self


# Readers yield these, so that parsing can happen on the threads. A batch is its own.
PendingBatch = Callable[[], Batch]


def cut_up(source: str, extend: Callable[[Bytes, int], Bytes], cuts: Cuts) -> Iterator[Batch]:
    """One document's batches. `extend(rest, n)` returns `rest` with up to n more of its bytes."""
    rest, done = as_bytes(b""), 0
    while True:
        wanted = min(max(BATCH_BYTES, len(rest)), MAX_UNCUT_BYTES + 1 - len(rest))
        text = extend(rest, wanted)
        if len(text) < len(rest) + wanted:
            yield Batch(Ragged.single(text), [source], done)
            return
        cut = last_cut(text, cuts)
        if cut:
            yield Batch(Ragged.single(text[:cut]), [source], done, continues=True)
        elif len(text) > MAX_UNCUT_BYTES:
            raise InputError(
                f"{source}, byte {done:,}: this split finds no place to cut the next"
                f" {MAX_UNCUT_BYTES >> 20} MiB, which is the limit; use smaller documents"
            )
        rest, done = text[cut:], done + cut


def last_cut(text: Bytes, cuts: Cuts) -> int:
    """The last place where the text can be cut, or 0."""
    stop, size = len(text), 256
    while stop > 1 and (size == 256 or cuts.any()):
        start = max(stop - size, 0)
        found = np.flatnonzero(cuts[text[start : stop - 1], text[start + 1 : stop]])
        if len(found):
            return start + int(found[-1]) + 1
        stop, size = start + 1, 1 << 16
    return 0


def batches_of(
    documents: Iterable[tuple[str, bytes]], cuts: Callable[[], Cuts], scale: int = 1
) -> Iterator[Batch]:
    """Batches of (source, content) pairs that are in memory. Only a large one asks for `cuts`."""
    for group in grouped(documents, scale):
        sources, contents = zip(*group, strict=True)
        if len(contents[0]) >= BATCH_BYTES:
            yield from cut_up(sources[0], _slicer(as_bytes(contents[0])), cuts())
        else:
            yield Batch(Ragged.of_bytes(contents), sources)


def grouped(
    documents: Iterable[tuple[Label, bytes]], scale: int = 1
) -> Iterator[list[tuple[Label, bytes]]]:
    """Small documents together, `scale` batches' worth at a time, and each large one alone."""
    group: list[tuple[Label, bytes]] = []
    size = 0
    for document in documents:
        if group and (
            size >= scale * BATCH_BYTES or max(len(group[0][1]), len(document[1])) >= BATCH_BYTES
        ):
            yield group
            group, size = [], 0
        group.append(document)
        size += len(document[1]) + 16  # Even empty documents fill a batch in the end.
    if group:
        yield group


def filled(items: Iterable[tuple[Label, int]]) -> Iterator[list[Label]]:
    """Items that come with their sizes, in runs that each just fill a batch."""
    group: list[Label] = []
    total = 0
    for item, size in items:
        group.append(item)
        total += size + 16
        if total >= BATCH_BYTES:
            yield group
            group, total = [], 0
    if group:
        yield group


def _slicer(content: Bytes) -> Callable[[Bytes, int], Bytes]:
    given = 0

    def extend(rest: Bytes, wanted: int) -> Bytes:
        nonlocal given
        start, given = given - len(rest), given + wanted
        return content[start:given]

    return extend
