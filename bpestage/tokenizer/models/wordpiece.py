"""The WordPiece model: the longest token again and again, or else one unknown token for it all."""

from functools import partial
from typing import NamedTuple

from bpestage.core.arrays import Bytes, Int32s, Int64s, as_bytes
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.ids import Ids, set_id
from bpestage.core.jit.utf8 import is_continuation
from bpestage.text.automaton import NO_TOKEN, ROOT, Nodes, child_of, trie_of
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.tokenizer.pretoken_cache import Cache, new_cache
from bpestage.tokenizer.pretoken_encoding import Worker, encode_documents, learn_each
from bpestage.tokenizer.vocabulary import Vocabulary


class WordPiece:
    seams = None

    def __init__(self, vocabulary: Vocabulary) -> None:
        model = vocabulary.pipeline.model
        self._tables = _Tables(
            trie_of(vocabulary.ids),
            as_bytes(model.prefix_bytes),
            vocabulary.unknown_id,
            model.max_word_characters,
            model.characters,
        )

    def new_worker(self) -> Worker:
        return partial(_encode, self._tables, _Memory(new_cache()))


def longest_matches(
    vocabulary: Vocabulary, text: bytes, continues: bool = False
) -> tuple[list[int], bytes]:
    """Match a short text in plain Python. Returns the tokens, and the rest that none matches.

    Under `continues`, the text is the middle of a word.
    """
    known, prefix, tokens = vocabulary.ids, vocabulary.pipeline.model.prefix_bytes, list[int]()
    while text:
        start = prefix if tokens or continues else b""
        if not (size := next((n for n in range(len(text), 0, -1) if start + text[:n] in known), 0)):
            break
        tokens.append(known[start + text[:size]])
        text = text[size:]
    return tokens, text


class _Tables(NamedTuple):
    trie: Nodes
    prefix: Bytes
    unknown: int
    max_symbols: int
    counts_characters: bool  # Whether a symbol is a character, and not a byte.


class _Memory(NamedTuple):
    cache: Cache


@kernel
def _encode(
    tables: _Tables,
    memory: _Memory,
    pretokens: Pretokens,
    added_ids: Int32s,
    out: Ids,
    offsets: Int64s,
) -> None:
    encode_documents(learn_each, _match, tables, memory, pretokens, added_ids, out, offsets)


@inline
def _match(
    tables: _Tables, memory: _Memory, text: Bytes, at: int, end: int, out: Ids, n: int
) -> int:
    first, n_symbols, root = n, 0, ROOT
    for i in range(at, end if end - at > tables.max_symbols else at):
        n_symbols += not (tables.counts_characters and is_continuation(text[i]))
    while at < end:
        token, at = _longest(tables.trie, root, text, at, end)
        if token == NO_TOKEN or n_symbols > tables.max_symbols:
            set_id(out, first, tables.unknown)
            return first + 1
        set_id(out, n, token)
        n += 1
        for i in range(len(tables.prefix) if n == first + 1 else 0):
            root = child_of(tables.trie, root, tables.prefix[i]) if root else 0
    return n


@inline
def _longest(trie: Nodes, node: int, text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The longest token below `node` that the text continues with, and where it ends."""
    token, after = NO_TOKEN, at
    while node and at < end:
        node, at = child_of(trie, node, text[at]), at + 1
        if node and trie[node].token != NO_TOKEN:
            token, after = trie[node].token, at
    return token, after
