"""From counts to a vocabulary, for the workflow and for `train` alike."""

from collections.abc import Callable
from dataclasses import replace

from bpestage.counts.counter import Counts
from bpestage.inputs.budget import Budget
from bpestage.inputs.layout import Layout
from bpestage.inputs.splits import Split
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.bands import start_from
from bpestage.training.learning import Growth, learn


def grow(
    counts: Counts,
    start: Vocabulary | Layout | None,
    budget: Budget,
    *,
    size: int,
    pattern: str,
    ties: str,
    max_token_bytes: int | None,
    min_count: int,
    advance: Callable[[int], object] = lambda _: None,
) -> Vocabulary:
    """A vocabulary of up to `size` IDs. Each smaller one is its beginning."""
    split = Split.of_pattern(pattern)
    if isinstance(start, Layout):
        growth = start_from(start, split, size)
    else:
        growth = Growth(replace(start or Vocabulary.of_bytes(split), split=split), [], size)
    counts = counts.where(counts.counts >= min_count)
    return learn(
        growth, counts, ties=ties, max_token_bytes=max_token_bytes, budget=budget, advance=advance
    )
