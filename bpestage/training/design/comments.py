"""Finds the comments of C-like code. It knows strings, raw strings, characters and `1'000`."""

from typing import Annotated

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int64s, Scratch
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import trailing_zeros, wrapping_add
from bpestage.corpus.batches import Batch, Cuts
from bpestage.text.splitting.by_mask import between
from bpestage.text.splitting.characters import (
    APOSTROPHE,
    CARRIAGE_RETURN,
    LINE_FEED,
    NUMBER,
    SPACE,
    WORD,
    class_table,
)

_CODE, _LINE_COMMENT, _BLOCK_COMMENT, _STRING, _CHARACTER, _RAW_STRING = range(6)
_SLASH, _STAR, _QUOTE, _BACKSLASH, _OPEN, _CLOSE = b'/*"\\()'
_R, _U, _SMALL_U, _L, _EIGHT = b"RUuL8"
_MAX_DELIMITER = 16

_FIELDS = [
    "mode",
    "delimiter_size",
    "lines",
    "comment_lines",
    "line_has_comment",
    "spans",  # Bounds written so far.
    "inert_until",  # Bytes before this are escaped, or belong to an opening or closing mark.
    "separator",  # The last digit separator.
]
_STATE = np.dtype([(name, "i8") for name in _FIELDS])
State = Annotated[Array, _STATE]


def comment_cuts() -> Cuts:
    """Where text can be cut for the lexer: before an unescaped space.

    The lexer looks a few bytes each way, but never across such a space.
    """
    cuts = np.zeros((256, 256), bool)
    cuts[:, SPACE] = True
    cuts[_BACKSLASH] = False
    return cuts


class Lexer:
    """Finds comments and counts lines. Give it batches in order, as a comment may span them."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self._delimiter = np.zeros(_MAX_DELIMITER, np.uint8)
        self._spans = Scratch(np.int64)

    @property
    def lines(self) -> int:
        return int(self._state["lines"][0])

    @property
    def comment_lines(self) -> int:
        """Lines that hold any part of a comment."""
        return int(self._state["comment_lines"][0])

    def comments(self, batch: Batch) -> Array:
        """The start and end of each comment in the batch's bytes, without a final line break."""
        text, offsets = batch.documents.values, batch.documents.offsets
        spans = self._spans.at_least(len(text) + 2 * len(offsets))
        n = _lex(self._state, self._delimiter, class_table(), text, offsets, batch.continues, spans)
        return spans[:n].reshape(-1, 2)


@kernel
def _lex(
    states: State,
    delimiter: Bytes,
    classes: Bytes,
    text: Bytes,
    offsets: Int64s,
    continues: bool,
    spans: Int64s,
) -> int:
    state = states[0]
    state.spans = 0
    for document in range(len(offsets) - 1):
        start, end = offsets[document], offsets[document + 1]
        state.inert_until, state.separator = start, -1
        if _in_comment(state.mode):
            _mark(states, spans, start)
        for block in range(start, end, 64):
            events = _events(text, block, end)
            while events:
                at = block + trailing_zeros(events)
                events &= wrapping_add(events, -1)
                if text[at] == LINE_FEED:
                    _end_line(states, text, start, at, spans)
                elif at >= state.inert_until and state.mode == _CODE:
                    _in_code(states, delimiter, classes, text, start, at, end, spans)
                elif at >= state.inert_until:
                    _outside_code(states, delimiter, text, at, end, spans)
        if _in_comment(state.mode):
            _mark(states, spans, end)
        if not (continues and document == len(offsets) - 2):
            if end > start and text[end - 1] != LINE_FEED:
                state.lines += 1
                state.comment_lines += state.line_has_comment
            state.mode, state.line_has_comment = _CODE, 0
    return state.spans


@inline
def _events(text: Bytes, at: int, end: int) -> int:
    """The bytes of a block that can change the mode, or end a line."""
    events = 0
    for byte in (LINE_FEED, _SLASH, _QUOTE, APOSTROPHE, _BACKSLASH):
        events |= between(text, at, end, byte, byte)
    return events


@inline
def _in_comment(mode: int) -> bool:
    return (mode == _LINE_COMMENT) | (mode == _BLOCK_COMMENT)


@inline
def _mark(states: State, spans: Int64s, at: int) -> None:
    spans[states[0].spans] = at
    states[0].spans += 1


@inline
def _end_line(states: State, text: Bytes, start: int, at: int, spans: Int64s) -> None:
    state = states[0]
    state.lines += 1
    state.comment_lines += state.line_has_comment
    if state.mode == _LINE_COMMENT:
        end = at - (at > start and text[at - 1] == CARRIAGE_RETURN)
        if end == start or text[end - 1] != _BACKSLASH:
            state.mode = _CODE
            _mark(states, spans, end)
    elif (state.mode == _STRING) | (state.mode == _CHARACTER) and at >= state.inert_until:
        state.mode = _CODE  # A quote that was never closed, as in `#error don't`.
    state.line_has_comment = _in_comment(state.mode)


@inline
def _in_code(
    states: State,
    delimiter: Bytes,
    classes: Bytes,
    text: Bytes,
    start: int,
    at: int,
    end: int,
    spans: Int64s,
) -> None:
    state, byte = states[0], text[at]
    following = text[at + 1] if at + 1 < end else 0
    if byte == _SLASH and (following == _SLASH) | (following == _STAR):
        state.mode = _LINE_COMMENT if following == _SLASH else _BLOCK_COMMENT
        state.inert_until, state.line_has_comment = at + 3, 1  # `/*/` does not close.
        _mark(states, spans, at)
    elif byte == APOSTROPHE:
        word = _word_start(classes, text, start, at)
        if word < at and (classes[text[word]] == NUMBER or word - 1 == state.separator >= 0):
            state.separator = at
        else:
            state.mode = _CHARACTER
    elif byte == _QUOTE:
        size = (
            _copy_delimiter(delimiter, text, at + 1, end)
            if _has_raw_prefix(classes, text, start, at)
            else -1
        )
        state.mode, state.delimiter_size = _RAW_STRING if size >= 0 else _STRING, size
        state.inert_until = at + 2 * size + 3


@inline
def _outside_code(
    states: State, delimiter: Bytes, text: Bytes, at: int, end: int, spans: Int64s
) -> None:
    state, byte = states[0], text[at]
    if state.mode == _BLOCK_COMMENT:
        if byte == _SLASH and text[at - 1] == _STAR:
            state.mode = _CODE
            _mark(states, spans, at + 1)
    elif state.mode == _RAW_STRING:
        if byte == _QUOTE and _closes_raw_string(delimiter, state.delimiter_size, text, at):
            state.mode = _CODE
    elif state.mode != _LINE_COMMENT:
        if byte == _BACKSLASH:
            is_crlf = at + 2 < end and text[at + 1] == CARRIAGE_RETURN and text[at + 2] == LINE_FEED
            state.inert_until = at + 2 + is_crlf
        elif byte == (_QUOTE if state.mode == _STRING else APOSTROPHE):
            state.mode = _CODE


@inline
def _word_start(classes: Bytes, text: Bytes, start: int, at: int) -> int:
    while at > start and text[at - 1] < 0x80 and classes[text[at - 1]] & WORD:
        at -= 1
    return at


@inline
def _has_raw_prefix(classes: Bytes, text: Bytes, start: int, at: int) -> bool:
    """Whether the word before the quote is R, uR, UR, LR or u8R."""
    word = _word_start(classes, text, start, at)
    if word == at or text[at - 1] != _R:
        return False
    first = text[word]
    if at - word == 2:
        return (first == _SMALL_U) | (first == _U) | (first == _L)
    return at - word == 1 or (at - word == 3 and first == _SMALL_U and text[word + 1] == _EIGHT)


@inline
def _copy_delimiter(delimiter: Bytes, text: Bytes, at: int, end: int) -> int:
    """Copy a raw string's delimiter, and return its size, or -1 if there is no valid one."""
    for size in range(min(_MAX_DELIMITER + 1, end - at)):
        byte = text[at + size]
        if byte == _OPEN:
            return size
        if (byte <= SPACE) | (byte == _CLOSE) | (byte == _BACKSLASH) | (size == _MAX_DELIMITER):
            break
        delimiter[size] = byte
    return -1


@inline
def _closes_raw_string(delimiter: Bytes, size: int, text: Bytes, quote: int) -> bool:
    if quote <= size or text[quote - size - 1] != _CLOSE:
        return False
    same = 0
    while same < size and text[quote - size + same] == delimiter[same]:
        same += 1
    return same == size
