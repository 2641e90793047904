"""Encodes one piece: the lowest rank present goes first, and of equal ranks the leftmost.

That rule needs no order in the table, so it suits imported ones too.
"""

from typing import NamedTuple

import numpy as np

from bpestage.arrays import Bytes, Int32s, Int64s, as_bytes, power_of_two, reserve
from bpestage.bpe.vocabulary import Vocabulary
from bpestage.jit import inline, kernel
from bpestage.jit.ids import Ids, set_id
from bpestage.jit.intrinsics import prefetch, shift_right, wrapping_multiply

_ID_BITS, _RANK_BITS = 21, 22
_NO_RANK = (1 << _RANK_BITS) - 1
_DONE = _NO_RANK << 32
_EMPTY = -1
_SHORT = 48  # Up to here, searching all pairs beats keeping a heap.


class Ranks(NamedTuple):
    byte_ids: Int32s
    byte_ranks: Int32s  # By two bytes: the rank of their merge.
    seams: Bytes  # By two bytes: whether any merge joins tokens there.
    # Left, right and rank in one word, at one of two places, so that a lookup has no branch.
    entries: Int64s
    shift: int
    tokens: Int32s  # By rank.


class Links(NamedTuple):
    """A piece's tokens as a linked list, by the byte at which each starts."""

    tokens: Int32s
    following: Int32s
    previous: Int32s
    keys: Int64s  # Rank and position of the pair that starts here.
    heap: Int64s


def build_ranks(vocabulary: Vocabulary) -> Ranks:
    merges = vocabulary.merges
    firsts = as_bytes(bytes([token[0] for token in vocabulary.tokens]))
    lasts = as_bytes(bytes([token[-1] for token in vocabulary.tokens]))
    seams = np.zeros((256, 256), np.uint8)
    seams[lasts[merges.left], firsts[merges.right]] = 1
    size = power_of_two(len(merges) * 9 // 4 + 16)
    while True:
        ranks = Ranks(
            vocabulary.byte_ids,
            np.empty(1 << 16, np.int32),
            seams.ravel(),
            np.full(size, _EMPTY, np.int64),
            65 - size.bit_length(),
            merges.token,
        )
        if _fill(ranks, merges.left, merges.right):
            return ranks
        size *= 2


def new_links(piece_bytes: int) -> Links:
    tokens, following, previous = (reserve(piece_bytes + 1, np.int32) for _ in range(3))
    keys, heap = reserve(piece_bytes, np.int64), reserve(2 * piece_bytes + 1, np.int64)
    return Links(tokens, following, previous, keys, heap)


@inline
def _places(ranks: Ranks, pair: int) -> tuple[int, int]:
    mixed = wrapping_multiply(pair, 0x2545F4914F6CDD1D)
    remixed = wrapping_multiply(mixed ^ shift_right(mixed, 32), 0x5851F42D4C957F2D)
    return shift_right(mixed, ranks.shift), shift_right(remixed, ranks.shift)


@inline
def _rank_of(ranks: Ranks, left: int, right: int) -> int:
    pair = left << _ID_BITS | right
    one, other = _places(ranks, pair)
    wanted = pair << _RANK_BITS
    # The right entry leaves only its rank, and any other something larger.
    first, second = ranks.entries[one] ^ wanted, ranks.entries[other] ^ wanted
    return min(min(_saturated(first), _saturated(second)), _NO_RANK)


@inline
def _saturated(word: int) -> int:
    return word & (1 << 63) - 1 | shift_right(word, 63) << _RANK_BITS


@kernel
def _fill(ranks: Ranks, left: Int32s, right: Int32s) -> int:
    """Cuckoo hashing. Returns 0 if the table is too small."""
    for rank in range(len(left)):
        if _rank_of(ranks, left[rank], right[rank]) != _NO_RANK:
            continue
        entry, place, moves = (left[rank] << _ID_BITS | right[rank]) << _RANK_BITS | rank, -1, 0
        while entry != _EMPTY:
            one, other = _places(ranks, shift_right(entry, _RANK_BITS))
            place = other if place == one else one
            entry, ranks.entries[place] = ranks.entries[place], entry
            moves += 1
            if moves > 1000:
                return 0
    for both in range(1 << 16):
        ranks.byte_ranks[both] = _rank_of(
            ranks, ranks.byte_ids[both >> 8], ranks.byte_ids[both & 255]
        )
    return 1


@inline
def merge_piece(
    ranks: Ranks, links: Links, text: Bytes, start: int, end: int, out: Ids, n: int
) -> int:
    """Write the piece's tokens from out[n] on, and return the new n.

    Where no merge joins two bytes, the parts on either side are merged on their own.
    """
    while start < end:
        size = _link_part(ranks, links, text, start, end)
        if size <= _SHORT:
            _merge_by_search(ranks, links, size)
        else:
            _merge_by_heap(ranks, links, size)
        at = 0
        while at < size:
            set_id(out, n, links.tokens[at])
            n, at = n + 1, links.following[at]
        start += size
    return n


@inline
def _link_part(ranks: Ranks, links: Links, text: Bytes, start: int, end: int) -> int:
    i = 0
    while True:
        links.tokens[i] = ranks.byte_ids[text[start + i]]
        links.following[i], links.previous[i] = i + 1, i - 1
        both = text[start + i] << 8 | text[min(start + i + 1, end - 1)]
        if start + i + 1 == end or not ranks.seams[both]:
            links.keys[i] = _DONE
            return i + 1
        links.keys[i] = ranks.byte_ranks[both] << 32 | i
        i += 1


@inline
def _join(ranks: Ranks, links: Links, key: int, size: int) -> tuple[int, int]:
    """Merge the pair that `key` names. Returns the keys of the two pairs beside the new token."""
    at, token = key & 0xFFFFFFFF, ranks.tokens[key >> 32]
    absorbed, before = links.following[at], links.previous[at]
    after = links.following[absorbed]
    links.tokens[at], links.following[at], links.previous[after] = token, after, at
    right_rank = _rank_of(ranks, token, links.tokens[min(after, size - 1)])
    left_rank = _rank_of(ranks, links.tokens[max(before, 0)], token)
    prefetch(ranks.tokens, left_rank)
    prefetch(ranks.tokens, right_rank)
    left_key = left_rank << 32 | before if before >= 0 else _DONE
    right_key = right_rank << 32 | at if after < size else _DONE
    links.keys[max(before, 0)] = left_key
    links.keys[absorbed], links.keys[at] = _DONE, right_key
    return left_key, right_key


@inline
def _merge_by_search(ranks: Ranks, links: Links, size: int) -> None:
    while True:
        best = _DONE
        for i in range(size - 1):
            best = min(best, links.keys[i])
        if best == _DONE:
            return
        _join(ranks, links, best, size)


@inline
def _merge_by_heap(ranks: Ranks, links: Links, size: int) -> None:
    heap, n = links.heap, 0
    for i in range(size):
        n = _push(heap, n, links.keys[i])
    while n:
        key, n = heap[0], n - 1
        _refill_top(heap, n)
        if links.keys[key & 0xFFFFFFFF] == key:
            left_key, right_key = _join(ranks, links, key, size)
            n = _push(heap, _push(heap, n, left_key), right_key)


@inline
def _push(heap: Int64s, n: int, key: int) -> int:
    if key >= _DONE:
        return n
    _rise(heap, n, key)
    return n + 1


@inline
def _rise(heap: Int64s, hole: int, key: int) -> None:
    while hole and key < heap[hole - 1 >> 1]:
        heap[hole], hole = heap[hole - 1 >> 1], hole - 1 >> 1
    heap[hole] = key


@inline
def _refill_top(heap: Int64s, n: int) -> None:
    """Sink the top's hole to a leaf, and let the entry at n rise from there."""
    hole, last = 0, heap[n]
    while 2 * hole + 1 < n:
        child = 2 * hole + 1
        child += (child + 1 < n) & (heap[child + 1] < heap[child])
        heap[hole], hole = heap[child], child
    _rise(heap, hole, last)
