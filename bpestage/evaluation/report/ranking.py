"""Ranks tokenizers by what the text costs under each: in tokens, or in a language model's bits."""

from collections.abc import Mapping, Sequence
from math import hypot
from typing import Any

from bpestage.core.arrays import Array
from bpestage.evaluation.report.figures import ratio
from bpestage.evaluation.report.intervals import Bootstrap

_MOST_LOSSES = 0.001  # As a share of the tokens. Dropping more text would buy a better rank.


def ranking(
    tokenizers: Sequence[Mapping[str, Any]],
    measure: str,
    costs: Sequence[Array],
    seed_margin: float | None = 0.0,
) -> dict[str, Any]:
    """Return the `ranking` of metrics.json.

    `costs` has each tokenizer's cost of each document. `seed_margin` is how far the ratio of two
    costs may be off because of the seeds alone, or None if that is unknown.
    """
    is_fair = [each["losses"] <= _MOST_LOSSES * each["tokens"] for each in tokenizers]
    totals = [float(each.sum()) for each in costs]
    order = sorted(range(len(costs)), key=lambda i: (not is_fair[i], totals[i]))
    scored = costs[order[0]] > 0  # A language model may score only some of the documents.
    bootstrap, leader, places = Bootstrap(int(scored.sum())), order[0], []
    for i in order:
        value, interval = ratio(totals[i], totals[leader]), None
        ends = bootstrap.interval(costs[i][scored], costs[leader][scored])
        if value and ends and seed_margin is not None and i != leader:
            below, above = (hypot(end - value, seed_margin) for end in ends)
            interval = [round(value - below, 6), round(value + above, 6)]
        ahead = sum(is_fair[j] and totals[j] < totals[i] for j in order)
        places.append(
            {
                "name": tokenizers[i]["name"],
                "rank": ahead + 1 if is_fair[i] else None,
                "cost_over_leader": {"value": value, "interval": interval},
                "within_noise": interval and interval[0] <= 1 <= interval[1],
            }
        )
    return {"measure": measure, "places": places}
