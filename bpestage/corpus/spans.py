"""Finds one span of a large file, and joins what the file's spans have seen of it."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bpestage.core.arrays import as_bytes
from bpestage.core.errors import InputError
from bpestage.core.memo import stamp_of
from bpestage.corpus import batches
from bpestage.corpus.batches import Cuts
from bpestage.corpus.pieces import Span
from bpestage.corpus.source_digests import BLOCK_BYTES, count_blocks, digest_blocks, joined_digest
from bpestage.corpus.sources import Source
from bpestage.corpus.streams import Stream

LINE_ENDS = np.zeros((256, 256), bool)
LINE_ENDS[ord("\n")] = True


class SeenSpan(NamedTuple):
    """What reading a span has shown of its file."""

    stamp: str  # The file's `stamp_of`.
    blocks: list[bytes]  # The digests of the span's share of the file's blocks.
    n_records: int = 0  # Its lines or rows, with the blank and the skipped ones.
    n_documents: int = 0
    n_skipped: int = 0


class SpanStream(Stream):
    """The bytes from the first cut in a span's blocks to the first cut in the next span's.

    Neighbours find the same cut, so the spans of a file hold each byte once. With no `cuts`, the
    stream is the whole file, for a format that has an index of its own.
    """

    def __init__(self, source: Source, file: BinaryIO, span: Span, cuts: Cuts | None) -> None:
        self._file, self._source = file, source
        self._stamp = self._unchanged_stamp()
        blocks = span.among(count_blocks(source.size))
        self._blocks = digest_blocks(file.fileno(), blocks)
        own = range(source.size)[blocks.start * BLOCK_BYTES : blocks.stop * BLOCK_BYTES]
        self.share_of_size, self.offset, self._stop = len(own), 0, source.size
        if cuts is not None:
            self.offset = self._stop = self._first_cut(own.start, own.stop, cuts)
        if cuts is not None and self.offset < own.stop:
            # Past the limit, the reader refuses the text that has no cut.
            limit = min(own.stop + batches.MAX_UNCUT_BYTES + BLOCK_BYTES, source.size)
            self._stop = self._first_cut(own.stop, limit, cuts)
        file.seek(self.offset)
        super().__init__(source.path, self._read_to_stop)
        if self.offset:
            self.start = b""  # Bytes in mid-file are no signature, and no byte order mark.

    def on_disk(self) -> Any:
        return nullcontext(self._file)

    def seen(self) -> SeenSpan:
        if self._unchanged_stamp() != self._stamp:
            raise _changed(self.name)
        return SeenSpan(self._stamp, self._blocks)

    def _unchanged_stamp(self) -> str:
        if (status := os.fstat(self._file.fileno())).st_size != self._source.size:
            raise _changed(self._source.path)
        return stamp_of(status)

    def _read_to_stop(self, buffer: Any) -> int:
        room = max(self._stop - self._file.tell(), 0)
        return int(self._file.readinto(memoryview(buffer).cast("B")[:room]))  # type: ignore[attr-defined]

    def _first_cut(self, at: int, limit: int, cuts: Cuts) -> int:
        """The first place from `at` on where the file can be cut, or else `limit`."""
        step = 1 << 12
        while 0 < at < limit:
            text = as_bytes(os.pread(self._file.fileno(), step + 1, at - 1))
            if len(found := np.flatnonzero(cuts[text[:-1], text[1:]])):
                return min(at + int(found[0]), limit)
            at, step = at + step, 1 << 16
        return min(at, limit)


def source_of(listed: Source, spans: Sequence[SeenSpan]) -> Source:
    """Describe a file as its spans have read it."""
    if len({span.stamp for span in spans}) > 1:
        raise _changed(listed.path)
    digest = joined_digest([block for span in spans for block in span.blocks])
    return Source(listed.path, listed.size, digest)


def _changed(path: str) -> InputError:
    return InputError(f"{path}: it changed while it was read; run again")
