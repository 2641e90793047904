"""Encoding in two levels, for vocabularies whose last merges join words.

Their pieces are long and seldom recur, so a cache of pieces is of no use. But the lowest rank goes
first. So we cut a piece wherever no early merge can join it, take those short parts from the
cache, and merge on from their tokens. The result is the same wherever "early" ends.
"""

import numpy as np

from bpestage.arrays import Int64s
from bpestage.bpe.merges import Merges
from bpestage.bpe.piece_merge import Links, merge_symbols
from bpestage.counts import piece_table as pt
from bpestage.jit import inline, kernel
from bpestage.jit.ids import Ids, get_id, set_id
from bpestage.split.pieces import Pieces
from bpestage.tokenizer.piece_cache import Framing, Tables
from bpestage.tokenizer.vocabulary import Vocabulary

_ENDS_A_WORD = np.array([bytes([byte]).isalnum() for byte in range(256)])
_FOLLOWS_A_WORD = ~_ENDS_A_WORD & [b < 128 and b not in b"_':." for b in range(256)]
_RUN, _OF_EVERY = 16, 128  # So many of so many merges join words, where the late ones begin.


def first_late_merge(vocabulary: Vocabulary) -> int:
    """Its rank, or the number of merges. Any tool's vocabulary shows it, so nothing is stored."""
    merges, spelled = vocabulary.merges, vocabulary.spelled
    last = spelled.values[spelled.offsets[merges.left + 1] - 1]
    first = spelled.values[spelled.offsets[merges.right]]
    ends_a_word = _ENDS_A_WORD[last] | ((last > 127) & (first == ord(" ")))
    joining = np.flatnonzero(ends_a_word & _FOLLOWS_A_WORD[first])
    dense = np.flatnonzero(joining[_RUN:] - joining[:-_RUN] <= _OF_EVERY)
    return int(joining[dense[0]]) if len(dense) else len(merges)


def from_rank(merges: Merges, rank: int) -> Merges:
    """Those that can apply once no earlier one does. A late token may revive early ones."""
    revives = np.isin(merges.token[rank:], [merges.left[:rank], merges.right[:rank]]).any()
    return merges if revives else merges.ranked(slice(rank, None))


@kernel
def merge_on(
    tables: Tables,
    links: Links,
    pieces: Pieces,
    early: Ids,
    starts: Int64s,
    framing: Framing,
    out: Ids,
    offsets: Int64s,
) -> None:
    """As `encode_documents`, where piece i has become early[starts[i] : starts[i + 1]]."""
    n = offsets[0] = 0
    for document in range(len(pieces.firsts) - 1):
        for piece in range(pieces.firsts[document], pieces.firsts[document + 1]):
            first, size = starts[piece], starts[piece + 1] - starts[piece]
            token = get_id(early, first) if size == 1 else _whole(tables, pieces, piece)
            if token >= 0:
                set_id(out, n, token)
                n += 1
                continue
            for i in range(size):
                links.symbols[i] = get_id(early, first + i)
            n = merge_symbols(tables.ranks, links, size, out, n)
        if document < framing.n_ending:
            set_id(out, n, framing.end_of_text)
            n += 1
        offsets[document + 1] = n


@inline
def _whole(tables: Tables, pieces: Pieces, piece: int) -> int:
    """The token that the piece equals, or -1."""
    whole, start = tables.whole, pieces.bounds[piece]
    size = pieces.bounds[piece + 1] - start
    if not (size and whole.used[pt.ENTRIES]):
        return -1
    low, high = pt.key_of(pieces.text, start, size)
    entry = pt.find(whole, low, high, pt.home_of(whole, low, high), pieces.text, start)
    return whole.words[entry + pt.VALUE] if whole.words[entry + pt.HIGH] else -1
