"""Sums up the language models of a comparison, for metrics.json."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Any

import numpy as np

from bpestage.core.arrays import Array
from bpestage.evaluation.language_model.spec import SHAPES
from bpestage.evaluation.report.figures import ratio
from bpestage.evaluation.report.text import Text

Trials = Sequence[Mapping[str, Any]]  # One tokenizer's trial.json for each seed.

CLEAR_LEAD = 0.05  # Every model must take this much fewer bits than its 4-gram floor.

# Student's t for a 95% interval, by the degrees of freedom from 1. The last serves for any more.
_STUDENT = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18)


def language_model(trials: Mapping[str, Trials], text: Text) -> dict[str, Any]:
    """The `language_model` of metrics.json."""
    everyone = [trial for each in trials.values() for trial in each]
    first = everyone[0]
    return {
        "size": first["size"],
        "shape": SHAPES[first["size"]]._asdict(),
        "operations": first["operations"],
        "seeds": len(everyone) // len(trials),
        "devices": sorted({trial["device"] for trial in everyone}),
        "scored_bytes": int(sum(first["documents"]["bytes"])),
        "seed_margin": _seed_margin(list(trials.values())),
        "beats_floor": all(map(_beats_floor, everyone)),
        "tokenizers": {name: _figures(each, text) for name, each in trials.items()},
    }


def bits_by_document(trials: Trials) -> Array:
    return _mean(trials, "documents", "bits")


def _figures(trials: Trials, text: Text) -> dict[str, Any]:
    sizes, bits, floor = (
        _mean(trials, "documents", key) for key in ("bytes", "bits", "floor_bits")
    )
    views = zip(
        trials[0]["views"]["from"],
        _mean(trials, "views", "bits"),
        _mean(trials, "views", "bytes"),
        strict=True,
    )
    by_seed = [ratio(sum(trial["documents"]["bits"]), sizes.sum()) for trial in trials]
    return {
        "bits_per_byte": ratio(bits.sum(), sizes.sum()),
        "by_seed": by_seed,
        "spread": ratio(np.ptp(np.array(by_seed)) * sizes.sum(), bits.sum())
        if trials[1:]
        else None,
        "floor_bits_per_byte": ratio(floor.sum(), sizes.sum()),
        "beats_floor": all(map(_beats_floor, trials)),
        "parts": {
            name: ratio(bits[part.documents].sum(), sizes[part.documents].sum())
            for name, part in text.parts.items()
        },
        "by_bytes_in_view": [
            [start, ratio(cost, size), ratio(size, sizes.sum())]
            for start, cost, size in views
            if size
        ],
        "curves": [np.round(trial["curve"], 6).tolist() for trial in trials],
        "tokens": trials[0]["tokens"],
        "text_bytes": round(np.mean([trial["text_bytes"] for trial in trials])),
        "passes": round(max(trial["passes"] for trial in trials), 3),
    }


def _mean(trials: Trials, group: str, key: str) -> Array:
    return np.mean([trial[group][key] for trial in trials], axis=0)


def _beats_floor(trial: Mapping[str, Any]) -> bool:
    found = trial["documents"]
    return sum(found["bits"]) <= (1 - CLEAR_LEAD) * sum(found["floor_bits"])


def _seed_margin(trials: Sequence[Trials]) -> float | None:
    """Half the width of a 95% interval for the ratio of two tokenizers' mean bits.

    Two seeds say little about one tokenizer's variance, so the variance is pooled over them all.
    """
    logs = np.log([[sum(trial["documents"]["bits"]) for trial in each] for each in trials])
    n_tokenizers, n_seeds = logs.shape
    if n_seeds < 2:
        return None
    student = _STUDENT[min(n_tokenizers * (n_seeds - 1), len(_STUDENT)) - 1]
    return round(student * sqrt(2 * logs.var(axis=1, ddof=1).mean() / n_seeds), 6)
