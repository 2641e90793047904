"""Word BPE, the classroom form. The engine does the merging, but each pair is picked here.

A tie goes to the pair whose joined text sorts first, and a count of 1 is enough.
"""

import heapq
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bpestage.bpe.engine import Engine
from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Ragged, offsets_of
from bpestage.core.errors import InputError

MAX_SPELLED = 1 << 28  # Characters in all tokens and candidates together.


class WordModel(NamedTuple):
    tokens: list[str]  # By ID: the text's characters in order, then the merged ones.
    merges: Merges
    remaining: list[str]  # The distinct tokens left in the text, sorted.


def merge_words(counts: Mapping[str, int], max_merges: int) -> WordModel:
    codes = np.frombuffer("".join(counts).encode("utf-32-le"), np.uint32)
    alphabet = np.flatnonzero(np.bincount(codes))
    words = Ragged(
        np.searchsorted(alphabet, codes).astype(np.int32), offsets_of(list(map(len, counts)))
    )
    tokens, max_merges = list(map(chr, alphabet.tolist())), min(max_merges, len(codes))
    weights = np.array(list(counts.values()), np.int64)
    engine = Engine(words, max_merges, weights=weights, alphabet=len(tokens), min_count=1)

    queue: list[tuple[int, str, int, int, int]] = []
    rows: list[tuple[int, int, int, int]] = []
    spelled = 0
    new_pairs = engine.start_by_hand()
    while len(rows) < max_merges:
        for pair, left, right, count in new_pairs:
            heapq.heappush(queue, (-count, tokens[left] + tokens[right], pair, left, right))
            spelled += len(tokens[left]) + len(tokens[right])
        if spelled > MAX_SPELLED:
            raise InputError(
                f"after {len(rows):,} merges the tokens pass the limit of"
                f" {MAX_SPELLED:,} characters"
            )
        # A count only falls, so an entry that is still right is the best one.
        while queue and -queue[0][0] != (count := engine.count_of(queue[0][2])):
            outdated = heapq.heappop(queue)
            if count:
                heapq.heappush(queue, (-count, *outdated[1:]))
        if not queue:
            break
        _, text, pair, left, right = heapq.heappop(queue)
        rows.append((left, right, len(tokens), count))
        tokens.append(text)
        new_pairs = engine.merge_by_hand(pair)
    remaining = np.flatnonzero(np.bincount(engine.sequences().values))
    return WordModel(tokens, Merges.of_rows(rows), sorted(tokens[token] for token in remaining))
