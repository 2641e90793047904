"""The built-in split patterns as code that reads one character at a time.

Each scanner returns the end of the pre-token that starts at `at`. Unlike those of `by_mask`, these
scanners handle any text.
"""

from bpestage.core.arrays import Bytes
from bpestage.core.jit import inline
from bpestage.core.jit.intrinsics import bytes_between, select, trailing_zeros
from bpestage.text.splitting.characters import (
    APOSTROPHE,
    BLANK,
    CARRIAGE_RETURN,
    CJK,
    COLON,
    DOT,
    LETTER,
    LINE_FEED,
    LOWER,
    MARK,
    NEWLINE,
    NUMBER,
    OTHER,
    PUNCTUATION,
    SLASH,
    SPACE,
    UPPER,
    WHITESPACE,
    WORD,
    character,
    run_end,
)

_S, _T, _M, _D = b"stmd"
_RE, _VE, _LL = (int.from_bytes(pair) for pair in (b"re", b"ve", b"ll"))
_LONG_S = int.from_bytes("\u017f".encode())  # Equals s where case is ignored.
_LOWER_CASE = 0x20


@inline
def gpt2_end(classes: Bytes, text: Bytes, at: int, end: int, lone_digits: bool) -> int:
    """Scan gpt2's pattern. `lone_digits` imitates a chain that first cuts around each digit."""
    size = _contraction(text, at, end, 0)
    if size:
        return at + size
    kind, after = character(classes, text, at + (text[at] == SPACE), end)
    if lone_digits and kind == NUMBER:
        return at + 1 if text[at] == SPACE else after
    if kind & (LETTER | NUMBER | PUNCTUATION):
        return run_end(classes, text, after, end, PUNCTUATION if kind & PUNCTUATION else kind)
    return _whitespace_end(classes, text, at, end, False, NUMBER if lone_digits else 0)


@inline
def cl100k_end(classes: Bytes, text: Bytes, at: int, end: int, digits: int) -> int:
    size = _contraction(text, at, end, _LOWER_CASE)
    if size:
        return at + size
    kind, second = character(classes, text, at, end)
    next_kind, _ = character(classes, text, second, end)
    if kind == LETTER or (kind & (BLANK | PUNCTUATION) and next_kind == LETTER):
        return run_end(classes, text, second, end, LETTER)
    if kind == NUMBER:
        return _number_end(classes, text, second, end, digits)
    if kind & PUNCTUATION or (text[at] == SPACE and next_kind & PUNCTUATION):
        return run_end(
            classes, text, run_end(classes, text, second, end, PUNCTUATION), end, NEWLINE
        )
    return _whitespace_end(classes, text, at, end, True, 0)


@inline
def o200k_end(
    classes: Bytes, text: Bytes, at: int, end: int, digits: int, contractions: bool
) -> int:
    kind, second = character(classes, text, at, end)
    next_kind, _ = character(classes, text, second, end)
    if kind & (UPPER | LOWER) or (kind & (BLANK | PUNCTUATION) and next_kind & (UPPER | LOWER)):
        stop, ends_in_lower = _cased_word(classes, text, at if kind & LETTER else second, end)
        if kind & MARK and kind & LOWER and not ends_in_lower:  # A combining mark is a word too.
            stop = second
        return stop + (
            _contraction(text, stop, end, _LOWER_CASE) if contractions and stop < end else 0
        )
    if kind == NUMBER:
        return _number_end(classes, text, second, end, digits)
    if kind & PUNCTUATION or (text[at] == SPACE and next_kind & PUNCTUATION):
        stop = run_end(classes, text, second, end, PUNCTUATION)
        while stop < end and (text[stop] == LINE_FEED) | (text[stop] == CARRIAGE_RETURN) | (
            text[stop] == SLASH
        ):
            stop += 1
        return stop
    return _whitespace_end(classes, text, at, end, True, 0)


@inline
def deepseek_end(classes: Bytes, text: Bytes, at: int, end: int) -> int:
    """Scan DeepSeek's chain, which first sets numbers and runs of Chinese and Japanese apart."""
    kind, stop = character(classes, text, at, end)
    next_kind, third = character(classes, text, stop, end)
    letter = LETTER | (kind & CJK)
    if kind == NUMBER:
        return _number_end(classes, text, stop, end, 3)
    if kind == MARK and next_kind == LETTER and third == at + 2:  # Both are ASCII.
        while stop < end and text[stop] < 0x80 and classes[text[stop]] == LETTER:
            stop += 1
        return stop
    if kind == letter or (kind & (BLANK | OTHER) and next_kind == letter):
        return _end_of_same(classes, text, stop, end, letter)
    if kind & MARK or (text[at] == SPACE and next_kind == MARK):
        stop = _end_of_same(classes, text, stop, end, MARK | (kind & CJK))
        return stop if kind & CJK else run_end(classes, text, stop, end, NEWLINE)
    if kind & WHITESPACE:
        return _whitespace_end(classes, text, at, end, True, NUMBER | CJK)
    # Text that the pattern does not match forms a pre-token too.
    while next_kind == kind and character(classes, text, third, end)[0] != letter:
        stop = third
        next_kind, third = character(classes, text, stop, end)
    return stop


@inline
def _end_of_same(classes: Bytes, text: Bytes, at: int, end: int, wanted: int) -> int:
    while True:
        kind, after = character(classes, text, at, end)
        if kind != wanted:
            return at
        at = after


@inline
def code_lines_end(classes: Bytes, text: Bytes, at: int, end: int) -> int:
    kind, stop = character(classes, text, at + (text[at] == SPACE), end)
    if kind & WORD:
        return code_end(classes, text, at, end)
    if kind == MARK or (kind == NEWLINE and text[at] != SPACE):
        return run_end(classes, text, stop, end, kind)
    stop = run_end(classes, text, at, end, BLANK)
    leads_on = stop < end and not character(classes, text, stop, end)[0] & WHITESPACE
    return stop - (leads_on and text[stop - 1] == SPACE)


@inline
def _cased_word(classes: Bytes, text: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Scan an o200k word: upper case followed by lower case, or else upper case alone.

    Returns its end, and whether it ends in lower case.
    """
    after_lower = 0
    while True:
        kind, after = character(classes, text, at, end)
        if not kind & UPPER:
            break
        at, after_lower = after, select(kind & LOWER, after, after_lower)
    if kind & LOWER:
        return run_end(classes, text, after, end, LOWER), True
    return (after_lower, True) if after_lower else (at, False)


@inline
def _number_end(classes: Bytes, text: Bytes, second: int, end: int, digits: int) -> int:
    for _ in range(digits - 1):
        kind, after = character(classes, text, second, end)
        if kind != NUMBER:
            break
        second = after
    return second


@inline
def code_end(classes: Bytes, text: Bytes, at: int, end: int) -> int:
    kind, stop = character(classes, text, at + (text[at] == SPACE), end)
    if kind & WORD:
        stop = run_end(classes, text, stop, end, WORD)
        if stop + 2 > end:
            return stop
        if kind != NUMBER:
            return stop + select((text[stop] == COLON) & (text[stop + 1] == COLON), 2, 0)
        is_fraction = text[stop] == DOT and character(classes, text, stop + 1, end)[0] == NUMBER
        return run_end(classes, text, stop + 1, end, WORD) if is_fraction else stop
    return _code_punctuation_end(
        classes, text, at, run_end(classes, text, stop, end, MARK) if kind == MARK else at, end
    )


@inline
def _code_punctuation_end(classes: Bytes, text: Bytes, start: int, at: int, end: int) -> int:
    """Go on from `at` over line breaks, indents, and the marks that stand alone after those."""
    while True:
        is_line_break = character(classes, text, at, end)[0] == NEWLINE
        if at > start and not is_line_break:
            return at
        indent = run_end(classes, text, at, end, WHITESPACE)
        at = run_end(classes, text, indent, end, MARK) if is_line_break else indent
        if at == indent or character(classes, text, at, end)[0] & WORD:
            return indent - (indent < end and text[indent - 1] == SPACE)


@inline
def line_end(text: Bytes, at: int, end: int) -> int:
    while at + 64 <= end:
        found = bytes_between(text, at, LINE_FEED, LINE_FEED)
        if found:
            return at + trailing_zeros(found) + 1
        at += 64
    while at < end - 1 and text[at] != LINE_FEED:
        at += 1
    return min(at + 1, end)


@inline
def _contraction(text: Bytes, at: int, end: int, case_bit: int) -> int:
    """The size of the `'s`, `'ll` or the like that starts here, or 0."""
    if text[at] != APOSTROPHE or at + 1 == end:
        return 0
    first = text[at + 1] | case_bit
    if (first == _S) | (first == _T) | (first == _M) | (first == _D):
        return 2
    if at + 2 == end:
        return 0
    pair = (first << 8) | text[at + 2] | case_bit
    is_long_s = case_bit != 0 and ((text[at + 1] << 8) | text[at + 2]) == _LONG_S
    return 3 if (pair == _RE) | (pair == _VE) | (pair == _LL) | is_long_s else 0


@inline
def _whitespace_end(
    classes: Bytes, text: Bytes, start: int, end: int, by_line: bool, apart: int
) -> int:
    """Find the end of a whitespace pre-token.

    The run leaves its last character to the text that follows, unless that text is of the classes
    `apart`. With `by_line`, a run that has a newline ends after its last newline.
    """
    at = last = after_newline = start
    while True:
        kind, after = character(classes, text, at, end)
        if not kind & WHITESPACE:
            break
        if kind == NEWLINE:
            after_newline = after
        last, at = at, after
    if by_line and after_newline > start:
        return after_newline
    return at if at == end or last == start or kind & apart else last
