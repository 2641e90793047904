"""Where a document can be cut without changing its pieces, so that threads can share it."""

from collections.abc import Sequence

import numpy as np

from bpestage.arrays import Ragged
from bpestage.corpus.batches import Cuts
from bpestage.split.characters import (
    COLON,
    DOT,
    LETTER,
    LINE_FEED,
    MARK,
    NUMBER,
    SPACE,
    WHITESPACE,
    class_table,
)

_CJK_LEADS = slice(0xE4, 0xEE)  # First bytes of Chinese, Japanese and Korean, and of no whitespace.


def cuts_of_pattern(name: str) -> Cuts:
    cuts = np.zeros((256, 256), bool)
    if name == "lines":
        cuts[LINE_FEED] = True
    if name not in ("gpt2", "cl100k", "code"):
        return cuts
    kinds = np.append(class_table()[:128], np.zeros(128, np.uint8))
    ends_whitespace = np.zeros(256, bool)
    for code in np.flatnonzero(class_table() & WHITESPACE):
        ends_whitespace[chr(code).encode()[-1]] = True
    cuts[~ends_whitespace, SPACE] = True
    ends_word = (kinds & (WHITESPACE | MARK)) > 0
    ends_word[[COLON, DOT]] = False  # As in `std::` and `3.14`.
    cuts[np.ix_((kinds & (LETTER | NUMBER)) > 0, ends_word)] = True
    # These serve text with no spaces.
    if name == "gpt2":
        cuts[~ends_whitespace, LINE_FEED] = True
    elif name == "cl100k":
        cuts[LINE_FEED, _CJK_LEADS] = True
    return cuts


def cuts_outside(strings: Sequence[bytes]) -> Cuts:
    """The places that lie inside none of the strings."""
    rows = Ragged.of_bytes(strings)
    inside = np.ones(len(rows.values) + 1, bool)
    inside[rows.offsets] = False
    at = np.flatnonzero(inside)
    cuts = np.ones((256, 256), bool)
    cuts[rows.values[at - 1], rows.values[at]] = False
    return cuts
