"""The text and its bounds during splitting, which each step cuts further or rewrites."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, Ragged, Scratch
from bpestage.core.jit import inline
from bpestage.text.normalize.edits import Edits, Found

SPARE_BOUNDS = 16  # Bounds are written eight at a time, so a few land past the last one.

_NONE = np.zeros(0, np.int64)


class Pretokens(NamedTuple):
    text: Bytes
    bounds: Int32s  # Pre-token i is text[bounds[i] : bounds[i + 1]].
    firsts: Int64s  # Document d has the pre-tokens from firsts[d] up to firsts[d + 1].
    added: Int64s = _NONE  # The indices of the added tokens, in order. No step touches them.
    numbers: Int64s = _NONE  # For each of `added`, its index in the pipeline's added tokens.

    @classmethod
    def of_rows(cls, rows: Ragged) -> "Pretokens":
        """Make each row a document that consists of one pre-token."""
        return cls(rows.values, rows.offsets.astype(np.int32), np.arange(len(rows) + 1))

    @classmethod
    def of_text(cls, text: Bytes) -> "Pretokens":
        return cls.of_rows(Ragged.single(text))

    def texts(self) -> tuple[Int32s, Int32s]:
        """The starts and the stops of the pre-tokens that are neither empty nor added tokens."""
        starts, stops = self.bounds[:-1], self.bounds[1:]
        is_text = starts < stops
        is_text[self.added] = False
        return starts[is_text], stops[is_text]

    def rows(self) -> Ragged:
        return Ragged(self.text, self.bounds.astype(np.int64))

    def apart(self) -> "Pretokens":
        """Return a copy in which each pre-token is a document of its own."""
        return self._replace(firsts=np.arange(len(self.bounds)))

    def refined(self, bounds: Int32s, moved: Int64s) -> "Pretokens":
        """Return a copy with finer bounds. The old bound i is the new bound `moved[i]`."""
        kept = bounds[: moved[-1] + 1]
        return Pretokens(self.text, kept, moved[self.firsts], moved[self.added], self.numbers)


@dataclass
class Workspace:
    """One thread's buffers for splitting. The latest result's bounds live in these buffers."""

    resumes: bool = False  # Whether the current batch's first document began in an earlier batch.
    document_starts: Int64s = field(default_factory=lambda: _NONE)  # Before any edit.
    # The current batch's edits, each with the text that they were applied to.
    edits: list[tuple[Bytes, Edits]] = field(default_factory=list)
    # The positions in the current text at which no added token is to be found.
    look_alikes: Int32s = field(default_factory=lambda: np.zeros(0, np.int32))
    _buffers: dict[tuple[int, str], Scratch] = field(default_factory=dict)

    def edit(self, pretokens: Pretokens, edits: Edits) -> Pretokens:
        """Apply edits to the current batch, and remember them."""
        if not len(edits.starts):
            return pretokens
        self.remember(pretokens.text, edits)
        text, bounds = edits.applied_to(pretokens.text), edits.moved(pretokens.bounds)
        return pretokens._replace(text=text, bounds=bounds)

    def remember(self, earlier: Bytes, edits: Edits) -> None:
        self.edits.append((earlier, edits))
        if len(self.look_alikes):  # Each follows its byte, past any space that is put before it.
            self.look_alikes = edits.moved(self.look_alikes + 1) - 1

    def trace_back(self, spans: Array) -> None:
        """Map spans in the current text to the batch's documents, through all edits."""
        for earlier, edits in reversed(self.edits):
            edits.trace_back(spans, earlier)

    def buffer(
        self, owner: object, purpose: str, length: int, dtype: type = np.int32, sparse: bool = False
    ) -> Array:
        """An array of at least this length, which the owner gets again for the next batch.

        `sparse` says that little of it is used, so that a huge page would be cleared for nothing.
        """
        key = id(owner), purpose
        if key not in self._buffers:
            self._buffers[key] = Scratch(dtype, huge_pages=not sparse)
        return self._buffers[key].at_least(length)

    def room_for_edits(self, n_edits: int, n_bytes: int) -> Found:
        """Room for the next edits. The batch's earlier edits stay as they are."""
        shapes = [(n_edits + 1, np.int32)] * 2 + [(n_bytes, np.uint8), (n_edits + 2, np.int64)]
        arrays = (
            self.buffer(self, f"{field} of edit {len(self.edits)}", length, dtype, sparse=True)
            for field, (length, dtype) in zip(Found._fields, shapes, strict=True)
        )
        return Found(*arrays)

    def room_for(self, owner: object, pretokens: Pretokens) -> tuple[Int32s, Int64s]:
        """Return arrays for a step's new bounds, and for the old bounds' indices among them."""
        bounds = self.buffer(
            owner, "bounds", len(pretokens.text) + len(pretokens.bounds) + SPARE_BOUNDS
        )
        return bounds, np.empty(len(pretokens.bounds), np.int64)


@inline
def is_added(pretokens: Pretokens, passed: int, pretoken: int) -> bool:
    """Whether this pre-token is an added token. `passed` counts the added tokens before it."""
    return passed < len(pretokens.added) and pretokens.added[passed] == pretoken
