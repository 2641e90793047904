"""Tallies how text is indented and spaced, and how much of it is not ASCII."""

import numpy as np

from bpestage.core.arrays import Bytes, Int64s
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import count_ones, trailing_zeros, wrapping_add
from bpestage.corpus.batches import Batch
from bpestage.text.splitting.by_mask import between
from bpestage.text.splitting.characters import CARRIAGE_RETURN, LINE_FEED, SPACE

LONGEST_RUN = 64  # Longer runs of spaces count as this long.
STYLES = ("none", "spaces", "tabs", "mixed")

_TAB = 9
# One array holds the tallies: runs by length, then lines by style, then bytes outside ASCII.
_STYLES_AT = LONGEST_RUN + 1
_NOT_ASCII_AT = _STYLES_AT + len(STYLES)


def tally_whitespace(batch: Batch) -> Int64s:
    """Tally one batch's whitespace. The tallies of several batches can be added up."""
    tallies = empty_tallies()
    _tally(batch.documents.values, batch.documents.offsets, batch.resumes_at > 0, tallies)
    return tallies


def empty_tallies() -> Int64s:
    return np.zeros(_NOT_ASCII_AT + 1, np.int64)


def describe_whitespace(tallies: list[int]) -> dict[str, object]:
    return {
        "non_ascii_bytes": tallies[_NOT_ASCII_AT],
        "indentation": dict(zip(STYLES, tallies[_STYLES_AT:_NOT_ASCII_AT], strict=True)),
        "space_runs": {str(size): n for size, n in enumerate(tallies[:_STYLES_AT]) if n},
    }


@kernel
def _tally(text: Bytes, offsets: Int64s, is_resumed: bool, tallies: Int64s) -> None:
    for document in range(len(offsets) - 1):
        start, end = offsets[document], offsets[document + 1]
        if document or not is_resumed:
            _tally_indent(text, start, end, tallies)
        space_before = 0
        for block in range(start, end, 64):
            tallies[_NOT_ASCII_AT] += count_ones(between(text, block, end, 0x80, 0xFF))
            spaces = between(text, block, end, SPACE, SPACE)
            runs = (
                spaces
                & ~((spaces << 1) | space_before)
                & between(text, block + 1, end, SPACE, SPACE)
            )
            space_before = (spaces >> 63) & 1
            while runs:
                at = block + trailing_zeros(runs)
                tallies[trailing_zeros(~between(text, at, end, SPACE, SPACE))] += 1
                runs &= wrapping_add(runs, -1)
            line_feeds = between(text, block, end, LINE_FEED, LINE_FEED)
            while line_feeds:
                _tally_indent(text, block + trailing_zeros(line_feeds) + 1, end, tallies)
                line_feeds &= wrapping_add(line_feeds, -1)


@inline
def _tally_indent(text: Bytes, at: int, end: int, tallies: Int64s) -> None:
    """Tally the indentation style of the line that starts at `at`. A blank line is not counted."""
    style, size = 0, 64
    while size == 64:
        spaces, tabs = between(text, at, end, SPACE, SPACE), between(text, at, end, _TAB, _TAB)
        size = trailing_zeros(~(spaces | tabs))
        style |= (trailing_zeros(spaces) < size) | ((trailing_zeros(tabs) < size) << 1)
        at += size
    if at < end and text[at] != LINE_FEED and text[at] != CARRIAGE_RETURN:
        tallies[_STYLES_AT + style] += 1
