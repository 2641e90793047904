"""A split, ready to run: by its scanner, or through the `regex` package."""

from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from bpestage.arrays import Bytes, Int32s, Int64s, Ragged, Scratch, offsets_of
from bpestage.corpus.batches import Cuts
from bpestage.inputs.pipeline import Pipeline
from bpestage.inputs.splits import REGEX
from bpestage.split import scan
from bpestage.split.characters import class_table
from bpestage.split.cuts import cuts_of_pattern, cuts_outside
from bpestage.split.literals import build_literals


class Pieces(NamedTuple):
    text: Bytes
    bounds: Int32s  # Piece i is text[bounds[i] : bounds[i + 1]].
    firsts: Int64s  # Document d has the pieces from firsts[d] up to firsts[d + 1].

    @classmethod
    def of_rows(cls, rows: Ragged) -> "Pieces":
        """Rows that are pieces already, none of them empty."""
        return cls(rows.values, rows.offsets.astype(np.int32), np.arange(len(rows) + 1))


class Splitter:
    def __init__(self, pipeline: Pipeline) -> None:
        split, separators = pipeline.split, pipeline.specials
        self.split = split
        self._separators = {separator.encode() for separator in separators}
        self._regex = split.compiled() if split.name == REGEX else None
        self.scanner = scan.Scanner(
            scan.KINDS["none" if self._regex else split.name],
            class_table(),
            build_literals(() if self._regex else split.literals, whole_words=True),
            build_literals(separators, whole_words=False),
        )

    def pieces(self, documents: Ragged, scratch: Scratch | None = None) -> Pieces:
        room = len(documents.values) + scan.SPARE_BOUNDS
        bounds = (scratch or Scratch(np.int32)).at_least(room)
        firsts = np.empty(len(documents) + 1, np.int64)
        scan.scan(self.scanner, documents.values, documents.offsets, bounds, firsts)
        bounds = bounds[: firsts[-1] + 1]
        if self._regex:
            bounds = self._refine(documents.values, bounds)
            firsts = np.searchsorted(bounds, documents.offsets)
        return Pieces(documents.values, bounds, firsts)

    def _refine(self, text: Bytes, stretches: Int32s) -> Int32s:
        """Cut each stretch between separators at both ends of every match."""
        assert self._regex
        is_bound = np.zeros(len(text) + 1, bool)
        is_bound[stretches] = True
        for start, stop in pairwise(stretches.tolist()):
            data = text[start:stop].tobytes()
            if data not in self._separators:
                string = data.decode(errors="surrogateescape")
                spans = chain.from_iterable(match.span() for match in self._regex.finditer(string))
                ends = np.fromiter(spans, np.int64)
                is_bound[start + (ends if data.isascii() else _byte_offsets(string)[ends])] = True
        return np.flatnonzero(is_bound).astype(np.int32)

    @cached_property
    def cuts(self) -> Cuts:
        literals = [literal.encode() for literal in self.split.literals]
        return cuts_of_pattern(self.split.name) & cuts_outside([*self._separators, *literals])


def _byte_offsets(string: str) -> Int64s:
    codes = np.frombuffer(string.encode("utf-32-le", "surrogatepass"), np.uint32)
    sizes = 1 + np.searchsorted([0x80, 0x800, 0x10000], codes, "right")
    return offsets_of(np.where((codes >> 11) == 0xD800 >> 11, 1, sizes))
