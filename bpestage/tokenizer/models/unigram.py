"""The Unigram model: of all ways to cut a pre-token into tokens, the one with the highest score.

Two ways often tie, such as `..` `.` and `.` `..`, and then the rounding of the sums decides. So the
scores are read and added exactly as the file's own reader does it.
"""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Float64s, Int32s, Int64s, Scratch
from bpestage.core.jit import inline, kernel, utf8
from bpestage.core.jit.ids import Ids, get_id, set_id
from bpestage.core.jit.intrinsics import select
from bpestage.text.automaton import NO_TOKEN, ROOT, Nodes, child_of, trie_of
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.tokenizer.pretoken_cache import Cache, new_cache
from bpestage.tokenizer.pretoken_encoding import Worker, encode_documents, learn_each
from bpestage.tokenizer.token_kinds import FALLBACK
from bpestage.tokenizer.vocabulary import Vocabulary

_UNKNOWN_PENALTY = 10  # An unknown character scores this much less than the rarest token.
_RESET_AT = 100_000  # SentencePiece starts its sums again from 0 when they pass this.


class Unigram:
    seams = None  # A cut would change how the sums are rounded.

    def __init__(self, vocabulary: Vocabulary) -> None:
        model, ids = vocabulary.pipeline.model, vocabulary.ids
        scores = vocabulary.scores
        if not model.follows_sentencepiece:
            scores = _as_tokenizers_reads(scores)
            # To that library, the text <0x41> spells the token of that byte too.
            ids = ids | {
                b"<0x%02X>" % vocabulary.tokens[i][0]: i for i in vocabulary.of_kinds(FALLBACK)
            }
        scores = np.concatenate([[np.nan], scores, [np.nanmin(scores) - _UNKNOWN_PENALTY]])
        self._tables = _Tables(
            trie_of({token[::-1]: i for token, i in ids.items()}),
            scores.astype(np.float32).astype(float) if model.follows_sentencepiece else scores,
            model.follows_sentencepiece,
            model.characters,
            vocabulary.byte_ids,
            vocabulary.unknown_id,
        )

    def new_worker(self) -> Worker:
        cache, scratches = new_cache(), list(map(Scratch, (float, np.int64, float)))

        def encode(pretokens: Pretokens, added_ids: Int32s, out: Ids, offsets: Int64s) -> None:
            room = len(pretokens.text) + 1
            memory = _Memory(cache, *(each.at_least(room) for each in scratches))
            _encode(self._tables, memory, pretokens, added_ids, out, offsets)

        return encode


def _as_tokenizers_reads(scores: Array) -> Array:
    """Round each score as the JSON parser of the tokenizers library does, which can be a bit off.

    That parser rounds the digits to a float first, and then divides by a power of ten.
    """

    def read(text: str) -> float:
        digits, _, exponent = text.partition("e")
        whole, _, fraction = digits.partition(".")
        n_places = len(fraction) - int(exponent or 0)
        return (
            float(whole + fraction) / float(f"1e{n_places}") if 0 < n_places < 300 else float(text)
        )

    return np.array(list(map(read, map(repr, scores.tolist()))))


class _Tables(NamedTuple):
    trie: Nodes  # Of the reversed tokens, to find those that end at a position.
    # By ID plus 1. The first, for NO_TOKEN, is NaN and never wins. The last is an unknown symbol's.
    scores: Float64s
    has_32_bits: bool
    characters: bool  # Whether a symbol is a character, and not a byte.
    byte_ids: Int32s  # The tokens that an unknown character falls back on.
    unknown: int


class _Memory(NamedTuple):
    """For each position in a pre-token, the best path that ends there."""

    cache: Cache
    scores: Float64s
    lasts: Int64s  # The path's last token in the high half, and where it starts in the low half.
    resets: Float64s  # By how much SentencePiece lowers its sums at this position.


@kernel
def _encode(
    tables: _Tables,
    memory: _Memory,
    pretokens: Pretokens,
    added_ids: Int32s,
    out: Ids,
    offsets: Int64s,
) -> None:
    encode_documents(learn_each, _best_path, tables, memory, pretokens, added_ids, out, offsets)


@inline
def _best_path(
    tables: _Tables, memory: _Memory, text: Bytes, start: int, end: int, out: Ids, n: int
) -> int:
    # Constant flags make the compiler write a leaner loop for the commonest models.
    if tables.has_32_bits or tables.characters:
        _find_paths(tables, memory, text, start, end, tables.has_32_bits, tables.characters)
    else:
        _find_paths(tables, memory, text, start, end, False, False)
    return _write_path(tables, memory, text, start, end - start, out, n)


@inline
def _find_paths(
    tables: _Tables,
    memory: _Memory,
    text: Bytes,
    start: int,
    end: int,
    has_32_bits: bool,
    characters: bool,
) -> None:
    """Viterbi's algorithm. Among paths with one score, the one with the longest last token wins."""
    at = last_reset = 0
    memory.scores[0] = 0
    while at < end - start:
        symbol, at = at, utf8.decode(text, start + at, end)[1] - start if characters else at + 1
        for inside in range(symbol + 1, at):  # No path leads into a character.
            memory.scores[inside], memory.resets[inside] = np.nan, 0
        unknown = len(tables.scores) - 2
        best = _sum(memory, symbol, tables.scores[unknown + 1], has_32_bits, last_reset)
        last, origin = unknown << 32 | symbol, at - 1
        node = child_of(tables.trie, ROOT, text[start + origin])
        while node:
            token = tables.trie[node].token
            score = _sum(memory, origin, tables.scores[token + 1], has_32_bits, last_reset)
            last = select(score >= best, token << 32 | origin, last)
            best = score if score > best else best
            if not origin:
                break
            origin -= 1
            node = child_of(tables.trie, node, text[start + origin])
        memory.scores[at], memory.lasts[at] = best, last
        if has_32_bits:
            memory.resets[at] = 0
            if abs(best) > _RESET_AT:
                memory.scores[at], memory.resets[at], last_reset = 0, best, at


@inline
def _sum(memory: _Memory, origin: int, score: float, has_32_bits: bool, last_reset: int) -> float:
    """The score of the best path to `origin`, continued by a token with this score."""
    total = memory.scores[origin] + score
    if has_32_bits:
        total = np.float32(total)
        for at in range(origin + 1, last_reset + 1):
            total = np.float32(total - memory.resets[at])
    return total


@inline
def _write_path(
    tables: _Tables, memory: _Memory, text: Bytes, start: int, at: int, out: Ids, n: int
) -> int:
    """Follow the best path back from `at`, and write its tokens. Returns the new n."""
    first, unknown = n, len(tables.scores) - 2
    while at > 0:
        token, stop, at = memory.lasts[at] >> 32, at, memory.lasts[at] & 0xFFFFFFFF
        if token != unknown:
            set_id(out, n, token)
            n += 1
            continue
        while at > 0 and memory.lasts[at] >> 32 == unknown:
            at = memory.lasts[at] & 0xFFFFFFFF
        n = _write_unknown(tables, text, start + at, start + stop, out, n)
    for i in range((n - first) >> 1):
        token = get_id(out, first + i)
        set_id(out, first + i, get_id(out, n - 1 - i))
        set_id(out, n - 1 - i, token)
    return n


@inline
def _write_unknown(tables: _Tables, text: Bytes, start: int, end: int, out: Ids, n: int) -> int:
    """Write a run of unknown text, backwards: as its bytes' tokens, or as one unknown token."""
    for i in range(end - start):
        if tables.byte_ids[text[end - 1 - i]] == NO_TOKEN:
            set_id(out, n, tables.unknown)
            return n + (tables.unknown != NO_TOKEN)
        set_id(out, n + i, tables.byte_ids[text[end - 1 - i]])
    return n + end - start
