"""Text on its way to pre-tokens. Each step of a splitter cuts it further, or rewrites it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged, Scratch
from bpestage.core.jit import inline
from bpestage.text.normalize.edits import Edits

SPARE_BOUNDS = 16  # Bounds are written eight at a time, so a few land past the last one.

_NONE = np.zeros(0, np.int64)


class Pretokens(NamedTuple):
    text: Bytes
    bounds: Int32s  # Pre-token i is text[bounds[i] : bounds[i + 1]].
    firsts: Int64s  # Document d has the pre-tokens from firsts[d] up to firsts[d + 1].
    added: Int64s = _NONE  # In order, the pre-tokens that are added tokens. No step touches them.
    numbers: Int64s = _NONE  # Which of the pipeline's added tokens each of those is.

    @classmethod
    def of_rows(cls, rows: Ragged) -> "Pretokens":
        """Each row is one pre-token of a document of its own."""
        return cls(rows.values, rows.offsets.astype(np.int32), np.arange(len(rows) + 1))

    def rows(self) -> Ragged:
        return Ragged(self.text, self.bounds.astype(np.int64))

    def apart(self) -> "Pretokens":
        """With each pre-token as a document of its own."""
        return self._replace(firsts=np.arange(len(self.bounds)))

    def refined(self, bounds: Int32s, moved: Int64s) -> "Pretokens":
        """With new bounds, among which the old bound i is number `moved[i]`."""
        kept = bounds[: moved[-1] + 1]
        return Pretokens(self.text, kept, moved[self.firsts], moved[self.added], self.numbers)


@dataclass
class Workspace:
    """One thread's buffers, by the step that uses each. The last pre-tokens live in them."""

    resumes: bool = False  # Of the batch at hand, as is the next.
    edits: list[tuple[Bytes, Edits]] = field(default_factory=list)  # Each with the text before it.
    _buffers: dict[tuple[int, str], Scratch] = field(default_factory=dict)

    def int32s(self, owner: object, purpose: str, length: int) -> Int32s:
        key = id(owner), purpose
        if key not in self._buffers:
            self._buffers[key] = Scratch(np.int32)
        return self._buffers[key].at_least(length)

    def room_for(self, owner: object, pretokens: Pretokens) -> tuple[Int32s, Int64s]:
        """For the new bounds, and for where the old ones are among them."""
        bounds = self.int32s(
            owner, "bounds", len(pretokens.text) + len(pretokens.bounds) + SPARE_BOUNDS
        )
        return bounds, np.empty(len(pretokens.bounds), np.int64)


@inline
def is_added(pretokens: Pretokens, passed: int, pretoken: int) -> bool:
    """`passed` counts the added tokens before this pre-token."""
    return passed < len(pretokens.added) and pretokens.added[passed] == pretoken
