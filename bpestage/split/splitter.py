"""A split, ready to run: by its scanner, or through the `regex` package."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from bpestage.arrays import Array, Bytes, Int32s, Int64s, Ragged, offsets_of, reserve
from bpestage.inputs.splits import REGEX, Split
from bpestage.split import scan
from bpestage.split.batches import Cuts, cuts_outside
from bpestage.split.characters import LETTER, LINE_FEED, MARK, NUMBER, WHITESPACE, class_table
from bpestage.split.literals import build_literals


class Pieces(NamedTuple):
    text: Bytes
    bounds: Int32s  # Piece i is text[bounds[i] : bounds[i + 1]].
    firsts: Int64s  # Document d has the pieces from firsts[d] up to firsts[d + 1].

    @classmethod
    def of_rows(cls, rows: Ragged) -> "Pieces":
        """Rows that are pieces already, none of them empty."""
        return cls(rows.values, rows.offsets.astype(np.int32), np.arange(len(rows) + 1))


class Scratch:
    """An array that one thread uses again and again, since fresh memory is slow to fill."""

    def __init__(self, dtype: object) -> None:
        self._array: Array = np.empty(0, dtype)  # type: ignore[call-overload]

    def at_least(self, length: int) -> Array:
        if len(self._array) < length:
            self._array = reserve(length + length // 4, self._array.dtype)
        return self._array


class Splitter:
    def __init__(self, split: Split, separators: Sequence[str] = ()) -> None:
        self.split = split
        self._separators = {separator.encode() for separator in separators}
        self._regex = split.compiled() if split.name == REGEX else None
        self.rules = scan.Rules(
            scan.KINDS["none" if self._regex else split.name],
            class_table(),
            build_literals(() if self._regex else split.literals, whole_words=True),
            build_literals(separators, whole_words=False),
        )

    def pieces(self, documents: Ragged, scratch: Scratch | None = None) -> Pieces:
        room = len(documents.values) + scan.SPARE_BOUNDS
        bounds = (scratch or Scratch(np.int32)).at_least(room)
        firsts = np.empty(len(documents) + 1, np.int64)
        scan.scan(self.rules, documents.values, documents.offsets, bounds, firsts)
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
        """Between which two bytes a document can be cut without changing its pieces."""
        cuts = np.zeros((256, 256), bool)
        if self.split.name == "lines":
            cuts[LINE_FEED] = True
        elif self.split.name not in ("none", REGEX):
            kinds = np.append(class_table()[:128], np.zeros(128, np.uint8))
            may_end_whitespace = kinds & WHITESPACE > 0
            for code in np.flatnonzero(class_table() & WHITESPACE):
                may_end_whitespace[chr(code).encode()[-1]] = True
            cuts[~may_end_whitespace, ord(" ")] = True
            ends_word = kinds & (WHITESPACE | MARK) > 0
            ends_word[list(b":.")] = False  # As in `std::` and `3.14`.
            cuts[np.ix_(kinds & (LETTER | NUMBER) > 0, ends_word)] = True
            if self.split.name == "gpt2":
                cuts[~may_end_whitespace, LINE_FEED] = True
            else:  # A lead byte of Chinese, Japanese or Korean that no whitespace shares.
                cuts[LINE_FEED, 0xE4:0xEE] = self.split.name == "cl100k"
        return cuts & cuts_outside([*self._separators, *(s.encode() for s in self.split.literals)])


def _byte_offsets(string: str) -> Int64s:
    codes = np.frombuffer(string.encode("utf-32-le", "surrogatepass"), np.uint32)
    sizes = 1 + np.searchsorted([0x80, 0x800, 0x10000], codes, "right")
    return offsets_of(np.where(codes >> 11 == 0xD800 >> 11, 1, sizes))
