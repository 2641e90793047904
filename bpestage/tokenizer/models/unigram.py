"""The Unigram model: of all ways to cut a pre-token into tokens, the one with the highest score.

Two ways often tie, such as `..` `.` and `.` `..`, and then the rounding of the sums decides. So the
scores are read and added exactly as the file's own reader does it.
"""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Float64s, Int32s, Int64s, Scratch
from bpestage.core.jit import inline, kernel, utf8
from bpestage.core.jit.ids import Ids, get_id, set_id
from bpestage.text.automaton import NO_TOKEN, ROOT, Nodes, child_of, trie_of
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.tokenizer.pretoken_cache import Cache, new_cache
from bpestage.tokenizer.pretoken_encoding import Worker, encode_documents, learn_each
from bpestage.tokenizer.token_kinds import FALLBACK
from bpestage.tokenizer.vocabulary import Vocabulary

_UNKNOWN_PENALTY = 10  # An unknown character scores this much less than the rarest token.
_RESET_AT = 100_000  # SentencePiece starts its sums again from 0 when they pass this.
_UNREACHED = -1


class Unigram:
    seams = None  # A cut would change how the sums are rounded.

    def __init__(self, vocabulary: Vocabulary) -> None:
        model, ids = vocabulary.pipeline.model, vocabulary.ids
        scores = np.append(vocabulary.scores, 0)
        if not model.follows_sentencepiece:
            scores = _as_tokenizers_reads(scores)
            # To that library, the text <0x41> spells the token of that byte too.
            ids = ids | {
                b"<0x%02X>" % vocabulary.tokens[i][0]: i for i in vocabulary.of_kinds(FALLBACK)
            }
        scores[-1] = np.nanmin(scores[:-1]) - _UNKNOWN_PENALTY
        self._tables = _Tables(
            trie_of(ids),
            scores.astype(np.float32).astype(float) if model.follows_sentencepiece else scores,
            model.follows_sentencepiece,
            model.characters,
            vocabulary.byte_ids,
            vocabulary.unknown_id,
        )

    def new_worker(self) -> Worker:
        cache, scores, tokens, starts = new_cache(), *map(Scratch, (float, np.int32, np.int32))

        def encode(pretokens: Pretokens, added_ids: Int32s, out: Ids, offsets: Int64s) -> None:
            room = len(pretokens.text) + 1
            memory = _Memory(cache, *(each.at_least(room) for each in (scores, tokens, starts)))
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
    trie: Nodes
    scores: Float64s  # By ID. The last is the score of an unknown symbol.
    has_32_bits: bool
    characters: bool  # Whether a symbol is a character, and not a byte.
    byte_ids: Int32s  # The tokens that an unknown character falls back on.
    unknown: int


class _Memory(NamedTuple):
    """For each position in a pre-token, the best path that ends there."""

    cache: Cache
    scores: Float64s
    tokens: Int32s  # The path's last token, as an index of `_Tables.scores`.
    starts: Int32s  # Where that token starts.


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
    """Viterbi's algorithm. Among paths with one score, the one with the longest last token wins."""
    size, at, reach = end - start, 0, 0
    for i in range(size + 1):
        memory.scores[i], memory.starts[i] = 0, _UNREACHED
    while at < size:
        if tables.has_32_bits and abs(memory.scores[at]) > _RESET_AT:
            for i in range(reach, at - 1, -1):
                memory.scores[i] = np.float32(memory.scores[i] - memory.scores[at])
        after = utf8.decode(text, start + at, end)[1] - start if tables.characters else at + 1
        node, stop, is_known = child_of(tables.trie, ROOT, text[start + at]), at + 1, False
        while node:
            if tables.trie[node].token != NO_TOKEN:
                _offer(tables, memory, tables.trie[node].token, at, stop)
                is_known, reach = is_known or stop == after, max(reach, stop)
            node = child_of(tables.trie, node, text[start + stop]) if stop < size else 0
            stop += 1
        if not is_known:
            _offer(tables, memory, len(tables.scores) - 1, at, after)
        at, reach = after, max(reach, after)
    return _write_path(tables, memory, text, start, size, out, n)


@inline
def _offer(tables: _Tables, memory: _Memory, token: int, start: int, stop: int) -> None:
    score = memory.scores[start] + tables.scores[token]
    if tables.has_32_bits:
        score = np.float32(score)
    if memory.starts[stop] == _UNREACHED or score > memory.scores[stop]:
        memory.scores[stop], memory.tokens[stop], memory.starts[stop] = score, token, start


@inline
def _write_path(
    tables: _Tables, memory: _Memory, text: Bytes, start: int, at: int, out: Ids, n: int
) -> int:
    """Follow the best path back from `at`, and write its tokens. Returns the new n."""
    first, unknown = n, len(tables.scores) - 1
    while at > 0:
        token, stop, at = memory.tokens[at], at, memory.starts[at]
        if token != unknown:
            set_id(out, n, token)
            n += 1
            continue
        while at > 0 and memory.tokens[at] == unknown:
            at = memory.starts[at]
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
