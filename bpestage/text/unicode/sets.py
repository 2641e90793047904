"""Sets of code points, and the ones that Unicode names."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

N_CODES = 0x110000


@dataclass(frozen=True)
class CodeSet:
    edges: tuple[int, ...] = ()  # The start and the stop of each range, in order.

    @classmethod
    def of(cls, characters: Iterable[str]) -> "CodeSet":
        edges: set[int] = set()
        for code in set(map(ord, characters)):
            edges ^= {code, code + 1}
        return cls(tuple(sorted(edges)))

    @classmethod
    def union(cls, parts: Iterable["CodeSet"]) -> "CodeSet":
        edges: list[int] = []
        for first, stop in sorted(each for part in parts for each in part.ranges()):
            if edges and first <= edges[-1]:
                edges[-1] = max(edges[-1], stop)
            else:
                edges += first, stop
        return cls(tuple(edges))

    def ranges(self) -> Iterator[tuple[int, int]]:
        return zip(self.edges[::2], self.edges[1::2], strict=True)

    def __contains__(self, code: int) -> bool:
        return bisect_right(self.edges, code) % 2 == 1

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __invert__(self) -> "CodeSet":
        return CodeSet(tuple(sorted(set(self.edges) ^ {0, N_CODES})))

    def __or__(self, other: "CodeSet") -> "CodeSet":
        return CodeSet.union([self, other])

    def __and__(self, other: "CodeSet") -> "CodeSet":
        return ~(~self | ~other)


EVERYTHING = ~CodeSet()


def lookup(name: str, kinds: Iterable[str] = ("category", "script", "binary")) -> CodeSet | None:
    """Find a Unicode property's set by any of its names, in any letter case. None if unknown."""
    row = next(filter(None, (_index().get((kind, _loose(name))) for kind in kinds)), None)
    return CodeSet(tuple(int(edge, 16) for edge in row.split())) if row else None


@cache
def named(*names: str) -> CodeSet:
    """The union of properties that are known to exist."""
    union = CodeSet()
    for name in names:
        found = lookup(name)
        assert found, name
        union = union | found if union else found
    return union


def scripts() -> list[CodeSet]:
    """The characters of each script."""
    rows = dict.fromkeys(row for (kind, _), row in _index().items() if kind == "script")
    return [CodeSet(tuple(int(edge, 16) for edge in row.split())) for row in rows]


def word_characters() -> CodeSet:
    return named("Alphabetic", "M", "Nd", "Pc", "Join_Control")


def in_any_case(codes: CodeSet) -> CodeSet:
    cased = _cased()
    spans = (
        cased[bisect_right(cased, (first,)) : bisect_right(cased, (stop,))]
        for first, stop in codes.ranges()
    )
    return codes | CodeSet.of("".join(group for span in spans for _, group in span))


@cache
def _cased() -> list[tuple[int, str]]:
    """Each character that has other cases, as its code point and all of its case forms."""
    return sorted((ord(each), group) for group in _rows("case") for each in group)


def folding_into_several() -> CodeSet:
    """The characters that case-fold to several, such as the sharp s, which may match `ss`."""
    return CodeSet.of(_rows("folds")[0])


@cache
def _lines() -> list[str]:
    return Path(__file__).with_name("properties.txt").read_text().splitlines()


@cache
def _index() -> dict[tuple[str, str], str]:
    rows = (line.split(" ", 2) for line in _lines() if not line.startswith(("case ", "folds ")))
    return {(kind, _loose(name)): edges for kind, names, edges in rows for name in names.split(",")}


@cache
def _rows(kind: str) -> list[str]:
    rows = (line.split()[1:] for line in _lines() if line.startswith(kind + " "))
    return ["".join(chr(int(code, 16)) for code in row) for row in rows]


def _loose(name: str) -> str:
    return re.sub("[ _-]", "", name).lower()
