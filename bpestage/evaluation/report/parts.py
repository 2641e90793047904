"""The figures of each named part of the text, and how they differ between parts and tokenizers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bpestage.core.arrays import Array
from bpestage.evaluation.report.figures import ratio
from bpestage.evaluation.report.text import Part


def rates(part: Part, tokens: Array) -> dict[str, Any]:
    """One part's tokens and rates. `tokens` has a count for each document of the whole text."""
    own = tokens[part.documents]
    return {
        "tokens": int(own.sum()),
        "bytes_per_token": _estimate(part, part.sizes, own),
        "tokens_per_word": _estimate(part, own, part.words),
    }


def advantage(part: Part, tokens: Array, others: Array) -> dict[str, Any]:
    """A tokenizer's bytes per token on this part, divided by another tokenizer's."""
    return _estimate(part, others[part.documents], tokens[part.documents])


def inequality(parts: Mapping[str, Mapping[str, Any]]) -> dict[str, Any] | None:
    known = {name: each["bytes_per_token"]["value"] for name, each in parts.items()}
    known = {name: rate for name, rate in known.items() if rate}
    if len(known) < 2:
        return None
    best, worst = max(known, key=known.__getitem__), min(known, key=known.__getitem__)
    costs = 1 / np.array(list(known.values()))
    return {
        "best": best,
        "worst": worst,
        "ratio": ratio(known[best], known[worst]),
        "gini": ratio(np.abs(costs[:, None] - costs).mean(), 2 * costs.mean()),
    }


def _estimate(part: Part, above: Array, below: Array) -> dict[str, Any]:
    return {
        "value": ratio(above.sum(), below.sum()),
        "interval": part.bootstrap.interval(above, below),
    }
