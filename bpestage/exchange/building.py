"""Builds a vocabulary from another tool's definition."""

import numpy as np

from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged, as_bytes, offsets_of
from bpestage.core.errors import InputError, excerpt
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.utf8 import is_continuation
from bpestage.core.strings import utf8
from bpestage.exchange.definition import Definition, NamedMerges
from bpestage.text.counts import pretoken_table as pt
from bpestage.text.counts.counter import table_of, values_of
from bpestage.text.counts.pretoken_table import PretokenTable
from bpestage.tokenizer.token_kinds import ORDINARY
from bpestage.tokenizer.vocabulary import Vocabulary, padded

_NEVER = 1 << 40
_MAX_RANKED_BYTES = 1 << 13  # Finding a token's merge is quadratic in its size.


def vocabulary_of(definition: Definition, origin: object) -> Vocabulary:
    tokens, kinds = definition.tokens, definition.kinds
    merges, scores = Merges.of_rows([]), padded(definition.scores, len(tokens))
    if definition.merges:
        merges = _named(definition.merges, definition.pipeline.model.prefix, origin)
    elif definition.ranking:
        merges = _derived(definition, origin)
    bands = [""] * len(tokens)
    return Vocabulary(tokens, kinds, bands, definition.pipeline, merges, scores).check(origin)


def _named(named: NamedMerges, prefix: str, origin: object) -> Merges:
    names = _in_utf8("".join(named.ids), list(map(len, named.ids)))
    ids, is_named = np.fromiter(named.ids.values(), np.int64), names.lengths > 0
    table = table_of(names.where(is_named), ids[is_named])
    halves = _in_utf8(named.halves, named.sizes)
    left, right = values_of(table, halves).reshape(-1, 2).T
    joined = Ragged(halves.values, halves.offsets[::2])
    if n_skipped := len(utf8(prefix)):  # The right half loses its prefix.
        rows = halves.to_bytes()
        joined = Ragged.of_bytes(
            [a + b[n_skipped:] for a, b in zip(rows[::2], rows[1::2], strict=True)]
        )
    token = values_of(table, joined)
    if (is_unknown := (left | right | token) < 0).any():
        rank = int(is_unknown.argmax())
        pair = [each.tobytes().decode(errors="replace") for each in halves[2 * rank : 2 * rank + 2]]
        raise InputError(
            f"{origin}: merge {rank}, {excerpt(pair)}, uses a token that is not in the vocabulary"
        )
    pairs = (left << 32) | right
    if not np.diff(np.sort(pairs)).all():  # As in tokenizers, a repeated pair's last rank wins.
        kept = np.sort(len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1])
        left, right, token = left[kept], right[kept], token[kept]
    return Merges.of_columns(left, right, token, np.zeros(len(token)))


def _in_utf8(text: str, sizes: list[int]) -> Ragged:
    """Encode the text as UTF-8, cut into rows of `sizes` characters."""
    data = as_bytes(utf8(text))
    starts = np.append(np.flatnonzero((data & 0xC0) != 0x80), len(data))
    return Ragged(data, starts[offsets_of(sizes)])


def _derived(definition: Definition, origin: object) -> Merges:
    """Derive the merges for a tool that only ranks its tokens, such as tiktoken.

    Such a tool merges any two tokens that spell a third. But inside a token that does form, merging
    proceeds as it would on that token's text alone. So only the last pair that is left there can
    ever make the token, and one merge for each token is exact.
    """
    tokens, ranking = definition.tokens, np.array(definition.ranking, np.int64)
    ids = {
        tokens[i]: i for i, kind in enumerate(definition.kinds) if kind in ORDINARY and tokens[i]
    }
    if len(longest := max(ids, key=len, default=b"")) > _MAX_RANKED_BYTES:
        limit = f"{_MAX_RANKED_BYTES:,} bytes"
        raise InputError(f"{origin}: token {excerpt(longest)} is longer than the limit of {limit}")
    ranks = np.full(len(tokens), _NEVER, np.int64)
    ranks[ranking] = np.arange(len(ranking))
    spelled, halves = Ragged.of_bytes(tokens), np.full(2 * len(tokens), -1, np.int32)
    table, parts = (
        table_of(Ragged.of_bytes(list(ids)), np.array(list(ids.values()), np.int64)),
        np.empty(2 * len(longest) + 4, np.int64),
    )
    _find_halves(
        table,
        ranks,
        spelled.values,
        spelled.offsets,
        definition.pipeline.model.characters,
        parts,
        halves,
    )
    left, right = halves.reshape(-1, 2)[ranking].T
    forms = (left >= 0) & (right >= 0)
    return Merges.of_columns(left[forms], right[forms], ranking[forms], np.zeros(forms.sum()))


@kernel
def _find_halves(
    table: PretokenTable,
    ranks: Int64s,
    data: Bytes,
    offsets: Int64s,
    characters: bool,
    parts: Int64s,
    halves: Int32s,
) -> None:
    """For each token, find the two tokens that its last merge joins, and store them in `halves`.

    `parts` is scratch space. Symbol i starts at parts[2i], and parts[2i + 1] is the rank of joining
    it with the next symbol.
    """
    for token in range(len(ranks)):
        start, end, n = offsets[token], offsets[token + 1], 0
        for at in range(start, end if ranks[token] != _NEVER else start):
            parts[2 * n] = at
            n += not (characters and is_continuation(data[at]))
        parts[2 * n] = end
        for i in range(n - 1):
            parts[2 * i + 1] = _rank(table, ranks, data, parts[2 * i], parts[2 * i + 4])
        while n > 2:
            best = 0
            for i in range(1, n - 1):
                best = i if parts[2 * i + 1] < parts[2 * best + 1] else best
            if parts[2 * best + 1] == _NEVER:
                break
            for i in range(2 * best + 2, 2 * n):
                parts[i] = parts[i + 2]
            n -= 1
            for i in range(max(best - 1, 0), min(best + 1, n - 1)):
                parts[2 * i + 1] = _rank(table, ranks, data, parts[2 * i], parts[2 * i + 4])
        if n == 2:
            halves[2 * token] = _id(table, data, start, parts[2])
            halves[2 * token + 1] = _id(table, data, parts[2], end)


@inline
def _rank(table: PretokenTable, ranks: Int64s, data: Bytes, start: int, end: int) -> int:
    token = _id(table, data, start, end)
    return ranks[token] if token >= 0 else _NEVER


@inline
def _id(table: PretokenTable, data: Bytes, start: int, end: int) -> int:
    low, high = pt.key_of(data, start, end - start)
    return pt.value_of(table, low, high, data, start)
