"""The classes of characters that the splits tell apart."""

from functools import cache

import numpy as np

from bpestage.core.arrays import Bytes
from bpestage.core.jit import inline
from bpestage.core.jit.utf8 import decode
from bpestage.text.unicode.sets import N_CODES, CodeSet, named

# Each class is one bit, so that a set of classes is a mask.
LETTER, NUMBER, BLANK, NEWLINE, UNDERSCORE, MARK = 1, 2, 4, 8, 16, 32
UPPER, LOWER = 64, 128  # Only in `cased_class_table`, and on top of another class.
OTHER, CJK = 16, 64  # Only in `deepseek_class_table`. CJK is on top of another class.
WHITESPACE = BLANK | NEWLINE
PUNCTUATION = UNDERSCORE | MARK
WORD = LETTER | NUMBER | UNDERSCORE

SPACE, LINE_FEED, CARRIAGE_RETURN, APOSTROPHE, COLON, DOT, SLASH = b" \n\r':./"


@cache
def class_table() -> Bytes:
    table = np.full(N_CODES, MARK, np.uint8)
    for name, kind in [("L", LETTER), ("N", NUMBER), ("White_Space", BLANK)]:
        for first, stop in named(name).ranges():
            table[first:stop] = kind
    table[[LINE_FEED, CARRIAGE_RETURN]] = NEWLINE
    table[ord("_")] = UNDERSCORE
    return table


@cache
def cased_class_table() -> Bytes:
    """The class table with o200k's two cases. Caseless letters and combining marks have both."""
    table = class_table().copy()
    for kind, names in [(UPPER, "Lu Lt Lm Lo M"), (LOWER, "Ll Lm Lo M")]:
        for first, stop in (each for name in names.split() for each in named(name).ranges()):
            table[first:stop] |= kind
    return table


@cache
def deepseek_class_table() -> Bytes:
    """DeepSeek's class table.

    Letters include combining marks, and the class MARK holds only punctuation and symbols.
    """
    table = np.where(class_table() & (NUMBER | WHITESPACE), class_table(), OTHER)
    for kind, names in [(LETTER, "LM"), (MARK, "PS")]:
        for first, stop in named(*names).ranges():
            table[first:stop] = kind
    table[0x3040:0x3100] |= CJK
    table[0x4E00:0x9FA6] |= CJK
    return table


def table_of_set(codes: CodeSet) -> Bytes:
    table = np.zeros(N_CODES, np.uint8)
    for first, stop in codes.ranges():
        table[first:stop] = 1
    return table


@inline
def character(classes: Bytes, text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The class of the character at `at`, and where it ends. At the end the class is 0.

    A byte of invalid UTF-8 is a mark of its own.
    """
    if at >= end:
        return 0, at
    code, after = decode(text, at, end)
    return classes[code], after


@inline
def run_end(classes: Bytes, text: Bytes, at: int, end: int, wanted: int) -> int:
    """The end of the run of characters whose class is in the mask `wanted`."""
    while True:
        kind, after = character(classes, text, at, end)
        if not kind & wanted:
            return at
        at = after
