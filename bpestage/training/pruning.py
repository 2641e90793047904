"""Prunes a base's least useful tokens, and keeps every remaining token reachable."""

import heapq
from collections import Counter, defaultdict

import numpy as np

from bpestage.bpe.merges import Merges, merge_steps
from bpestage.core.errors import InputError
from bpestage.text.counts.counter import Counts
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import LEARNED, RESERVED, placeholder
from bpestage.tokenizer.vocabulary import Vocabulary


def least_useful(base: Vocabulary, counts: Counts, n: int) -> list[int]:
    """Choose `n` tokens to prune, and return their IDs.

    Each step takes the rarest token that no remaining merge uses, and of equally rare tokens the
    highest ID. Its occurrences pass to the tokens that its text then encodes to.
    """
    encoded = Encoder(base).encode_pretokens(counts.pretokens)
    totals = np.zeros(len(base), np.int64)
    np.add.at(totals, encoded.values, np.repeat(counts.counts, encoded.lengths))
    uses, rows, ranks = totals.tolist(), base.merges.rows(), base.merges.ranks()
    operands: dict[int, list[int]] = defaultdict(list)
    for left, right, token, _ in rows:
        operands[token] += left, right
    users = Counter(part for parts in operands.values() for part in parts)
    unmerged = Encoder(base.unmerged()).encode_pretokens(base.spelled)
    kept = {*base.added_ids.values(), base.alphabet.unknown}
    can_go = [
        kind == LEARNED and n > 1 and i not in kept
        for i, (kind, n) in enumerate(zip(base.kinds, unmerged.lengths.tolist(), strict=True))
    ]

    leaves = [(uses[i], -i) for i in range(len(base)) if can_go[i] and not users[i]]
    heapq.heapify(leaves)
    pruned: set[int] = set()
    while len(pruned) < n:
        if not leaves:
            raise InputError(f"prune: the tokenizer has only {len(pruned):,} tokens that can go")
        count, negated = heapq.heappop(leaves)
        token = -negated
        if count != uses[token]:  # Its count has grown since it was queued.
            heapq.heappush(leaves, (uses[token], negated))
            continue
        pruned.add(token)
        for pair in zip(operands[token][::2], operands[token][1::2], strict=True):
            ranks.pop(pair, None)
        for part in merge_steps(unmerged[token].tolist(), ranks)[1] if count else ():
            uses[part] += count
        for part in operands[token]:
            users[part] -= 1
            if can_go[part] and not users[part]:
                heapq.heappush(leaves, (uses[part], -part))
    return sorted(pruned)


def without(base: Vocabulary, pruned: list[int], closes_gaps: bool) -> Vocabulary:
    if not pruned:
        return base
    stays = np.ones(len(base), bool)
    stays[pruned] = False
    new_ids = np.cumsum(stays) - 1 if closes_gaps else np.arange(len(base))
    merges, kept = base.merges, stays[base.merges.token]
    columns = (new_ids[column[kept]] for column in (merges.left, merges.right, merges.token))
    rows = [
        row if stays[i] else (placeholder(i), RESERVED, "")
        for i, row in enumerate(zip(base.tokens, base.kinds, base.bands, strict=True))
        if stays[i] or not closes_gaps
    ]
    tokens, kinds, bands = map(list, zip(*rows, strict=True))
    left, right, token = columns
    return Vocabulary(
        tokens,
        kinds,
        bands,
        Merges.of_columns(left, right, token, merges.count[kept]),
        base.pipeline,
    )
