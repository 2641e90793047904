"""Runs the merge engine on counted pre-tokens, and adds its merges to a vocabulary.

The engine breaks ties by the lower symbol, and gives every merge a new symbol. So its symbols
differ from the vocabulary's IDs. They are the existing IDs in tie-breaking order, followed by one
symbol for each merge.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bpestage.bpe.engine import Engine
from bpestage.bpe.merges import N_BYTES, Merges
from bpestage.bpe.word_cap import NO_CAP, WordCap
from bpestage.core.arrays import Array, Ragged
from bpestage.core.budget import Budget
from bpestage.core.progress import Advance
from bpestage.core.strings import byte_alphabet
from bpestage.text.counts.counter import Counts
from bpestage.text.model_settings import BPE
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.growth import Growth
from bpestage.training.learning import Learning
from bpestage.training.scripts import Scripts

_UNMERGEABLE = 1 << 58  # A size so large that it keeps a token out of every merge.


def add_merges(
    growth: Growth,
    counts: Counts,
    learning: Learning,
    budget: Budget,
    advance: Advance,
    min_count: int,
    max_words: int = 0,
) -> None:
    """Learn merges, and add them to `growth`. `counts` holds IDs, as `as_tokens` gives them."""
    symbols = _Symbols(growth, learning)
    budget.check_training(counts.cells)
    cap = (
        WordCap.of(max_words, Ragged.of_bytes(symbols.spellings), symbols.n_merges)
        if max_words
        else NO_CAP
    )
    symbols.take(symbols.engine(counts, min_count).learn(symbols.allows, cap), advance)


def add_merges_by_parity(
    growth: Growth,
    parts: Sequence[Counts],
    ratios: Sequence[float],
    learning: Learning,
    budget: Budget,
    advance: Advance,
) -> None:
    from bpestage.bpe.parity import Contestant, learn_by_parity

    symbols, lengths = _Symbols(growth, learning), growth.vocabulary().spelled.lengths
    budget.check_training(sum(part.cells for part in parts))
    contestants = []
    for part, ratio in zip(parts, ratios, strict=True):
        n_bytes = lengths[part.pretokens.values] @ np.repeat(part.counts, part.pretokens.lengths)
        state = symbols.engine(part, min_count=1).indexed(symbols.allows)
        contestants.append(Contestant(state, int(n_bytes), part.total, ratio))
    symbols.take(learn_by_parity(contestants), advance)


class _Symbols:
    def __init__(self, growth: Growth, learning: Learning) -> None:
        self._growth, base = growth, growth.vocabulary()
        self._ids = _tie_order(base, learning.ties)  # The ID of each symbol.
        sizes = np.where(base.is_ordinary, base.spelled.lengths, _UNMERGEABLE)
        self._sizes, self._max_size = sizes[self._ids], learning.max_token_bytes
        self._dtype = base.dtype
        # More merges than there are IDs left, since a merge that spells an old token takes no ID.
        self.n_merges = max(learning.size, len(base))
        self.spellings = [base.tokens[i] for i in self._ids.tolist()]
        self.allows = (
            Scripts(learning.scripts).allowing(self.spellings) if learning.scripts else None
        )

    def engine(self, tokens: Counts, min_count: int) -> Engine:
        sequences, symbol_of_id = tokens.pretokens, np.argsort(self._ids).astype(self._dtype)
        if np.any(np.diff(self._ids) < 0):
            sequences = Ragged(symbol_of_id[sequences.values], sequences.offsets)
        return Engine(
            sequences,
            self.n_merges,
            weights=tokens.counts,
            alphabet=len(self._ids),
            symbol_sizes=self._sizes,
            max_size=self._max_size or _UNMERGEABLE - 1,
            min_count=min_count,
        )

    def take(self, learned: Iterable[Merges], advance: Advance) -> None:
        """Add merges to the vocabulary until it is full."""
        id_of_symbol = self._ids.tolist()
        for merges in learned:
            for left, right, _, count in merges.rows():
                token = self._growth.add_merge(id_of_symbol[left], id_of_symbol[right], count)
                if token is None:
                    return
                id_of_symbol.append(token)
            advance(len(merges))


def add_characters(growth: Growth, counts: Counts, learning: Learning) -> dict[int, int]:
    """For a character-level base, add tokens for the corpus's characters that have none.

    Such characters are unknown, or fall back on bytes, which cannot merge. The commonest go first,
    and they take at most half of the room. Returns the new tokens' counts.
    """
    model = growth.vocabulary().pipeline.model
    if not model.characters:
        return {}
    scripts, found = Scripts(learning.scripts), Counter[str]()
    for pretoken, count in zip(counts.pretokens.to_bytes(), counts.counts.tolist(), strict=True):
        # In BPE, an ASCII character's fallback byte is a single token already.
        text = (
            ""
            if model.algorithm == BPE and pretoken.isascii()
            else pretoken.decode(errors="ignore")
        )
        for at, character in enumerate(text):
            found[model.prefix * (at > 0) + character] += count
    wanted = [
        (character.encode(), count)
        for character, count in sorted(found.items(), key=lambda row: (-row[1], row[0]))
        if count > 1 and (not learning.scripts or scripts.are_in(character.encode()))
    ]
    lacking = [each for each in wanted if each[0] not in growth.ids][: growth.room // 2]
    return {growth.add_token(spelling) or 0: count for spelling, count in lacking}


def _tie_order(base: Vocabulary, ties: str) -> Array:
    order = np.arange(len(base))
    if ties == "huggingface":
        by_character = base.byte_ids[sorted(range(N_BYTES), key=byte_alphabet().__getitem__)]
        present = by_character[by_character >= 0]
        order[np.sort(present)] = present
    return order


def as_tokens(counts: Counts, growth: Growth, by_merges_alone: bool) -> Counts:
    """Encode each counted pre-token with the vocabulary so far, and keep its count."""
    pretokens, base = counts.pretokens, growth.vocabulary()
    is_whole = base.pipeline.model.whole_pieces and not by_merges_alone
    pipeline = base.pipeline.with_model(whole_pieces=is_whole)
    if len(base.merges) or is_whole or pipeline.model.characters or base.lacks_bytes:
        from bpestage.tokenizer.encoder import Encoder

        pretokens = Encoder(replace(base, pipeline=pipeline)).encode_pretokens(pretokens)
    elif not np.array_equal(base.byte_ids, np.arange(N_BYTES)):
        pretokens = Ragged(base.byte_ids.astype(base.dtype)[pretokens.values], pretokens.offsets)
    return Counts(pretokens, counts.counts)
