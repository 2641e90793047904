"""Keeps the engine from learning tokens that span too many words."""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Ragged, offsets_of
from bpestage.core.jit import inline

_IS_IN_A_WORD = np.array([b > 127 or chr(b).isalnum() or b == ord("_") for b in range(256)])


class WordCap(NamedTuple):
    """A limit on the number of words in a token.

    A word is a run of letters, digits, underscores and bytes beyond ASCII.
    """

    most: int  # 0 means no limit.
    words: Int32s  # Indexed by symbol, like the next two.
    starts_in_one: Bytes
    ends_in_one: Bytes

    @classmethod
    def of(cls, most: int, spellings: Ragged, n_merges: int) -> "WordCap":
        is_in = np.append(_IS_IN_A_WORD[spellings.values], False)
        starts, stops = spellings.offsets[:-1], spellings.offsets[1:]
        begins = is_in & ~np.roll(is_in, 1)
        begins[starts] = is_in[starts]
        words = np.diff(offsets_of(begins)[spellings.offsets]).astype(np.int32)
        first, last = is_in[starts].view(np.uint8), is_in[stops - 1].view(np.uint8)
        room = 0, n_merges
        return cls(most, np.pad(words, room), np.pad(first, room), np.pad(last, room))


NO_CAP = WordCap(0, np.zeros(0, np.int32), np.zeros(0, np.uint8), np.zeros(0, np.uint8))


@inline
def admits(cap: WordCap, left: int, right: int, token: int) -> bool:
    """Whether `left` and `right` may merge into `token`. This also records its word count."""
    if not cap.most:
        return True
    shared = cap.ends_in_one[left] & cap.starts_in_one[right]
    cap.words[token] = cap.words[left] + cap.words[right] - shared
    cap.starts_in_one[token], cap.ends_in_one[token] = (
        cap.starts_in_one[left],
        cap.ends_in_one[right],
    )
    return cap.words[token] <= cap.most
