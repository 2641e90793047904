"""Runs a pattern through the `regex` package, if it cannot be compiled to our tables."""

from itertools import chain, pairwise

import numpy as np

from bpestage.core.arrays import Int64s, offsets_of
from bpestage.text.splits import Split
from bpestage.text.splitting.pretokens import Pretokens, Workspace


class RegexCutter:
    def __init__(self, split: Split) -> None:
        self._regex = split.compiled()

    def cut(self, pretokens: Pretokens, _: Workspace) -> Pretokens:
        """Cut each pre-token at both ends of every match."""
        added, parts = set(pretokens.added.tolist()), []
        for pretoken, (start, stop) in enumerate(pairwise(pretokens.bounds.tolist())):
            ends = np.array([stop - start])
            if pretoken not in added:
                data = pretokens.text[start:stop].tobytes()
                string = data.decode(errors="surrogateescape")
                spans = chain.from_iterable(match.span() for match in self._regex.finditer(string))
                ends = np.unique(np.fromiter(chain([0, len(string)], spans), np.int64))[1:]
                ends = ends if data.isascii() else _byte_offsets(string)[ends]
            parts.append(start + ends)
        bounds = np.concatenate([[0], *parts]).astype(np.int32)
        return pretokens.refined(bounds, offsets_of(list(map(len, parts))))


def _byte_offsets(string: str) -> Int64s:
    codes = np.frombuffer(string.encode("utf-32-le", "surrogatepass"), np.uint32)
    sizes = 1 + np.searchsorted([0x80, 0x800, 0x10000], codes, "right")
    return offsets_of(np.where((codes >> 11) == 0xD800 >> 11, 1, sizes))
