"""Prunes a base's tokens, and keeps every remaining token reachable."""

import heapq
from collections import Counter, defaultdict
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bpestage.bpe.merges import Merges, merge_steps
from bpestage.core.errors import InputError
from bpestage.text.counts.counter import Counts
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import LEARNED, RESERVED, placeholder
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.learning import Learning
from bpestage.training.scripts import Scripts
from bpestage.training.template_tokens import needed_by


class Pruned(NamedTuple):
    ids: list[int]
    n_unseen: int  # How many of these tokens never occur in the corpus.


def choose_pruned(base: Vocabulary, counts: Counts, learning: Learning) -> Pruned:
    """Choose `learning.prune` tokens to drop, or all that can go of `learning.pruned_scripts`.

    Each step takes the rarest token that no remaining merge uses, and of equally rare tokens the
    one that was merged last. Its occurrences pass to the tokens that its text then encodes to.
    """
    encoded = Encoder(base).encode_pretokens(counts.pretokens)
    totals = np.zeros(len(base), np.int64)
    np.add.at(totals, encoded.values, np.repeat(counts.counts, encoded.lengths))
    uses, ranks, ages = totals.tolist(), base.merges.ranks(), _first_ranks(base)
    operands: dict[int, list[int]] = defaultdict(list)
    for left, right, token, _ in base.merges.rows():
        operands[token] += left, right
    users = Counter(part for parts in operands.values() for part in parts)
    unmerged = Encoder(base.unmerged()).encode_pretokens(base.spelled)
    can_go = _candidates(base, unmerged.lengths.tolist(), learning)

    def entry(token: int) -> tuple[int, int, int]:
        return uses[token], -ages[token], -token

    leaves = sorted(entry(token) for token in can_go if not users[token])
    pruned: list[int] = []
    while leaves and (learning.pruned_scripts or len(pruned) < learning.prune):
        count, _, negated = heapq.heappop(leaves)
        token = -negated
        if count != uses[token]:  # Its count has grown since it was queued.
            heapq.heappush(leaves, entry(token))
            continue
        pruned.append(token)
        for pair in zip(operands[token][::2], operands[token][1::2], strict=True):
            ranks.pop(pair, None)
        for part in merge_steps(unmerged[token].tolist(), ranks)[1] if count else ():
            uses[part] += count
        for part in operands[token]:
            users[part] -= 1
            if part in can_go and not users[part]:
                heapq.heappush(leaves, entry(part))
    if len(pruned) < learning.prune:
        raise InputError(f"prune: the tokenizer has only {len(pruned):,} tokens that can go")
    return Pruned(sorted(pruned), int(np.count_nonzero(totals[pruned] == 0)))


def _candidates(base: Vocabulary, n_symbols: list[int], learning: Learning) -> set[int]:
    """The tokens that may be dropped. `n_symbols` gives each token's length before merging."""
    kept = {*base.added_ids.values(), base.unknown_id, *needed_by(learning.templates, base)}
    learned = set(base.of_kinds(LEARNED).tolist()) - kept
    if not learning.pruned_scripts:
        return {i for i in learned if n_symbols[i] > 1}
    # A SentencePiece model's single characters can go too, if it can spell them in bytes.
    scripts, has_bytes = Scripts(learning.pruned_scripts), not base.lacks_bytes
    replaceable = {i for i in learned if n_symbols[i] > 1 or has_bytes}
    return {i for i in replaceable if scripts.are_in(base.tokens[i])}


def _first_ranks(base: Vocabulary) -> list[int]:
    """The rank of the first merge that makes each token. Without one, that of the ID before it."""
    ranks = np.full(len(base), -1)
    made, first = np.unique(base.merges.token, return_index=True)
    ranks[made] = first
    return list(accumulate(ranks.tolist(), lambda before, own: before if own < 0 else own))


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
        base.pipeline,
        Merges.of_columns(left, right, token, merges.count[kept]),
    )
