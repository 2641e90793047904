"""Bootstrap intervals over documents, for ratios of sums such as bytes per token."""

import numpy as np

from bpestage.core.arrays import Array

FEWEST_DOCUMENTS = 10

_RESAMPLES = 1000
_MOST_GROUPS = 500
_TAILS = (0.025, 0.975)


class Bootstrap:
    """Seeded resamples of the documents. All tokenizers share them, so differences are paired."""

    def __init__(self, n_documents: int) -> None:
        # Documents come in the order of their hashes, so runs of them are random groups.
        n = min(n_documents, _MOST_GROUPS) if n_documents >= FEWEST_DOCUMENTS else 0
        self._starts = np.arange(n) * n_documents // max(n, 1)
        self._drawn = np.random.default_rng(0).integers(max(n, 1), size=(_RESAMPLES, n))

    def interval(self, above: Array, below: Array) -> list[float] | None:
        """The 95% interval of `above.sum() / below.sum()`, or None if it cannot be estimated.

        Each array has one count for each document.
        """
        if not len(self._starts):
            return None
        tops, bottoms = (
            np.add.reduceat(each, self._starts)[self._drawn].sum(axis=1) for each in (above, below)
        )
        if not bottoms.all():
            return None
        return [round(float(end), 6) for end in np.quantile(tops / bottoms, _TAILS)]
