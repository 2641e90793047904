"""Training is a list of phases. Each phase adds to the vocabulary that the earlier ones left.

    inherit and prune a base -> fix a layout's bands -> add the bytes -> add the seeds
    -> learn merges, a Unigram model, or a base's further tokens -> learn superwords

Any phase may be absent, so they combine freely. Then `finish` cuts the vocabulary to a size and
adds the special tokens. It is a separate step because one training can serve several sizes.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bpestage.core.budget import Budget
from bpestage.core.errors import InputError, excerpt, warn
from bpestage.core.progress import Advance
from bpestage.text.model_settings import BPE, UNIGRAM
from bpestage.text.pipeline import Pipeline
from bpestage.tokenizer.token_kinds import BYTE, FIXED, SPECIAL
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.design.layout import Layout
from bpestage.training.growth import Growth
from bpestage.training.joining import add_joined_tokens, score_new_tokens
from bpestage.training.learning import Learning
from bpestage.training.merging import (
    add_characters,
    add_merges,
    add_merges_by_parity,
    as_tokens,
)
from bpestage.training.mixture import Mixture
from bpestage.training.placing import with_placed
from bpestage.training.pruning import Pruned, choose_pruned, without

Phase = Callable[[Growth], None]

_BYTES_PER_TOKEN = 4  # A guess is enough, for the frequency of a new token.


class Grown(NamedTuple):
    vocabulary: Vocabulary
    size: int  # The size that was asked for. The vocabulary is smaller if the pairs ran out.
    pruned: dict[str, int] | None  # The manifest's figures about the tokens that were dropped.


def grow(
    corpus: Mixture,
    learning: Learning,
    budget: Budget,
    *,
    base: Vocabulary | None = None,
    layout: Layout | None = None,
    advance: Advance = lambda _: None,
) -> Grown:
    """Run the phases, and return a vocabulary of up to `learning.size` IDs.

    `Recipe.is_prefix_of_larger` says when the vocabulary for a smaller size is a prefix of it.
    """
    phases: list[Phase] = []
    pruned, learns = Pruned([], 0), True
    prunes = learning.prune or learning.pruned_scripts or learning.prunes_unused
    if base:
        base = with_placed(base, learning)
        pruned = choose_pruned(base, corpus.mixed(), learning) if prunes else pruned
        size = learning.size or learning.size_of_extension(len(base), len(pruned.ids))
        learning, learns = replace(learning, size=size), size > len(base) - len(pruned.ids)
        shrinks = not layout and (size + learning.n_specials < len(base) or not learns)
        phases.append(partial(inherit, base, pruned.ids, size, shrinks))
    if layout:
        phases.append(partial(fix_bands, layout, learning.size))
    if not base:
        phases.append(add_bytes)
    if layout:
        phases += [partial(check_bands, layout), partial(add_seeds, layout.seeds)]
    if base and base.pipeline.model.algorithm != BPE:
        phases += [partial(join, corpus, learning, advance)] if learns else []
    elif learning.algorithm == UNIGRAM:
        from bpestage.training.unigram import learn_unigram

        phases.append(partial(learn_unigram, corpus, learning, budget, advance))
    elif learns or learning.superwords:
        phases.append(partial(learn, corpus, learning, budget, advance))
    if learning.superwords:
        from bpestage.training.superwords import learn_superwords

        phases.append(
            partial(learn_superwords, learning.superwords, corpus, learning, budget, advance)
        )
        phases += [partial(check_bands, layout)] if layout else []

    growth = Growth(
        learning.size, Pipeline(split=learning.split).with_normal_form(learning.normalize)
    )
    for phase in phases:
        phase(growth)
    if prunes and growth.n_free:
        warn(f"{growth.n_free:,} of the pruned IDs got no new token, and are reserved")
    figures = {"tokens": len(pruned.ids), "never_occurred": pruned.n_unseen} if prunes else None
    return Grown(growth.vocabulary(), learning.size, figures)


def inherit(base: Vocabulary, pruned: list[int], size: int, shrinks: bool, growth: Growth) -> None:
    """Start from the base, without its pruned tokens.

    Every token keeps its ID, unless the vocabulary shrinks. Then later IDs move down to close the
    gaps.
    """
    kept = without(base, pruned, closes_gaps=shrinks)
    if len(kept) > size:
        raise InputError(
            f"vocab_size: it is {len(kept) - size:,} too small for the tokenizer that it extends"
        )
    growth.start_from(kept, free=[] if shrinks else pruned)


def fix_bands(layout: Layout, size: int, growth: Growth) -> None:
    """Put the layout's tokens at their IDs. IDs outside the bands stay free for learned tokens.

    From here on, a pre-token that equals a token gets its ID without merging.
    """
    if layout.end > size:
        raise _no_room_for(layout.bands[-1].name, layout.end - size)
    growth.reserve_up_to(layout.end)
    for band in layout.bands:
        growth.assign(set(range(band.first, band.last + 1)).difference(band.freed), band.name)
        for token, i in band.tokens:
            if not growth.can_hold(i, token.encode()):
                raise InputError(f"special_tokens: the layout gives the ID {i} to {excerpt(token)}")
            growth.put(i, token.encode(), SPECIAL if band.special else FIXED, band.name)
    growth.take_whole_pretokens()


def _no_room_for(band: str, n_lacking: int) -> InputError:
    return InputError(
        f"vocab_size: it is {n_lacking:,} too small for the layout, up to band {band!r},"
        " and the tokenizer that it extends"
    )


def add_bytes(growth: Growth) -> None:
    """Append a token for each byte that has none yet, so that any text can be encoded."""
    for byte in (bytes([value]) for value in range(256)):
        if byte not in growth.ids:
            growth.put(len(growth), byte, BYTE)


def check_bands(layout: Layout, growth: Growth) -> None:
    declared = [(band.name, token, i) for band in layout.bands for token, i in band.tokens]
    encoded = growth.encode([token for _, token, _ in declared])
    for (band, token, i), ids in zip(declared, encoded, strict=True):
        if ids != [i]:
            raise InputError(
                f"band {band!r}: token {excerpt(token)} alone encodes to {ids}, not to its ID {i}"
            )


def add_seeds(seeds: list[str], growth: Growth) -> None:
    """Add merges that build each seed. They rank first, so no learned merge can break a seed."""
    for seed in seeds:
        while len(ids := growth.merged(seed.encode())) > 1:
            if growth.add_merge(ids[0], ids[1], count=0) is None:
                raise InputError(f"vocab_size leaves no room for the seed {excerpt(seed)}")


def learn(
    corpus: Mixture, learning: Learning, budget: Budget, advance: Advance, growth: Growth
) -> None:
    """Merge the commonest pair, again and again, until the IDs or the pairs run out."""
    growth.allow(learning.add_tokens)
    n_later = learning.superwords.n_tokens if learning.superwords else 0
    if growth.room < n_later:
        raise InputError(f"superwords: there is room for only {growth.room:,} learned tokens")
    growth.allow(growth.room - n_later)
    counts = corpus.mixed(learning.min_count)
    add_characters(growth, counts, learning)
    # Under superwords a fixed token may be inside a longer pre-token, so merges must reach it.
    by_merges_alone = n_later > 0
    if corpus.by_parity:
        parts = [
            as_tokens(each, growth, by_merges_alone) for each in corpus.common(learning.min_count)
        ]
        ratios = [part.portion.ratio or 1 for part in corpus.parts]
        add_merges_by_parity(growth, parts, ratios, learning, budget, advance)
    else:
        tokens = as_tokens(counts, growth, by_merges_alone)
        add_merges(growth, tokens, learning, budget, advance, corpus.least_count)


def join(corpus: Mixture, learning: Learning, advance: Advance, growth: Growth) -> None:
    """Add the tokens that save the most to a WordPiece or Unigram base."""
    growth.allow(learning.add_tokens)
    counts, has_scores = corpus.mixed(learning.min_count), len(growth.vocabulary().scores) > 0
    n_tokens = counts.total // _BYTES_PER_TOKEN + 1
    added = add_characters(growth, counts, learning)
    if has_scores:
        score_new_tokens(growth, added, n_tokens)
    added = add_joined_tokens(growth, counts, learning, corpus.least_count, advance)
    if has_scores:
        score_new_tokens(growth, added, n_tokens)


def finish(grown: Grown, vocab_size: int | None, specials: list[str]) -> Grown:
    """Append these special tokens, after cutting the vocabulary to make `vocab_size` in all."""
    size = vocab_size or grown.size + len(specials)
    lost = grown.vocabulary.bands[size - len(specials) :]
    if in_bands := [i for i, band in enumerate(lost) if band]:
        raise _no_room_for(lost[in_bands[-1]], in_bands[-1] + 1)
    cut = grown.vocabulary.first(size - len(specials))
    for name in specials:
        if name.encode() in cut.ids:
            raise InputError(f"special token {excerpt(name)} is already an ordinary token")
    vocabulary = cut.with_specials(specials)
    if len(vocabulary) < size:
        n_merges = np.count_nonzero(cut.merges.count)
        what = (
            "recurring strings"
            if cut.pipeline.model.algorithm != BPE
            else f"pairs after {n_merges:,} merges"
        )
        warn(
            f"the corpus ran out of {what},"
            f" so the vocabulary has {len(vocabulary):,} IDs, not {size:,}"
        )
    return Grown(vocabulary, size, grown.pruned)
