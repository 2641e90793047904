"""`prune: unused`: finds the tokens that a corpus needs, to be cut exactly as before."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from bpestage.bpe.merges import merge_steps
from bpestage.core.arrays import Ragged
from bpestage.text.model_settings import BPE, UNIGRAM, WORDPIECE
from bpestage.text.splits import Split
from bpestage.text.unicode.sets import CodeSet, named, scripts
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.models.wordpiece import longest_matches
from bpestage.tokenizer.vocabulary import Vocabulary

# SentencePiece adds a whole text's scores in 32 bits, so each sum may be off by half of this.
_ROUNDING = 0.008


def needed_tokens(
    base: Vocabulary, pretokens: Ragged, encoded: Ragged, also: Iterable[int]
) -> set[int]:
    """The tokens that decide how the `pretokens` are `encoded`, and those that other text needs.

    The tokens of `also` are needed anyway, and must stay reachable.
    """
    model = base.pipeline.model
    needed = {*np.unique(encoded.values).tolist(), *_characters(base, pretokens), *also}
    if model.characters and base.pipeline.split == Split("none"):
        # The corpus is counted by words, so the uses of a token that spans words are unknown.
        needed |= {i for token, i in base.ids.items() if b" " in token.lstrip(b" ")}
    if model.algorithm == BPE:
        needed |= set(_intermediates(base, needed))
    elif model.algorithm == WORDPIECE:
        # Without the matches that led to a dead end, a shorter match could make the word known.
        is_unknown = encoded.values[encoded.offsets[:-1]] == base.unknown_id
        words = pretokens.where(is_unknown & (pretokens.lengths <= 4 * model.max_word_characters))
        needed |= {i for word in words.to_bytes() for i in longest_matches(base, word)[0]}
    elif model.algorithm == UNIGRAM and model.follows_sentencepiece:
        needed |= set(_on_nearly_best_paths(base, pretokens))
    return needed


def _characters(base: Vocabulary, pretokens: Ragged) -> Iterator[int]:
    """The tokens that are one character of the corpus's scripts, or of those common to all."""
    text = pretokens.values.tobytes()
    found = CodeSet.of(set(text.decode(errors="ignore")))
    wanted = CodeSet.union([named("Common", "Inherited"), *(s for s in scripts() if s & found)])
    for token, i in base.ids.items():
        character = base.pipeline.model.bare(token).decode(errors="surrogateescape")
        if len(character) == 1 and ord(character) in wanted:
            yield i


def _intermediates(base: Vocabulary, tokens: set[int]) -> Iterator[int]:
    """The tokens that form on the way to these. A token forms in a text as it does alone."""
    ranks, made = base.merges.ranks(), base.merges.token.tolist()
    texts = Ragged.of_bytes([base.tokens[i] for i in tokens if i >= 0 and base.is_ordinary[i]])
    for symbols in Encoder(base.unmerged()).encode_pretokens(texts):
        yield from symbols.tolist()
        yield from (made[rank] for rank in merge_steps(symbols.tolist(), ranks)[0])


def _on_nearly_best_paths(base: Vocabulary, pretokens: Ragged) -> Iterator[int]:
    """The tokens of each way to cut a word that rounding could make the best in a long text."""
    ids, scores, longest = base.ids, base.scores.tolist(), int(base.sizes.max())
    for word in pretokens.to_bytes():
        edges = [
            (start, stop, ids[word[start:stop]])
            for start in range(len(word))
            for stop in range(start + 1, min(start + longest, len(word)) + 1)
            if word[start:stop] in ids
        ]
        yield from _near_the_best(edges, scores, word)


def _near_the_best(
    edges: list[tuple[int, int, int]], scores: list[float], word: bytes
) -> Iterator[int]:
    # A byte that no token covers is passed at a cost above that of any path.
    covered = {at for start, stop, _ in edges for at in range(start, stop)}
    steps = [(start, stop, scores[i]) for start, stop, i in edges]
    steps = sorted([*steps, *((at, at + 1, -1e3) for at in range(len(word)) if at not in covered)])
    before, after = [0.0, *[-math.inf] * len(word)], [*[-math.inf] * len(word), 0.0]
    for start, stop, score in steps:
        before[stop] = max(before[stop], before[start] + score)
    for start, stop, score in reversed(steps):
        after[start] = max(after[start], score + after[stop])
    least = before[-1] - _ROUNDING * len(word)
    return (i for start, stop, i in edges if before[start] + scores[i] + after[stop] >= least)
