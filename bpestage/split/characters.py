"""The classes of characters that the splits tell apart, from one pinned Unicode table."""

from functools import cache
from pathlib import Path

import numpy as np

from bpestage.arrays import Bytes
from bpestage.jit import inline

# Each class is one bit, so that a set of classes is a mask.
LETTER, NUMBER, BLANK, NEWLINE, UNDERSCORE, MARK = 1, 2, 4, 8, 16, 32
WHITESPACE = BLANK | NEWLINE
PUNCTUATION = UNDERSCORE | MARK
WORD = LETTER | NUMBER | UNDERSCORE

SPACE, LINE_FEED, CARRIAGE_RETURN, APOSTROPHE, COLON, DOT = b" \n\r':."


@cache
def class_table() -> Bytes:
    table = np.full(0x110000, MARK, np.uint8)
    classes = {"L": LETTER, "N": NUMBER, "S": BLANK}
    for line in Path(__file__).with_name("unicode_classes.txt").read_text().splitlines()[1:]:
        name, first, last = line.split()
        table[int(first, 16) : int(last, 16) + 1] = classes[name]
    table[[LINE_FEED, CARRIAGE_RETURN]] = NEWLINE
    table[ord("_")] = UNDERSCORE
    return table


@inline
def character(classes: Bytes, text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The class of the character at `at`, and where it ends. At the end the class is 0.

    A byte of invalid UTF-8 is a mark of its own.
    """
    if at >= end:
        return 0, at
    lead = text[at]
    if lead < 0x80:
        return classes[lead], at + 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or at + size > end:
        return MARK, at + 1
    code, tails = ((lead & (0x7F >> size)) << 6) | (text[at + 1] & 0x3F), text[at + 1] ^ 0x80
    if size > 2:
        code, tails = (code << 6) | (text[at + 2] & 0x3F), tails | (text[at + 2] ^ 0x80)
        if size > 3:
            code, tails = (code << 6) | (text[at + 3] & 0x3F), tails | (text[at + 3] ^ 0x80)
        is_overlong = code < 1 << (5 * size - 4)
        if is_overlong or code > 0x10FFFF or (code >> 11) == 0xD800 >> 11:
            return MARK, at + 1
    if tails > 0x3F:
        return MARK, at + 1
    return classes[code], at + size


@inline
def run_end(classes: Bytes, text: Bytes, at: int, end: int, wanted: int) -> int:
    """The end of the run of characters whose class is in the mask `wanted`."""
    while True:
        kind, after = character(classes, text, at, end)
        if not kind & wanted:
            return at
        at = after
