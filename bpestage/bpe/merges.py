"""The merge table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bpestage.core.arrays import Array, Int32s, Int64s

N_BYTES = 256


@dataclass(frozen=True, eq=False)
class Merges:
    """Row r is the merge of rank r: `left` and `right` become `token`."""

    left: Int32s
    right: Int32s
    token: Int32s
    count: Int64s  # The pair's count when it was learned; 0 where that is not known.

    @classmethod
    def of_columns(cls, left: Array, right: Array, token: Array, count: Array) -> "Merges":
        return cls(left.astype("i4"), right.astype("i4"), token.astype("i4"), count.astype("i8"))

    @classmethod
    def of_rows(cls, rows: list[tuple[int, int, int, int]]) -> "Merges":
        return cls.of_columns(*np.array(rows, np.int64).reshape(-1, 4).T)

    @classmethod
    def joined(cls, parts: Iterable["Merges"]) -> "Merges":
        columns = [(m.left, m.right, m.token, m.count) for m in (cls.of_rows([]), *parts)]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def rows(self) -> list[tuple[int, int, int, int]]:
        columns = self.left, self.right, self.token, self.count
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def ranks(self) -> dict[tuple[int, int], tuple[int, int]]:
        """Map each pair to its lowest rank and the token that it becomes."""
        rows = reversed(list(enumerate(self.rows())))
        return {(left, right): (rank, token) for rank, (left, right, token, _) in rows}

    def first(self, n: int) -> "Merges":
        return self.ranked(slice(n))

    def ranked(self, ranks: slice) -> "Merges":
        return Merges(self.left[ranks], self.right[ranks], self.token[ranks], self.count[ranks])

    def __len__(self) -> int:
        return len(self.token)

    def is_sequential(self, alphabet: int = N_BYTES) -> bool:
        """Whether merge r makes ID `alphabet + r` out of lower IDs, as the engine's merges do."""
        operands = np.stack([self.left, self.right])
        in_order = np.array_equal(self.token, np.arange(len(self)) + alphabet)
        return in_order and bool(np.all((operands >= 0) & (operands < self.token)))


def merge_steps(
    tokens: list[int], ranks: Mapping[tuple[int, int], tuple[int, int]]
) -> tuple[list[int], list[int]]:
    """Merge a short pre-token in plain Python. Returns the ranks as applied, and the final IDs."""
    steps, tokens = [], list(tokens)
    while found := [(ranks[pair], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks]:
        (rank, token), at = min(found)
        tokens[at : at + 2] = [token]
        steps.append(rank)
    return steps, tokens
