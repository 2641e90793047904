"""Extends a WordPiece or Unigram tokenizer, whose tokens need no merges to be reached.

A candidate is a run of the base's tokens within a word. If `std ##io` occurs 900 times, the token
`stdio` saves 900 tokens. The candidate that saves the most is added, and the words are cut again.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from bpestage.core.arrays import Ragged
from bpestage.core.progress import Advance
from bpestage.text.counts.counter import Counts
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.growth import Growth
from bpestage.training.learning import Learning
from bpestage.training.scripts import Scripts

Run = tuple[int, ...]

_LONGEST_RUN = 8  # A longer run is a candidate only if it is a whole word.
_LONGEST_WORD = 64  # In tokens.
_WORDS_PER_TOKEN, _FEWEST_WORDS, _MOST_WORDS = 25, 20_000, 200_000
_LEAD = 1  # How much a new token's score exceeds that of any other way to spell it.


def add_joined_tokens(
    growth: Growth, counts: Counts, learning: Learning, least_count: int, advance: Advance
) -> dict[int, int]:
    """Add tokens until the IDs or the recurring runs run out. Returns the new tokens' counts."""
    base, scripts = growth.vocabulary(), Scripts(learning.scripts)
    n_words = min(max(_WORDS_PER_TOKEN * growth.room, _FEWEST_WORDS), _MOST_WORDS)
    words, prefix = _Words(_costliest(base, counts, n_words)), base.pipeline.model.prefix_bytes
    spellings, added = dict(enumerate(base.tokens)), Counter[int]()
    while growth.room and (run := words.best()):
        spelling = b"".join([spellings[run[0]], *(spellings[i][len(prefix) :] for i in run[1:])])
        count, size = words.savings[run] // (len(run) - 1), len(base.pipeline.model.bare(spelling))
        is_allowed = size <= (learning.max_token_bytes or size) and (
            not learning.scripts or scripts.are_in(spelling)
        )
        is_taken = spelling in base.ids or base.pipeline.model.name_of(spelling) in base.named_ids
        if count >= least_count and is_allowed and not is_taken:
            token = growth.add_token(spelling)
            assert token is not None
            advance(token not in added)
            spellings[token] = spelling
            added[token] += count
            words.join(run, token)
    return added


def score_new_tokens(growth: Growth, counts: dict[int, int], n_tokens: int) -> None:
    """Give each new Unigram token the log of its frequency, or more if its pieces would beat that.

    No new score is below the base's lowest, since that decides the score of unknown text.
    """
    if not counts:
        return
    ids, scores = np.array(list(counts)), growth.vocabulary().scores.copy()
    scores[ids] = np.nan
    lowest = np.nanmin(scores)
    scores[ids] = [min(math.log(count / n_tokens), -_LEAD) for count in counts.values()]
    while True:
        scores[ids] = np.maximum(scores[ids].astype(np.float32), lowest)
        growth.score(scores)
        grown = growth.vocabulary()
        cuts = Encoder(grown).encode_pretokens(Ragged.of_bytes([grown.tokens[i] for i in ids]))
        beaten = [(i, cut) for i, cut in zip(ids, cuts, strict=True) if len(cut) > 1]
        raised = {i: scores[cut].sum() + _LEAD for i, cut in beaten}
        if not (raised := {i: score for i, score in raised.items() if scores[i] < score < 0}):
            return
        scores[list(raised)] = list(raised.values())


def _costliest(base: Vocabulary, counts: Counts, n_words: int) -> Iterator[tuple[Run, int]]:
    """The stretches of ordinary tokens in the words that could save the most, with their counts."""
    encoded = Encoder(base).encode_pretokens(counts.pretokens)
    costs = (encoded.lengths - 1) * counts.counts * (encoded.lengths <= _LONGEST_WORD)
    least = max(np.sort(costs)[-n_words:].min(initial=1 << 62), 1)
    # The counts come in no fixed order, so ties are broken by the words themselves.
    rows = sorted(
        np.flatnonzero(costs >= least).tolist(),
        key=lambda row: (-costs[row], counts.pretokens[row].tobytes()),
    )
    can_join = base.is_ordinary.tolist()
    for i in (i for i in (base.unknown_id, *base.added_ids.values()) if i >= 0):
        can_join[i] = False
    for row in rows[:n_words]:
        for joins, stretch in groupby(encoded[row].tolist(), can_join.__getitem__):
            if joins:
                yield tuple(stretch), int(counts.counts[row])


class _Words:
    """Words as tokens, with the number of tokens that joining each run would save."""

    def __init__(self, words: Iterator[tuple[Run, int]]) -> None:
        self._words = list(words)
        self.savings = Counter[Run]()
        self._by_pair: dict[Run, set[int]] = defaultdict(set)  # The words that have had a pair.
        for number in range(len(self._words)):
            self._enter(number, 1)
        self._queue = [(-saving, run) for run, saving in self.savings.items()]
        heapq.heapify(self._queue)

    def best(self) -> Run | None:
        """Take the run that saves the most out of the queue."""
        while self._queue:
            negated, run = heapq.heappop(self._queue)
            if self.savings[run] == -negated:
                return run
            if 0 < self.savings[run] < -negated:
                heapq.heappush(self._queue, (-self.savings[run], run))
        return None

    def join(self, run: Run, token: int) -> None:
        new_runs = set()
        for number in list(self._by_pair[run[:2]]):
            word, count = self._words[number]
            if (joined := _replaced(word, run, token)) != word:
                self._enter(number, -1)
                self._words[number] = joined, count
                self._enter(number, 1)
                new_runs |= {each for each in _runs(joined) if token in each}
        for each in new_runs:
            heapq.heappush(self._queue, (-self.savings[each], each))

    def _enter(self, number: int, sign: int) -> None:
        word, count = self._words[number]
        for run in _runs(word):
            self.savings[run] += sign * count * (len(run) - 1)
        for pair in pairwise(word) if sign > 0 else ():
            self._by_pair[pair].add(number)


def _runs(word: Run) -> Iterator[Run]:
    """The candidates in a word. Overlapping copies of a run, as in `====`, count once."""
    ends: dict[Run, int] = {}
    for start in range(len(word) - 1):
        for stop in range(start + 2, min(start + _LONGEST_RUN, len(word)) + 1):
            if ends.get(run := word[start:stop], 0) <= start:
                ends[run] = stop
                yield run
    if len(word) > _LONGEST_RUN:
        yield word


def _replaced(word: Run, run: Run, token: int) -> Run:
    joined, at = [], 0
    while at < len(word):
        matches = word[at : at + len(run)] == run
        joined.append(token if matches else word[at])
        at += len(run) if matches else 1
    return tuple(joined)
