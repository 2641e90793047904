"""Batches, each one thread's worth of text. Small documents are grouped, and large ones cut."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int64s, Ragged, as_bytes, offsets_of
from bpestage.core.errors import InputError
from bpestage.core.strings import utf8

Cuts = Array  # cuts[a, b] says that a document can be cut between the bytes a and b.

Label = TypeVar("Label")

BATCH_BYTES = 1 << 20
MAX_UNCUT_BYTES = 1 << 28  # The limit for a record, or for text with no place to cut it.

_OVERHEAD = 16  # Added to each size, so that even empty documents fill a batch.
_A_TEXT = "a text"


class Skip(NamedTuple):
    """A record that is passed over."""

    source: str
    record: int  # Its line or row.
    cause: str
    message: str = ""


@dataclass(frozen=True)
class Batch:
    documents: Ragged
    sources: Sequence[str]  # One for each document.
    resumes_at: int = 0  # How much of the first document came in earlier batches.
    continues: bool = False  # Whether the last document goes on in the next batch.
    records: Sequence[int] = ()  # The documents' lines or rows, where a source holds many.
    unit: str = "line"
    counts: Int64s | None = None  # If given, the documents are pre-tokens with these counts.
    counted_with: str | None = None  # The `Pipeline.signature` that they were counted with.
    kept: Any = None  # An Arrow table of the fields to `keep`, with a row for each document.
    skipped: Sequence[Skip] = ()
    sampled: Ragged | None = None  # Under `sample`: the text that training is to learn from.
    # The positions in `documents` at which text only looks like an added token.
    look_alikes: Sequence[int] = ()

    @property
    def to_learn_from(self) -> tuple[Ragged, bool]:
        """The text to train on, and whether its first document began in an earlier batch."""
        if self.sampled is None:
            return self.documents, self.resumes_at > 0
        return self.sampled, False

    def place(self, document: int) -> str:
        record = f", {self.unit} {self.records[document]}" if self.records else ""
        return self.sources[document] + record


@dataclass(frozen=True)
class ChatBatch(Batch):
    """Records that hold chats. It has no documents, since only a template gives a chat its text."""

    # For each of the `records`, its fields, or else a message that says why it cannot be read.
    chats: Sequence[dict[str, Any] | str] = ()
    is_table: bool = False  # Whether a field is a cell, which may spell a list as text.


def _bytes_to_add(rest: Bytes) -> int:
    """How much to read after text that has no cut yet. It doubles, until it passes the limit."""
    return min(max(BATCH_BYTES, len(rest)), MAX_UNCUT_BYTES + 1 - len(rest))


def cut_up(
    source: str, extend: Callable[[Bytes, int], Bytes], cuts: Cuts, done: int = 0
) -> Iterator[Batch]:
    """Cut one document into batches, from its byte `done` on.

    `extend(rest, n)` returns `rest` with up to n more bytes.
    """
    rest = as_bytes(b"")
    while True:
        wanted = _bytes_to_add(rest)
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


def batches_of(documents: Iterable[tuple[str, bytes]], cuts: Callable[[], Cuts]) -> Iterator[Batch]:
    """Batch in-memory (source, content) pairs. `cuts` is called only for a large document."""
    for group in _grouped(documents):
        sources, contents = zip(*group, strict=True)
        if len(contents[0]) >= BATCH_BYTES:
            yield from cut_up(sources[0], _slicer(as_bytes(contents[0])), cuts())
        else:
            yield Batch(Ragged.of_bytes(contents), sources)


def batches_of_texts(
    texts: Sequence[Any], sizes: Int64s, cuts: Callable[[], Cuts]
) -> Iterator[Callable[[], Batch]]:
    """Batch a user's texts, given their lengths in characters, with no Python step for each.

    Each batch comes as a function that makes it. So the texts become bytes only on the thread that
    encodes them, in memory that is warm.
    """
    edges, start = offsets_of(sizes + _OVERHEAD), 0
    for large in [*np.flatnonzero(sizes >= BATCH_BYTES).tolist(), len(texts)]:
        while start < large:
            stop = min(int(edges.searchsorted(edges[start] + BATCH_BYTES)), large)
            yield partial(_batch_of_texts, texts[start:stop], sizes[start:stop])
            start = stop
        if large < len(texts):
            for batch in cut_up(_A_TEXT, _slicer(as_bytes(utf8(texts[large]))), cuts()):
                yield partial(replace, batch)
        start = large + 1


def _batch_of_texts(texts: Sequence[Any], sizes: Int64s) -> Batch:
    try:
        if all(map(str.isascii, texts)):
            documents = Ragged.of_sizes("".join(texts).encode(), sizes)
        else:
            documents = Ragged.of_bytes(list(map(str.encode, texts)))
    except (TypeError, UnicodeEncodeError):  # Bytes, lone surrogates, or no text at all.
        documents = Ragged.of_bytes(list(map(utf8, texts)))
    return Batch(documents, [_A_TEXT] * len(texts))


def _grouped(documents: Iterable[tuple[Label, bytes]]) -> Iterator[list[tuple[Label, bytes]]]:
    """Group small documents, a batch's worth at a time. A large document is alone."""
    group: list[tuple[Label, bytes]] = []
    size = 0
    for document in documents:
        if group and max(size, len(document[1])) >= BATCH_BYTES:
            yield group
            group, size = [], 0
        group.append(document)
        size += len(document[1]) + _OVERHEAD
    if group:
        yield group


def filled(items: Iterable[tuple[Label, int]]) -> Iterator[list[Label]]:
    """Group (item, size) pairs into lists of items that each just fill a batch."""
    group: list[Label] = []
    total = 0
    for item, size in items:
        group.append(item)
        total += size + _OVERHEAD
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
