"""Sets the merge engine to work on counted pieces."""

from collections.abc import Iterator

import numpy as np

from bpestage.arrays import Array, Ragged
from bpestage.bpe.engine import Engine
from bpestage.bpe.merges import N_BYTES, Merges
from bpestage.counts.counter import Counts
from bpestage.errors import InputError
from bpestage.inputs.budget import Budget
from bpestage.inputs.recipe import Learning
from bpestage.inputs.text import byte_alphabet
from bpestage.tokenizer.vocabulary import Vocabulary


def best_merges(
    base: Vocabulary, counts: Counts, learning: Learning, budget: Budget
) -> Iterator[Merges]:
    """The merges that follow those of `base`, in portions. Each makes the next number."""
    if counts.pieces.lengths @ counts.counts.astype(float) >= 2**61:
        raise InputError("the counts stand for more than the limit of 2^61 bytes")
    id_of_symbol = _tie_order(base, learning.ties)
    sequences = _as_symbols(counts.pieces, base, id_of_symbol)
    budget.check_training(len(sequences.values) + len(sequences))
    engine = Engine(
        sequences,
        # More than there are IDs left, since a merge that spells an old token takes none.
        max(learning.size, len(base)) - N_BYTES,
        weights=counts.counts,
        alphabet=len(base),
        symbol_sizes=np.array(list(map(len, base.tokens)))[id_of_symbol],
        max_size=learning.max_token_bytes,
    )
    number_of_symbol = np.append(id_of_symbol, len(base) + np.arange(learning.size))
    for merges in engine.learn():
        left, right = number_of_symbol[merges.left], number_of_symbol[merges.right]
        yield Merges.of_columns(left, right, merges.token, merges.count)


def _tie_order(base: Vocabulary, ties: str) -> Array:
    """The IDs in the order that breaks ties."""
    order = np.arange(len(base))
    if ties == "huggingface":
        by_character = sorted(range(N_BYTES), key=byte_alphabet().__getitem__)
        order[np.sort(base.byte_ids)] = base.byte_ids[by_character]
    return order


def _as_symbols(pieces: Ragged, base: Vocabulary, id_of_symbol: Array) -> Ragged:
    symbol_of_id = np.argsort(id_of_symbol).astype(base.dtype)
    if len(base.merges) or base.pipeline.whole_pieces:
        from bpestage.tokenizer.encoder import Encoder

        encoded = Encoder(base).encode_pieces(pieces)
        return Ragged(symbol_of_id[encoded.values], encoded.offsets)
    symbol_of_byte = symbol_of_id[base.byte_ids]
    if np.array_equal(symbol_of_byte, np.arange(N_BYTES)):
        return pieces
    return Ragged(symbol_of_byte[pieces.values], pieces.offsets)
