"""Prunes a base's tokens, and keeps every remaining token reachable."""

import heapq
from collections import Counter, defaultdict
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bpestage.bpe.merges import Merges, merge_steps
from bpestage.core.errors import InputError
from bpestage.text.counts.counter import Counts
from bpestage.text.model_settings import BPE
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import LEARNED, RESERVED, placeholder
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.learning import Learning
from bpestage.training.scripts import Scripts
from bpestage.training.template_tokens import needed_by
from bpestage.training.unused import needed_tokens


class Pruned(NamedTuple):
    ids: list[int]
    n_unseen: int  # How many of these tokens never occur in the corpus.


def choose_pruned(base: Vocabulary, counts: Counts, learning: Learning) -> Pruned:
    """Choose the unused tokens, `learning.prune` tokens, or those of `learning.pruned_scripts`."""
    encoded = Encoder(base).encode_pretokens(counts.pretokens)
    totals = np.zeros(len(base), np.int64)
    np.add.at(totals, encoded.values, np.repeat(counts.counts, encoded.lengths))
    kept = {*base.added_ids.values(), base.unknown_id, *needed_by(learning.templates, base)}
    if len(base.scores):  # The lowest score decides that of unknown text.
        kept.add(int(np.nanargmin(base.scores)))
    if learning.prunes_unused:
        kept = needed_tokens(base, counts.pretokens, encoded, kept)
    learned = set(base.of_kinds(LEARNED).tolist()) - kept
    pruned = (
        learned if learning.prunes_unused else _rarest(base, learned, totals.tolist(), learning)
    )
    return Pruned(sorted(pruned), int(np.count_nonzero(totals[list(pruned)] == 0)))


def _rarest(base: Vocabulary, learned: set[int], uses: list[int], learning: Learning) -> set[int]:
    """Drop the rarest token that no remaining merge uses, again and again.

    Of equally rare tokens, the one that the base ranks last goes first. In BPE, its occurrences
    pass to the tokens that its text then encodes to.
    """
    ranks, ages = base.merges.ranks(), _first_ranks(base)
    operands: dict[int, list[int]] = defaultdict(list)
    for left, right, token, _ in base.merges.rows():
        operands[token] += left, right
    users = Counter(part for parts in operands.values() for part in parts)
    model = base.pipeline.model
    if is_bpe := model.algorithm == BPE:
        unmerged = Encoder(base.unmerged()).encode_pretokens(base.spelled)
        n_symbols = unmerged.lengths.tolist()
    else:
        bare = map(model.bare, base.tokens)
        n_symbols = [
            len(each.decode(errors="ignore") if model.characters else each) for each in bare
        ]
    can_go = _candidates(base, learned, n_symbols, learning)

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
        for part in merge_steps(unmerged[token].tolist(), ranks)[1] if count and is_bpe else ():
            uses[part] += count
        for part in operands[token]:
            users[part] -= 1
            if part in can_go and not users[part]:
                heapq.heappush(leaves, entry(part))
    if len(pruned) < learning.prune:
        raise InputError(f"prune: the tokenizer has only {len(pruned):,} tokens that can go")
    return set(pruned)


def _candidates(
    base: Vocabulary, learned: set[int], n_symbols: list[int], learning: Learning
) -> set[int]:
    """The tokens that may be dropped. `n_symbols` gives each token's length before merging."""
    if not learning.pruned_scripts:
        return {i for i in learned if n_symbols[i] > 1}
    # A SentencePiece model's single characters can go too, if it can spell them in bytes.
    scripts, has_bytes = Scripts(learning.pruned_scripts), not base.lacks_bytes
    replaceable = {i for i in learned if n_symbols[i] > 1 or has_bytes}
    return {i for i in replaceable if scripts.are_in(base.tokens[i])}


def _first_ranks(base: Vocabulary) -> list[int]:
    """The rank of the first merge that makes each token. Without one, that of the ID before it.

    A Unigram's tokens rank by their scores.
    """
    if len(base.scores):
        return np.argsort(np.argsort(-base.scores, kind="stable")).tolist()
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
    merges = base.merges
    kept = stays[merges.left] & stays[merges.right] & stays[merges.token]
    columns = (new_ids[column[kept]] for column in (merges.left, merges.right, merges.token))
    rows = [
        row if stays[i] else (placeholder(i), RESERVED, "")
        for i, row in enumerate(zip(base.tokens, base.kinds, base.bands, strict=True))
        if stays[i] or not closes_gaps
    ]
    tokens, kinds, bands = map(list, zip(*rows, strict=True))
    left, right, token = columns
    scores = base.scores
    if len(scores):
        # In tokenizer.json the model ends at its last score, and no reserved ID may lie beyond.
        is_last = np.arange(len(base)) == np.flatnonzero(~np.isnan(scores))[-1]
        scores = scores[stays] if closes_gaps else np.where(stays | is_last, scores, np.nan)
    return Vocabulary(
        tokens,
        kinds,
        bands,
        base.pipeline,
        Merges.of_columns(left, right, token, merges.count[kept]),
        scores,
    )
