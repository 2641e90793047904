"""The sets of characters, and the lower case, that the tokenizers library's components go by."""

from functools import cache
from pathlib import Path

from bpestage.text.unicode.sets import CodeSet


def characters_of(name: str) -> CodeSet:
    """One of the sets that scripts/make_normalizer_table.py names, such as `punctuation`."""
    return CodeSet(next(codes for kind, codes in _rows() if kind == name))


def lower_cases() -> dict[int, str]:
    return {codes[0]: "".join(map(chr, codes[1:])) for kind, codes in _rows() if kind == "lower"}


@cache
def _rows() -> list[tuple[str, tuple[int, ...]]]:
    lines = Path(__file__).with_name("normalizers.txt").read_text().splitlines()
    return [(kind, tuple(int(w, 16) for w in words)) for kind, *words in map(str.split, lines)]
