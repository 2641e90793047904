"""Grows a vocabulary by learning merges from counted pieces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bpestage.arrays import Array, Ragged
from bpestage.bpe.engine import Engine
from bpestage.bpe.merges import N_BYTES, Merges
from bpestage.counts.counter import Counts
from bpestage.errors import InputError
from bpestage.inputs.budget import Budget
from bpestage.inputs.limits import MAX_TOKEN_BYTES, MAX_VOCABULARY_BYTES
from bpestage.tokenizer.vocabulary import LEARNED, Vocabulary, byte_alphabet


class Growth:
    """A vocabulary that merges are added to. New tokens take the free IDs, then the next ones."""

    def __init__(self, base: Vocabulary, free_ids: Sequence[int], size: int) -> None:
        self._base = base
        self._tokens, self._kinds, self._bands = base.tokens[:], base.kinds[:], base.bands[:]
        self._rows = base.merges.rows()
        self._pairs = {row[:2] for row in self._rows}
        self._total_bytes = sum(map(len, base.tokens))
        self.ids = dict(base.ids)
        self.free_ids = [*range(size - 1, len(base) - 1, -1), *sorted(free_ids, reverse=True)]

    def add(self, left: int, right: int, count: int) -> int | None:
        """The merge's token, or None if that needs an ID and none is left."""
        spelling = self._tokens[left] + self._tokens[right]
        token = self.ids.get(spelling)  # One byte string has one ID.
        if token is None:
            if not self.free_ids:
                return None
            token = self.ids[spelling] = self.free_ids.pop()
            self._put(token, spelling)
        if (left, right) not in self._pairs:
            self._pairs.add((left, right))
            self._rows.append((left, right, token, count))
        return token

    def vocabulary(self) -> Vocabulary:
        lists = {"tokens": self._tokens[:], "kinds": self._kinds[:], "bands": self._bands[:]}
        return replace(self._base, merges=Merges.of_rows(self._rows), **lists)  # type: ignore[arg-type]

    def _put(self, token: int, spelling: bytes) -> None:
        self._total_bytes += len(spelling)
        if len(spelling) > MAX_TOKEN_BYTES or self._total_bytes > MAX_VOCABULARY_BYTES:
            raise InputError(
                f"the tokens pass the limit of {MAX_TOKEN_BYTES >> 20} MiB each or"
                f" {MAX_VOCABULARY_BYTES >> 20} MiB in all; set `max_token_bytes`"
            )
        self._tokens[token : token + 1] = [spelling]
        self._kinds[token : token + 1] = [LEARNED]
        self._bands[token : token + 1] = [""]


def learn(
    growth: Growth,
    counts: Counts,
    *,
    ties: str,
    max_token_bytes: int | None,
    budget: Budget,
    advance: Callable[[int], object] = lambda _: None,
) -> Vocabulary:
    """Encode the pieces with the merges so far, and learn more until IDs or pairs run out."""
    if counts.pieces.lengths @ counts.counts.astype(float) >= 2**61:
        raise InputError("the counts stand for more than the limit of 2^61 bytes")
    base = growth.vocabulary()
    id_of_symbol = _tie_order(base, ties)
    sequences = _as_symbols(counts.pieces, base, id_of_symbol)
    budget.check_training(len(sequences.values) + len(sequences))
    engine = Engine(
        sequences,
        len(growth.free_ids) + len(base) - N_BYTES,  # A merge that spells an old token takes no ID.
        weights=counts.counts,
        alphabet=len(base),
        symbol_sizes=np.array(list(map(len, base.tokens)))[id_of_symbol],
        max_size=max_token_bytes,
    )
    ids = id_of_symbol.tolist()
    for left, right, _, count in _rows(engine, advance):
        token = growth.add(ids[left], ids[right], count)
        if token is None:
            break
        ids.append(token)
    return growth.vocabulary()


def _rows(engine: Engine, advance: Callable[[int], object]) -> Iterator[tuple[int, int, int, int]]:
    for merges in engine.learn():
        yield from merges.rows()
        advance(len(merges))


def _tie_order(base: Vocabulary, ties: str) -> Array:
    """The IDs in the order that breaks ties."""
    order = np.arange(len(base))
    if ties == "huggingface":
        by_character = sorted(range(N_BYTES), key=byte_alphabet().__getitem__)
        order[np.sort(base.byte_ids)] = base.byte_ids[by_character]
    return order


def _as_symbols(pieces: Ragged, base: Vocabulary, id_of_symbol: Array) -> Ragged:
    symbol_of_id = np.argsort(id_of_symbol).astype(base.dtype)
    if len(base.merges) or base.whole_pieces:
        from bpestage.tokenizer.encoder import Encoder

        encoded = Encoder(base).encode_pieces(pieces)
        return Ragged(symbol_of_id[encoded.values], encoded.offsets)
    symbol_of_byte = symbol_of_id[base.byte_ids]
    if np.array_equal(symbol_of_byte, np.arange(N_BYTES)):
        return pieces
    return Ragged(symbol_of_byte[pieces.values], pieces.offsets)
