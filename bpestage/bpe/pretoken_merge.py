"""Encodes one long pre-token: the lowest rank merges first, and of equal ranks the leftmost.

That rule assumes nothing about the order of the merge table, so it suits imported tables too. Short
pre-tokens are encoded in `lanes`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bpestage.bpe.ranks import NO_RANK, NO_TOKEN, Ranks, rank_of, token_of
from bpestage.core.arrays import Int32s, Int64s, reserve
from bpestage.core.jit import inline
from bpestage.core.jit.ids import Ids, set_id
from bpestage.core.jit.intrinsics import copy_bytes

_DONE = NO_RANK << 32
_POSITION = (1 << 32) - 1
_WINDOW = 1 << 11


class Links(NamedTuple):
    """A pre-token's tokens as a linked list, by the byte at which each starts."""

    tokens: Int32s
    following: Int32s
    previous: Int32s
    keys: Int64s  # Rank and position of the pair that starts here.
    heap: Int64s
    symbols: Int32s  # What `merge_symbols` starts from.
    window: int  # How many symbols are merged at once.


def new_links(pretoken_bytes: int) -> Links:
    room = partial(reserve, huge_pages=False)  # Usually only the first window is used.
    tokens, following, previous, symbols = (room(pretoken_bytes + 1, np.int32) for _ in range(4))
    keys, heap = room(pretoken_bytes + 1, np.int64), room(2 * pretoken_bytes + 1, np.int64)
    return Links(tokens, following, previous, keys, heap, symbols, _WINDOW)


@inline
def merge_symbols(ranks: Ranks, links: Links, size: int, out: Ids, n: int) -> int:
    """Merge `links.symbols[:size]` a window at a time, so that the time is linear in `size`.

    A token sequence is a text's encoding exactly if every two adjacent tokens are the encoding of
    their own text. So each window starts at a token of the previous window, and is correct if it
    produces that token again. If it does not, the merging starts over with larger windows.
    """
    first_n, window, start, expected = n, links.window, 0, NO_TOKEN
    while start < size:
        length = min(window, size - start)
        copy_bytes(links.tokens, 0, links.symbols, 4 * start, 4 * length)
        _link_tokens(ranks, links, length)
        _merge_by_heap(ranks, links, length)
        settled = length if start + length == size else length - (length >> 3)
        n, reached = _write(links, settled, out, n)
        is_lost = expected != NO_TOKEN and expected != links.tokens[0]
        if is_lost or (reached == length and settled < length):
            n, window, start, expected = first_n, 4 * window, 0, NO_TOKEN
        else:
            start, expected = start + reached, links.tokens[reached]
    return n


@inline
def _write(links: Links, before: int, out: Ids, n: int) -> tuple[int, int]:
    """Write the tokens that start before `before`. Returns the new n and the next token's start."""
    at = 0
    while at < before:
        set_id(out, n, links.tokens[at])
        n, at = n + 1, links.following[at]
    return n, at


@inline
def _link_tokens(ranks: Ranks, links: Links, n: int) -> None:
    for i in range(n):
        links.following[i], links.previous[i] = i + 1, i - 1
        rank = rank_of(ranks, links.tokens[i], links.tokens[i + 1]) if i + 1 < n else NO_RANK
        links.keys[i] = (rank << 32) | i


@inline
def _join(ranks: Ranks, links: Links, key: int, size: int) -> tuple[int, int]:
    """Merge the pair that `key` names. Returns the two new keys, for the caller to store."""
    at, token = key & _POSITION, token_of(ranks, key >> 32)
    absorbed, before = links.following[at], links.previous[at]
    after = links.following[absorbed]
    links.tokens[at], links.following[at], links.previous[after] = token, after, at
    right_rank = rank_of(ranks, token, links.tokens[min(after, size - 1)])
    left_rank = rank_of(ranks, links.tokens[max(before, 0)], token)
    links.keys[max(before, 0)] = links.keys[at] = links.keys[absorbed] = _DONE
    nowhere = _DONE | size
    return (
        (left_rank << 32) | before if before >= 0 else nowhere,
        (right_rank << 32) | at if after < size else nowhere,
    )


@inline
def _merge_by_heap(ranks: Ranks, links: Links, size: int) -> None:
    heap, n = links.heap, 0
    for i in range(size):
        n = _push(heap, n, links.keys[i])
    while n:
        key, n = heap[0], n - 1
        _refill_top(heap, n)
        if links.keys[key & _POSITION] == key:
            left_key, right_key = _join(ranks, links, key, size)
            links.keys[left_key & _POSITION], links.keys[right_key & _POSITION] = (
                left_key,
                right_key,
            )
            n = _push(heap, _push(heap, n, left_key), right_key)


@inline
def _push(heap: Int64s, n: int, key: int) -> int:
    if key >= _DONE:
        return n
    _rise(heap, n, key)
    return n + 1


@inline
def _rise(heap: Int64s, hole: int, key: int) -> None:
    while hole and key < heap[(hole - 1) >> 1]:
        heap[hole], hole = heap[(hole - 1) >> 1], (hole - 1) >> 1
    heap[hole] = key


@inline
def _refill_top(heap: Int64s, n: int) -> None:
    """Refill the heap's top: sink its hole to a leaf, and let the entry at n rise from there."""
    hole, last = 0, heap[n]
    while 2 * hole + 1 < n:
        child = 2 * hole + 1
        child += (child + 1 < n) & (heap[child + 1] < heap[child])
        heap[hole], hole = heap[child], child
    _rise(heap, hole, last)
