"""Edits to a text, kept apart from it so that offsets can be traced through them."""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged, offsets_of
from bpestage.core.errors import InputError
from bpestage.core.jit import kernel
from bpestage.core.jit.intrinsics import copy_bytes


class Edits(NamedTuple):
    """Replacements in text order: edit i turns text[starts[i] : stops[i]] into texts[i]."""

    starts: Int32s
    stops: Int32s
    texts: Ragged

    @property
    def shifts(self) -> Int64s:
        """How far the text has moved before each edit, and after the last."""
        return offsets_of(self.texts.lengths - (self.stops - self.starts))

    def applied_to(self, text: Bytes) -> Bytes:
        size = len(text) + int(self.shifts[-1])
        if size >= 1 << 31:
            raise InputError("a document's normal form passes the limit of 2 GiB with no cut")
        out = np.empty(size, np.uint8)
        _splice(text, self.starts, self.stops, self.texts.values, self.texts.offsets, out)
        return out

    def moved(self, bounds: Int32s) -> Int32s:
        """Map bounds in the original text to the edited text.

        No edit may cross a bound. Text that is inserted at a bound comes after it.
        """
        return (bounds + self.shifts[np.searchsorted(self.starts, bounds)]).astype(np.int32)


@kernel
def _splice(
    text: Bytes, starts: Int32s, stops: Int32s, new: Bytes, offsets: Int64s, out: Bytes
) -> None:
    read = written = 0
    for i in range(len(starts)):
        kept, size = starts[i] - read, offsets[i + 1] - offsets[i]
        copy_bytes(out, written, text, read, kept)
        copy_bytes(out, written + kept, new, offsets[i], size)
        read, written = stops[i], written + kept + size
    copy_bytes(out, written, text, read, len(text) - read)
