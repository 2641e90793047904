"""The built-in split patterns as bit operations on a window of 64 bytes.

Bit i of a mask stands for byte i of the window, and a window begins where a pre-token does. Each
`*_starts` function returns two masks: the pre-token starts, and the bytes that it cannot judge,
such as those outside ASCII. A start is certain if it lies two or more bytes before the first
unjudged byte. `by_character` takes over from there.
"""

from bpestage.core.arrays import Bytes
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import bytes_between, reverse_bits, shift_right, wrapping_add
from bpestage.text.splitting.characters import (
    APOSTROPHE,
    CARRIAGE_RETURN,
    COLON,
    DOT,
    LINE_FEED,
    SLASH,
    SPACE,
)

_UPPER_A, _UPPER_Z, _LOWER_A, _LOWER_Z, _ZERO, _NINE, _TAB, _UNDERSCORE = b"AZaz09\t_"
_FIRST_VISIBLE, _LAST_VISIBLE = b"!~"
_LAST_BIT = -1 << 63

# The text, the window's start, and a mask of the bytes that belong to the stretch being split. The
# others count as outside ASCII.
Window = tuple[Bytes, int, int]


@inline
def gpt2_starts(window: Window, lone_digits: bool) -> tuple[int, int]:
    letters, digits, whitespace, spaces, not_ascii = _classify(window)
    marks = ~(letters | digits | whitespace)
    runs = _firsts(letters) | _firsts(digits) | _firsts(marks)
    lone = digits if lone_digits else 0
    last_spaces = _lasts(whitespace) & ~shift_right(lone, 1)
    starts = (runs & ~(spaces << 1)) | _firsts(whitespace) | last_spaces | lone
    return starts, not_ascii | (_equal(window, APOSTROPHE) & starts)


@inline
def cl100k_starts(
    window: Window, max_digits: int, is_o200k: bool, is_deepseek: bool
) -> tuple[int, int]:
    letters, digits, whitespace, spaces, not_ascii = _classify(window)
    marks, newlines = ~(letters | digits | whitespace), _newlines(window)
    blanks = whitespace & ~newlines
    mark_starts = _firsts(marks) & ~(spaces << 1)
    starts = mark_starts | (_firsts(letters) & ~((mark_starts | blanks) << 1))

    # Each group of digits starts where the one before is full.
    after_full = digits & (digits << 1) & (digits << min(max_digits, 2)) & (digits << max_digits)
    groups = digits if max_digits == 1 else _firsts(digits)
    while groups & ~starts:
        starts |= groups
        groups = (groups << max_digits) & after_full

    tails = _onwards(marks << 1, newlines)  # Marks take the line breaks after them.
    starts |= _firsts(whitespace & ~tails)
    last_blanks = blanks & _lasts(whitespace) & ~shift_right(not_ascii, 1)
    starts |= _backwards(last_blanks, blanks) & (newlines << 1)
    if is_deepseek:
        controls = marks & ~_within(window, _FIRST_VISIBLE, _LAST_VISIBLE)
        return starts | (last_blanks & ~shift_right(digits, 1)), controls
    starts |= last_blanks
    apostrophes = _equal(window, APOSTROPHE)
    if not is_o200k:
        return starts, not_ascii | (apostrophes & starts)
    upper = _within(window, _UPPER_A, _UPPER_Z)
    suffixes = (apostrophes & (letters << 1)) | (_equal(window, SLASH) & (tails << 1))
    return starts | (upper & ((letters & ~upper) << 1)), not_ascii | suffixes


@inline
def code_starts(window: Window) -> tuple[int, int]:
    letters, digits, whitespace, spaces, not_ascii = _classify(window)
    words, colons = letters | digits | _equal(window, _UNDERSCORE), _equal(window, COLON)
    numbers = _onwards(_firsts(words) & digits, words)
    # The first colon of a `::` that follows an identifier.
    qualifiers = ((words & ~numbers) << 1) & colons & shift_right(colons, 1)
    marks = ~(words | whitespace | qualifiers | (qualifiers << 1))
    # Marks that begin a line and have whitespace after them belong to the pre-token before.
    line_breaks = _firsts(whitespace) & _newlines(window)
    line_marks = marks & (_onwards(line_breaks, whitespace) << 1)
    lone_marks = line_marks & _backwards(marks & shift_right(whitespace, 1), marks)

    leading_spaces = spaces & _lasts(whitespace) & ~shift_right(lone_marks, 1)
    unspaced = (_firsts(words) | (_firsts(marks) & ~lone_marks)) & ~(spaces << 1)
    indents = _firsts(whitespace) & ~((marks << 1) & line_breaks)  # Marks take their line break.

    unfinished = line_marks & _backwards(marks & (not_ascii | _LAST_BIT), marks)
    fractions = (numbers << 1) & _equal(window, DOT)
    return unspaced | leading_spaces | indents, not_ascii | unfinished | fractions


@inline
def between(text: Bytes, at: int, end: int, low: int, high: int) -> int:
    """`bytes_between` for a window that may reach past `end`."""
    if at + 64 <= end:
        return bytes_between(text, at, low, high)
    mask = 0
    for i in range(end - at):
        mask |= (low <= text[at + i] <= high) << i
    return mask


@inline
def _classify(window: Window) -> tuple[int, int, int, int, int]:
    upper = _within(window, _UPPER_A, _UPPER_Z)
    letters = upper | _within(window, _LOWER_A, _LOWER_Z)
    spaces = _equal(window, SPACE)
    whitespace = spaces | _within(window, _TAB, CARRIAGE_RETURN)
    digits, not_ascii = _within(window, _ZERO, _NINE), ~_within(window, 0, 0x7F)
    return letters, digits, whitespace, spaces, not_ascii


@inline
def _within(window: Window, low: int, high: int) -> int:
    text, at, own = window
    return bytes_between(text, at, low, high) & own


@inline
def _equal(window: Window, byte: int) -> int:
    return _within(window, byte, byte)


@inline
def _newlines(window: Window) -> int:
    return _equal(window, LINE_FEED) | _equal(window, CARRIAGE_RETURN)


@inline
def _firsts(runs: int) -> int:
    return runs & ~(runs << 1)


@inline
def _lasts(runs: int) -> int:
    """The last byte of each run that ends inside the window."""
    return runs & shift_right(~runs, 1)


@inline
def _onwards(seeds: int, runs: int) -> int:
    """Extend each seed bit to the end of its run, using the carry of an addition."""
    return ((wrapping_add(runs, seeds & runs) ^ runs) | seeds) & runs


@inline
def _backwards(seeds: int, runs: int) -> int:
    return reverse_bits(_onwards(reverse_bits(seeds), reverse_bits(runs)))
