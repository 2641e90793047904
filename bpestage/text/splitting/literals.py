"""The strings that a layout keeps whole. Each has at least two bytes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import bytes_between
from bpestage.text.splitting.characters import WORD, character, class_table

# With more prefixes, a lookup at each place is quicker than comparing with each prefix.
_FEW_PREFIXES = 16


class Literals(NamedTuple):
    data: Bytes  # Sorted by their first two bytes, and then longest first.
    offsets: Int64s
    guarded: Bytes  # Whether the literal must not be followed by a word character.
    prefixes: Int64s  # The distinct first two bytes.
    groups: Int32s  # For each two-byte prefix, its first literal, counted from 1; 0 for none.


def build_literals(strings: Iterable[str]) -> Literals:
    texts = sorted(set(strings), key=lambda text: (text.encode()[:2], -len(text.encode())))
    rows = Ragged.of_bytes([text.encode() for text in texts])
    guarded = [class_table()[ord(text[-1])] & WORD for text in texts]
    groups = np.zeros(1 << 16, np.int32)
    for number, text in reversed(list(enumerate(texts, 1))):
        groups[int.from_bytes(text.encode()[:2])] = number
    return Literals(
        rows.values, rows.offsets, np.array(guarded, np.uint8), np.flatnonzero(groups), groups
    )


@inline
def longest_at(literals: Literals, classes: Bytes, text: Bytes, at: int, end: int) -> int:
    """The size of the longest literal that matches here, or 0."""
    if at + 1 >= end:
        return 0
    number = literals.groups[(text[at] << 8) | text[at + 1]]
    while 0 < number < len(literals.offsets):
        start = literals.offsets[number - 1]
        size, same = literals.offsets[number] - start, 0
        while same < min(size, end - at) and literals.data[start + same] == text[at + same]:
            same += 1
        if same < 2:  # The next group of literals has begun.
            break
        if same == size:
            following, _ = character(classes, text, at + size, end)
            if not (literals.guarded[number - 1] and following & WORD):
                return size
        number += 1
    return 0


@inline
def possible_starts(literals: Literals, text: Bytes, at: int) -> int:
    """A mask with every place where a literal starts, and maybe more. It reads 65 bytes."""
    if len(literals.prefixes) > _FEW_PREFIXES:
        return -1
    matches = 0
    for i in range(len(literals.prefixes)):
        first, second = literals.prefixes[i] >> 8, literals.prefixes[i] & 255
        matches |= bytes_between(text, at, first, first) & bytes_between(
            text, at + 1, second, second
        )
    return matches
