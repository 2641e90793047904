"""Edits to a text, kept apart from it so that offsets can be traced through them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, Ragged, as_bytes, offsets_of
from bpestage.core.errors import InputError
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.bits import copy_short
from bpestage.core.jit.intrinsics import copy_bytes
from bpestage.core.jit.utf8 import is_continuation
from bpestage.corpus.batches import Cuts


class Edits(NamedTuple):
    """Replacements in text order: edit i turns text[starts[i] : stops[i]] into texts[i]."""

    starts: Int32s
    stops: Int32s
    texts: Ragged
    # At each new character's first byte: how many old characters it stands for. Empty for one each.
    takes: Bytes = as_bytes(b"")

    @classmethod
    def alike(cls, starts: Int32s, stops: Int32s, text: bytes) -> "Edits":
        """Edits that all write the same text."""
        offsets = np.arange(len(starts) + 1) * len(text)
        return cls(starts, stops, Ragged(np.tile(as_bytes(text), len(starts)), offsets))

    @property
    def shifts(self) -> Int64s:
        """How far the text has moved before each edit, and after the last."""
        return offsets_of(self.texts.lengths - (self.stops - self.starts))

    def applied_to(self, text: Bytes) -> Bytes:
        size = len(text) + len(self.texts.values) - int((self.stops - self.starts).sum())
        if size >= 1 << 31:
            raise InputError("a document's normal form passes the limit of 2 GiB with no cut")
        out = np.empty(size, np.uint8)
        _splice(text, self.starts, self.stops, self.texts.values, self.texts.offsets, out)
        return out

    def moved(self, bounds: Int32s) -> Int32s:
        """Map ascending bounds in the original text to the edited text.

        No edit may cross a bound. Text that is inserted at a bound comes after it.
        """
        moved = bounds.copy()
        _move(moved, self.starts, self.stops, self.texts.offsets)
        return moved

    def trace_back(self, spans: Array, earlier: Bytes) -> None:
        """Map spans, which are rows of start and end, from the edited text to the `earlier` one."""
        new = self.texts
        origins = np.empty(2 * len(new.values), np.int64)
        _find_origins(
            earlier, self.starts, self.stops, new.values, new.offsets, self.takes, origins
        )
        _undo(spans.ravel(), self.starts, self.shifts, new.offsets, origins)


class Found(NamedTuple):
    """Room in which a kernel lists its edits. `offsets[0]` is 0, and is never written."""

    starts: Int32s
    stops: Int32s
    new: Bytes
    offsets: Int64s

    def edits(self, n: int) -> Edits:
        texts = Ragged(self.new[: self.offsets[n]], self.offsets[: n + 1])
        return Edits(self.starts[:n], self.stops[:n], texts)


@inline
def add_edit(found: Found, n: int, start: int, stop: int, source: Bytes, at: int, size: int) -> int:
    """List an edit that writes `size` bytes of `source`. Returns the new number of edits."""
    for i in range(size):
        found.new[found.offsets[n] + i] = source[at + i]
    found.starts[n], found.stops[n], found.offsets[n + 1] = start, stop, found.offsets[n] + size
    return n + 1


def cuts_through(cuts: Cuts, before: Mapping[int, bytes], after: Mapping[int, bytes]) -> Cuts:
    """The cuts before a normalizer that turns the bytes at a cut into these texts.

    There is no cut beside a byte that is not listed, or whose text is empty.
    """
    lasts, firsts = ({b: text for b, text in each.items() if text} for each in (before, after))
    through = np.zeros_like(cuts)
    through[np.ix_(list(lasts), list(firsts))] = cuts[
        np.ix_([text[-1] for text in lasts.values()], [text[0] for text in firsts.values()])
    ]
    return through


@kernel
def _move(bounds: Int32s, starts: Int32s, stops: Int32s, offsets: Int64s) -> None:
    passed = dropped = 0
    for i in range(len(bounds)):
        while passed < len(starts) and starts[passed] < bounds[i]:
            dropped += stops[passed] - starts[passed]
            passed += 1
        bounds[i] += offsets[passed] - dropped


@kernel
def _splice(
    text: Bytes, starts: Int32s, stops: Int32s, new: Bytes, offsets: Int64s, out: Bytes
) -> None:
    read = written = 0
    for i in range(len(starts)):
        kept, size = starts[i] - read, offsets[i + 1] - offsets[i]
        copy_short(out, written, text, read, kept)
        copy_short(out, written + kept, new, offsets[i], size)
        read, written = stops[i], written + kept + size
    copy_bytes(out, written, text, read, len(text) - read)


@kernel
def _find_origins(
    earlier: Bytes,
    starts: Int32s,
    stops: Int32s,
    new: Bytes,
    offsets: Int64s,
    takes: Bytes,
    origins: Int64s,
) -> None:
    """Give each byte that an edit wrote the span of the character that it came from.

    Within an edit, a new character comes from the first old one that it takes. If it takes none, or
    none is left, it comes from the last that was taken.
    """
    for edit in range(len(starts)):
        last = taken = start = end = starts[edit]
        for i in range(offsets[edit], offsets[edit + 1]):
            if i == offsets[edit] or not is_continuation(new[i]):
                start, end = last, taken
                for n in range(takes[i] if len(takes) else 1):
                    if taken < stops[edit]:
                        last, taken = taken, _character_end(earlier, taken)
                    if n == 0:
                        start, end = last, taken
                if start == end:
                    end = _character_end(earlier, start)
            origins[2 * i], origins[2 * i + 1] = start, end


@inline
def _character_end(text: Bytes, at: int) -> int:
    at = min(at + 1, len(text))
    while at < len(text) and is_continuation(text[at]):
        at += 1
    return at


@kernel
def _undo(spans: Int64s, starts: Int32s, shifts: Int64s, offsets: Int64s, origins: Int64s) -> None:
    passed = 0  # The number of edits whose new text begins at or before the byte at hand.
    for i in range(len(spans)):
        is_end = i & 1
        at = spans[i] - is_end
        while passed < len(starts) and starts[passed] + shifts[passed] <= at:
            passed += 1
        while passed > 0 and starts[passed - 1] + shifts[passed - 1] > at:
            passed -= 1
        spans[i] = at - shifts[passed] + is_end
        if passed > 0:
            written = offsets[passed - 1] + at - starts[passed - 1] - shifts[passed - 1]
            if written < offsets[passed]:
                spans[i] = origins[2 * written + is_end]
