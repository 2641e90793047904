"""Encoding in two levels, for vocabularies whose last merges join words.

Such a vocabulary's pre-tokens are long and seldom recur, so caching them whole does not help. But
the early merges have the lowest ranks, so they apply first. We cut a pre-token wherever no early
merge can join it, take those short fragments' tokens from the cache, and continue merging from
those tokens. The result is the same wherever the line between early and late is drawn.
"""

import numpy as np

from bpestage.bpe import lanes
from bpestage.bpe.lanes import LANE_SYMBOLS, Lanes
from bpestage.bpe.merges import Merges
from bpestage.bpe.pretoken_merge import merge_symbols
from bpestage.bpe.ranks import NO_TOKEN
from bpestage.core.arrays import Int32s, Int64s
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.ids import Ids, get_id, set_id
from bpestage.text.counts import pretoken_table as pt
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.tokenizer.models.merging import LANES, Memory, Tables
from bpestage.tokenizer.vocabulary import Vocabulary

_ENDS_A_WORD = np.array([bytes([byte]).isalnum() for byte in range(256)])
_FOLLOWS_A_WORD = ~_ENDS_A_WORD & [b < 128 and b not in b"_':." for b in range(256)]
_RUN, _OF_EVERY = 16, 128  # Late merges begin where _RUN of _OF_EVERY merges join words.


def first_late_merge(vocabulary: Vocabulary) -> int:
    """The rank at which merges start to join words, or the number of merges if they never do.

    It is detected from the merges, so it works for any tool's vocabulary and is not stored.
    """
    merges, spelled = vocabulary.merges, vocabulary.spelled
    last = spelled.values[spelled.offsets[merges.left + 1] - 1]
    first = spelled.values[spelled.offsets[merges.right]]
    ends_a_word = _ENDS_A_WORD[last] | ((last > 127) & (first == ord(" ")))
    joining = np.flatnonzero(ends_a_word & _FOLLOWS_A_WORD[first])
    dense = np.flatnonzero(joining[_RUN:] - joining[:-_RUN] <= _OF_EVERY)
    return int(joining[dense[0]]) if len(dense) else len(merges)


def from_rank(merges: Merges, rank: int) -> Merges:
    """The merges that can still apply once none below `rank` does.

    That is all of them if an early merge uses a token that a late merge makes.
    """
    revives = np.isin(merges.token[rank:], [merges.left[:rank], merges.right[:rank]]).any()
    return merges if revives else merges.ranked(slice(rank, None))


@kernel
def merge_on(
    tables: Tables,
    memory: Memory,
    pretokens: Pretokens,
    early: Ids,
    starts: Int64s,
    out: Ids,
    offsets: Int64s,
) -> None:
    """Like `encode_documents`, but pre-token i starts from early[starts[i] : starts[i + 1]]."""
    n = offsets[0] = 0
    for document in range(len(pretokens.firsts) - 1):
        pretoken, stop = pretokens.firsts[document], pretokens.firsts[document + 1]
        while pretoken < stop:
            if _size(starts, pretoken) > LANE_SYMBOLS:
                size = _load(tables, pretokens, pretoken, early, starts, memory.links.symbols, 0)
                n, pretoken = merge_symbols(tables.ranks, memory.links, size, out, n), pretoken + 1
            else:
                n, pretoken = _merge_some(
                    tables, memory.lanes, pretokens, pretoken, stop, early, starts, out, n
                )
        offsets[document + 1] = n


@inline
def _merge_some(
    tables: Tables,
    own: Lanes,
    pretokens: Pretokens,
    first: int,
    stop: int,
    early: Ids,
    starts: Int64s,
    out: Ids,
    n: int,
) -> tuple[int, int]:
    """Merge and write the next short pre-tokens. Returns the new n and the next pre-token."""
    pretoken, n_lanes, n_asked = first, 0, 0
    while pretoken < stop and n_lanes < LANES and _size(starts, pretoken) <= LANE_SYMBOLS:
        if _size(starts, pretoken) != 1:
            size = _load(
                tables, pretokens, pretoken, early, starts, own.tokens, own.starts[n_lanes]
            )
            n_asked = lanes.add_symbols(own, n_lanes, size, n_asked)
            n_lanes += 1
        pretoken += 1
    lanes.merge_lanes(tables.ranks, own, n_lanes, n_asked)
    lane = 0
    for each in range(first, pretoken):
        if _size(starts, each) == 1:
            set_id(out, n, get_id(early, starts[each]))
            n += 1
        else:
            n, lane = lanes.write_lane(own, lane, out, n), lane + 1
    return n, pretoken


@inline
def _size(starts: Int64s, pretoken: int) -> int:
    return starts[pretoken + 1] - starts[pretoken]


@inline
def _load(
    tables: Tables,
    pretokens: Pretokens,
    pretoken: int,
    early: Ids,
    starts: Int64s,
    symbols: Int32s,
    at: int,
) -> int:
    """Load a pre-token's early tokens, or the one token that it equals. Returns how many."""
    size, start = _size(starts, pretoken), pretokens.bounds[pretoken]
    if size > 1 and tables.whole.used[pt.ENTRIES]:
        low, high = pt.key_of(pretokens.text, start, pretokens.bounds[pretoken + 1] - start)
        symbols[at] = pt.value_of(tables.whole, low, high, pretokens.text, start)
        if symbols[at] != NO_TOKEN:
            return 1
    for i in range(size):
        symbols[at + i] = get_id(early, starts[pretoken] + i)
    return size
