"""The lookup table from a pair of IDs to the rank of its merge.

Encoding a new pre-token is a chain of such lookups, each waiting for the last. So the table is a
perfect hash: small enough to stay in the cache, and read at one place without a branch.
"""

from typing import NamedTuple

import numpy as np

from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged, offsets_of, power_of_two
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import shift_right, wrapping_multiply

_ID_BITS, _RANK_BITS = 21, 22
NO_RANK = (1 << _RANK_BITS) - 1

NO_TOKEN = -1

_EMPTY = -1
_MIX, _REMIX = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


class Alphabet(NamedTuple):
    """The tokens that merging starts from.

    If the model has affixes, each table has four parts: for symbols that are plain, have the
    prefix, have the suffix, and have both.
    """

    byte_ids: Int32s  # NO_TOKEN for a byte that has none.
    character_ids: Int32s  # Each code point's ID plus 1. Empty if merging starts from bytes.
    lacks_bytes: bool
    unknown: int  # The ID for text that has no token. With NO_TOKEN, such text is dropped.
    fuses_unknown: bool


class Ranks(NamedTuple):
    alphabet: Alphabet
    byte_ranks: Int32s  # For each pair of bytes, the rank of their merge.
    seams: Bytes  # For each pair of bytes, whether any merge joins two tokens between them.
    salts: Bytes  # For each bucket, the salt that hashes its pairs to free places.
    bucket_shift: int
    entries: Int64s  # Left, right and rank in one word.
    # Each rank's token. Empty if the merges' token IDs rise: they then serve as ranks.
    tokens: Int32s


def build_ranks(tokens: Ragged, alphabet: Alphabet, merges: Merges) -> Ranks:
    # A reserved token may be empty, and no merge uses it.
    firsts, lasts = tokens.values.take([tokens.offsets[:-1], tokens.offsets[1:] - 1], mode="clip")
    seams = np.zeros((256, 256), np.uint8)
    seams[lasts[merges.left], firsts[merges.right]] = 1

    do_rise = (np.diff(merges.token) > 0).all()
    by_rank = merges.token[:0] if do_rise else merges.token
    pairs = (merges.left.astype(np.int64) << _ID_BITS) | merges.right
    words = np.sort((pairs << _RANK_BITS) | (merges.token if do_rise else np.arange(len(merges))))
    pairs = (words >> _RANK_BITS) & ((1 << 2 * _ID_BITS) - 1)
    is_lowest = np.diff(pairs, prepend=-1) != 0
    pairs, words = pairs[is_lowest], words[is_lowest]
    n_buckets = power_of_two(len(pairs) // 3)
    shift = 65 - n_buckets.bit_length()
    buckets = ((pairs * _MIX).view(np.uint64) >> shift).astype(np.int64)
    sizes = np.bincount(buckets, minlength=n_buckets)
    words = words[np.argsort(buckets)]
    size = len(pairs)
    while True:
        size += size // 4 + 16
        salts, entries = np.zeros(n_buckets, np.uint8), np.full(size, _EMPTY, np.int64)
        byte_ranks = np.empty(1 << 16, np.int32)
        ranks = Ranks(alphabet, byte_ranks, seams.ravel(), salts, shift, entries, by_rank)
        if _fill(ranks, words, offsets_of(sizes), np.argsort(-sizes)):
            return ranks


@inline
def rank_of(ranks: Ranks, left: int, right: int) -> int:
    pair = pair_of(left, right)
    return rank_at(ranks, place_of(ranks, pair), pair)


@inline
def token_of(ranks: Ranks, rank: int) -> int:
    return ranks.tokens[rank] if len(ranks.tokens) else rank


@inline
def pair_of(left: int, right: int) -> int:
    return (left << _ID_BITS) | right


@inline
def rank_at(ranks: Ranks, place: int, pair: int) -> int:
    rest = ranks.entries[place] ^ (pair << _RANK_BITS)  # Just the rank, if the entry matches.
    return (rest | -(shift_right(rest, _RANK_BITS) != 0)) & NO_RANK


@inline
def place_of(ranks: Ranks, pair: int) -> int:
    mixed = wrapping_multiply(pair, _MIX)
    salted = wrapping_multiply(
        mixed ^ (ranks.salts[shift_right(mixed, ranks.bucket_shift)] << 24), _REMIX
    )
    return (shift_right(salted, 32) * len(ranks.entries)) >> 32


@kernel
def _fill(ranks: Ranks, words: Int64s, offsets: Int64s, largest_first: Int64s) -> int:
    """Find each bucket's salt. Returns 0 if the table is too small."""
    for i in range(len(largest_first)):
        bucket = largest_first[i]
        while not _try_placing(ranks, words, offsets[bucket], offsets[bucket + 1]):
            if ranks.salts[bucket] == 255:
                return 0
            ranks.salts[bucket] += 1
    for both in range(1 << 16):
        ranks.byte_ranks[both] = rank_of(
            ranks, ranks.alphabet.byte_ids[both >> 8], ranks.alphabet.byte_ids[both & 255]
        )
    return 1


@inline
def _try_placing(ranks: Ranks, words: Int64s, start: int, stop: int) -> bool:
    for i in range(start, stop):
        place = place_of(ranks, shift_right(words[i], _RANK_BITS))
        if ranks.entries[place] != _EMPTY:
            for placed in range(start, i):
                ranks.entries[place_of(ranks, shift_right(words[placed], _RANK_BITS))] = _EMPTY
            return False
        ranks.entries[place] = words[i]
    return True
