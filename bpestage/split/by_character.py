"""Where the piece that starts at `at` ends: each pattern, written out for any text."""

from bpestage.arrays import Bytes
from bpestage.jit import inline
from bpestage.jit.intrinsics import bytes_between, select, trailing_zeros
from bpestage.split.characters import (
    APOSTROPHE,
    BLANK,
    COLON,
    DOT,
    LETTER,
    LINE_FEED,
    MARK,
    NEWLINE,
    NUMBER,
    PUNCTUATION,
    SPACE,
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
def gpt2_end(classes: Bytes, text: Bytes, at: int, end: int) -> int:
    size = _contraction(text, at, end, 0)
    if size:
        return at + size
    kind, after = character(classes, text, at + (text[at] == SPACE), end)
    if kind & (LETTER | NUMBER | PUNCTUATION):
        return run_end(classes, text, after, end, PUNCTUATION if kind & PUNCTUATION else kind)
    return _whitespace_end(classes, text, at, end, False)


@inline
def cl100k_end(classes: Bytes, text: Bytes, at: int, end: int) -> int:
    size = _contraction(text, at, end, _LOWER_CASE)
    if size:
        return at + size
    kind, second = character(classes, text, at, end)
    next_kind, third = character(classes, text, second, end)
    if kind == LETTER or (kind & (BLANK | PUNCTUATION) and next_kind == LETTER):
        return run_end(classes, text, second, end, LETTER)
    if kind == NUMBER:
        if next_kind != NUMBER:
            return second
        kind, fourth = character(classes, text, third, end)
        return fourth if kind == NUMBER else third
    if kind & PUNCTUATION or (text[at] == SPACE and next_kind & PUNCTUATION):
        return run_end(
            classes, text, run_end(classes, text, second, end, PUNCTUATION), end, NEWLINE
        )
    return _whitespace_end(classes, text, at, end, True)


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
def _whitespace_end(classes: Bytes, text: Bytes, start: int, end: int, by_line: bool) -> int:
    """A run leaves its last character to what follows; `by_line`, it ends at its last newline."""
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
    return at if at == end or last == start else last
