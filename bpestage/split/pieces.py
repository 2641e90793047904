"""Text on its way to pieces. Each step of a splitter cuts it further, or rewrites it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bpestage.arrays import Bytes, Int32s, Int64s, Ragged, Scratch
from bpestage.jit import inline
from bpestage.normalize.edits import Edits

SPARE_BOUNDS = 16  # Bounds are written eight at a time, so a few land past the last one.

_NONE = np.zeros(0, np.int64)


class Pieces(NamedTuple):
    text: Bytes
    bounds: Int32s  # Piece i is text[bounds[i] : bounds[i + 1]].
    firsts: Int64s  # Document d has the pieces from firsts[d] up to firsts[d + 1].
    added: Int64s = _NONE  # In order, the pieces that are added tokens. No step touches them.
    numbers: Int64s = _NONE  # Which of the pipeline's added tokens each of those is.

    @classmethod
    def of_rows(cls, rows: Ragged) -> "Pieces":
        """Each row is one piece of a document of its own."""
        return cls(rows.values, rows.offsets.astype(np.int32), np.arange(len(rows) + 1))

    def rows(self) -> Ragged:
        return Ragged(self.text, self.bounds.astype(np.int64))

    def apart(self) -> "Pieces":
        """With each piece as a document of its own."""
        return self._replace(firsts=np.arange(len(self.bounds)))

    def refined(self, bounds: Int32s, moved: Int64s) -> "Pieces":
        """With new bounds, among which the old bound i is number `moved[i]`."""
        kept = bounds[: moved[-1] + 1]
        return Pieces(self.text, kept, moved[self.firsts], moved[self.added], self.numbers)


@dataclass
class Workspace:
    """One thread's buffers, by the step that uses each. The last pieces live in them."""

    resumes: bool = False  # Of the batch at hand, as is the next.
    edits: list[tuple[Bytes, Edits]] = field(default_factory=list)  # Each with the text before it.
    _buffers: dict[tuple[int, str], Scratch] = field(default_factory=dict)

    def int32s(self, owner: object, purpose: str, length: int) -> Int32s:
        key = id(owner), purpose
        if key not in self._buffers:
            self._buffers[key] = Scratch(np.int32)
        return self._buffers[key].at_least(length)

    def room_for(self, owner: object, pieces: Pieces) -> tuple[Int32s, Int64s]:
        """For the new bounds, and for where the old ones are among them."""
        bounds = self.int32s(owner, "bounds", len(pieces.text) + len(pieces.bounds) + SPARE_BOUNDS)
        return bounds, np.empty(len(pieces.bounds), np.int64)


@inline
def is_added(pieces: Pieces, passed: int, piece: int) -> bool:
    """`passed` counts the added tokens before this piece."""
    return passed < len(pieces.added) and pieces.added[passed] == piece
