"""Training is a list of phases. Each phase adds to the vocabulary that the earlier ones left.

    inherit and prune a base -> fix a layout's bands -> add the bytes -> add the seeds
    -> learn merges -> learn superwords

Any phase may be absent, so they combine freely. Then `finish` cuts the vocabulary to a size and
adds the special tokens. It is a separate step because one training can serve several sizes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bpestage.core.budget import Budget
from bpestage.core.errors import InputError, excerpt, warn
from bpestage.core.progress import Advance
from bpestage.text.pipeline import Pipeline
from bpestage.tokenizer.token_kinds import BYTE, FIXED, SPECIAL
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.design.layout import Layout
from bpestage.training.growth import Growth
from bpestage.training.learning import Learning
from bpestage.training.merging import (
    add_characters,
    add_merges,
    add_merges_by_parity,
    as_tokens,
)
from bpestage.training.mixture import Mixture
from bpestage.training.pruning import least_useful, without

Phase = Callable[[Growth], None]


def grow(
    corpus: Mixture,
    learning: Learning,
    budget: Budget,
    *,
    base: Vocabulary | None = None,
    layout: Layout | None = None,
    advance: Advance = lambda _: None,
) -> Vocabulary:
    """Run the phases, and return a vocabulary of up to `learning.size` IDs.

    Without superwords, the vocabulary for a smaller size is a prefix of this one.
    """
    phases: list[Phase] = []
    if base:
        phases.append(partial(inherit, base, corpus, learning))
    if layout:
        phases.append(partial(fix_bands, layout))
    if not base:
        phases.append(add_bytes)
    if layout:
        phases += [partial(check_bands, layout), partial(add_seeds, layout.seeds)]
    if learning.add_tokens != 0:
        phases.append(partial(learn, corpus, learning, budget, advance))
    if learning.superwords:
        from bpestage.training.superwords import learn_superwords

        phases.append(
            partial(learn_superwords, learning.superwords, corpus, learning, budget, advance)
        )
        phases += [partial(check_bands, layout)] if layout else []

    growth = Growth(learning.size, Pipeline(normalize=learning.normalize, split=learning.split))
    for phase in phases:
        phase(growth)
    if learning.prune and growth.n_free:
        warn(f"{growth.n_free:,} of the pruned IDs got no new token, and are reserved")
    return growth.vocabulary()


def inherit(base: Vocabulary, corpus: Mixture, learning: Learning, growth: Growth) -> None:
    """Start from the base, without its pruned tokens.

    Every token keeps its ID, unless no tokens will be added. Then later IDs move down to close the
    gaps.
    """
    pruned = least_useful(base, corpus.mixed(), learning.prune) if learning.prune else []
    closes_gaps = learning.add_tokens == 0
    growth.start_from(without(base, pruned, closes_gaps), free=[] if closes_gaps else pruned)


def fix_bands(layout: Layout, growth: Growth) -> None:
    """Put the layout's tokens at their IDs. IDs outside the bands stay free for learned tokens.

    From here on, a pre-token that equals a token gets its ID without merging.
    """
    growth.reserve_up_to(layout.end)
    for band in layout.bands:
        growth.assign(set(range(band.first, band.last + 1)).difference(band.freed), band.name)
        for token, i in band.tokens:
            growth.put(i, token.encode(), SPECIAL if band.special else FIXED, band.name)
    growth.take_whole_pretokens()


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


def finish(grown: Vocabulary, size: int, specials: list[str]) -> Vocabulary:
    """Cut a vocabulary so that it has `size` IDs once these special tokens follow it."""
    cut = grown.first(size - len(specials))
    for name in specials:
        if name.encode() in cut.ids:
            raise InputError(f"special token {excerpt(name)} is already an ordinary token")
    vocabulary = cut.with_specials(specials)
    if len(vocabulary) < size:
        warn(
            f"the corpus ran out of pairs after {np.count_nonzero(cut.merges.count):,} merges,"
            f" so the vocabulary has {len(vocabulary):,} IDs, not {size:,}"
        )
    return vocabulary
