"""Training is a list of phases. Each adds to the vocabulary that those before it left.

    inherit a base -> fix a layout's bands -> add the bytes -> sow seeds -> learn merges

Any of them may have nothing to add, so they combine freely.
"""

from collections.abc import Callable
from functools import partial

from bpestage.counts.counter import Counts
from bpestage.errors import InputError, excerpt
from bpestage.inputs.budget import Budget
from bpestage.inputs.layout import Layout
from bpestage.inputs.recipe import Learning
from bpestage.tokenizer.vocabulary import BYTE, FIXED, SPECIAL, Vocabulary
from bpestage.training.growth import Growth
from bpestage.training.merging import best_merges

Phase = Callable[[Growth], None]
Advance = Callable[[int], object]  # Is told of so many more merges.


def grow(
    counts: Counts,
    learning: Learning,
    budget: Budget,
    *,
    base: Vocabulary | None = None,
    layout: Layout | None = None,
    advance: Advance = lambda _: None,
) -> Vocabulary:
    """A vocabulary of up to `learning.size` IDs. Each smaller one is its beginning."""
    phases: list[Phase] = []
    if base:
        phases.append(partial(inherit, base))
    if layout:
        phases.append(partial(fix_bands, layout))
    phases.append(add_bytes)
    if layout:
        phases += [partial(check_bands, layout), partial(sow, layout.seeds)]
    phases.append(partial(learn, counts, learning, budget, advance))

    growth = Growth(learning.size, learning.split)
    for phase in phases:
        phase(growth)
    return growth.vocabulary()


def inherit(base: Vocabulary, growth: Growth) -> None:
    """Every token keeps its ID, and every merge its rank."""
    growth.start_from(base)


def fix_bands(layout: Layout, growth: Growth) -> None:
    """A piece that equals a fixed token gets its ID. IDs outside the bands stay free."""
    growth.reserve_up_to(layout.end)
    for band in layout.bands:
        growth.assign(set(range(band.first, band.last + 1)).difference(band.freed), band.name)
        for token, i in band.tokens:
            growth.put(i, token.encode(), SPECIAL if band.special else FIXED, band.name)
    growth.take_whole_pieces()


def add_bytes(growth: Growth) -> None:
    """Those that have no token yet come next, so that any text can be encoded."""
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


def sow(seeds: list[str], growth: Growth) -> None:
    """Join what the earlier merges leave of each seed, so that no later merge can break it."""
    for seed in seeds:
        while len(ids := growth.merged(seed.encode())) > 1:
            if growth.add_merge(ids[0], ids[1], count=0) is None:
                raise InputError(f"vocab_size leaves no room for the seed {excerpt(seed)}")


def learn(
    counts: Counts, learning: Learning, budget: Budget, advance: Advance, growth: Growth
) -> None:
    """Merge the commonest pair, again and again, until the IDs or the pairs run out."""
    counts = counts.where(counts.counts >= learning.min_count)
    ids = list(range(len(growth)))  # By the engine's number for a token.
    for merges in best_merges(growth.vocabulary(), counts, learning, budget):
        for left, right, _, count in merges.rows():
            token = growth.add_merge(ids[left], ids[right], count)
            if token is None:
                return
            ids.append(token)
        advance(len(merges))
