"""Sets the merge engine to work on counted pieces.

The engine breaks ties by the lower symbol, and numbers each merge anew. So its symbols are the IDs
in the order of ties, and then one for each merge.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from bpestage.arrays import Array, Ragged
from bpestage.bpe.engine import Engine
from bpestage.bpe.merges import N_BYTES
from bpestage.counts.counter import Counts
from bpestage.errors import InputError
from bpestage.inputs.budget import Budget
from bpestage.inputs.recipe import Learning
from bpestage.inputs.text import byte_alphabet
from bpestage.inputs.token_kinds import ORDINARY
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.growth import Growth
from bpestage.training.scripts import Scripts

_UNMERGEABLE = 1 << 58  # As a size, it keeps a token out of every merge.


def add_merges(
    growth: Growth,
    counts: Counts,
    learning: Learning,
    budget: Budget,
    advance: Callable[[int], object],
) -> None:
    if counts.pieces.lengths @ counts.counts.astype(float) >= 2**61:
        raise InputError("the counts stand for more than the limit of 2^61 bytes")
    base = growth.vocabulary()
    ids = _tie_order(base, learning.ties)  # By symbol.
    sequences = _as_symbols(counts.pieces, base, ids)
    budget.check_training(len(sequences.values) + len(sequences))
    sizes = np.where(np.isin(base.kinds, ORDINARY), base.spelled.lengths, _UNMERGEABLE)
    engine = Engine(
        sequences,
        # More than there are IDs left, since a merge that spells an old token takes none.
        max(learning.size, len(base)),
        weights=counts.counts,
        alphabet=len(base),
        symbol_sizes=sizes[ids],
        max_size=learning.max_token_bytes or _UNMERGEABLE - 1,
    )
    scripts, spellings = Scripts(learning.scripts), [base.tokens[i] for i in ids.tolist()]
    id_of_symbol = ids.tolist()
    for merges in engine.learn(scripts.allowing(spellings) if learning.scripts else None):
        for left, right, _, count in merges.rows():
            token = growth.add_merge(id_of_symbol[left], id_of_symbol[right], count)
            if token is None:
                return
            id_of_symbol.append(token)
        advance(len(merges))


def add_characters(growth: Growth, counts: Counts, learning: Learning) -> None:
    """Where merging starts from characters, one that falls back on bytes needs a token first.

    They take at most half of the room, the commonest first.
    """
    base = growth.vocabulary()
    if not base.pipeline.characters:
        return
    scripts, found = Scripts(learning.scripts), Counter[str]()
    for piece, count in zip(counts.pieces.to_bytes(), counts.counts.tolist(), strict=True):
        for character in () if piece.isascii() else piece.decode(errors="ignore"):
            found[character] += count
    wanted = [
        character.encode()
        for character, count in sorted(found.items(), key=lambda row: (-row[1], row[0]))
        if count > 1 and (not learning.scripts or scripts.are_in(character.encode()))
    ]
    room = learning.add_tokens or learning.size - len(growth) + growth.n_free
    for spelling in [each for each in wanted if each not in growth.ids][: room // 2]:
        growth.add_token(spelling)


def _tie_order(base: Vocabulary, ties: str) -> Array:
    order = np.arange(len(base))
    if ties == "huggingface":
        by_character = base.byte_ids[sorted(range(N_BYTES), key=byte_alphabet().__getitem__)]
        present = by_character[by_character >= 0]
        order[np.sort(present)] = present
    return order


def _as_symbols(pieces: Ragged, base: Vocabulary, id_of_symbol: Array) -> Ragged:
    symbol_of_id, pipeline = np.argsort(id_of_symbol).astype(base.dtype), base.pipeline
    if len(base.merges) or pipeline.whole_pieces or pipeline.characters or base.lacks_bytes:
        from bpestage.tokenizer.encoder import Encoder

        encoded = Encoder(base).encode_pieces(pieces)
        return Ragged(symbol_of_id[encoded.values], encoded.offsets)
    symbol_of_byte = symbol_of_id[base.byte_ids]
    if np.array_equal(symbol_of_byte, np.arange(N_BYTES)):
        return pieces
    return Ragged(symbol_of_byte[pieces.values], pieces.offsets)
