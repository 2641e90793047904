"""What a training learns from: the counts of each part, and the weights that mix them."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from bpestage.core.budget import Budget
from bpestage.core.errors import InputError, warn
from bpestage.corpus.batches import Batch, Cuts
from bpestage.corpus.parts import WHOLE
from bpestage.text.counts.counter import Counts
from bpestage.text.counts.counting import add_up
from bpestage.training.portions import Portion

_LEAST_WEIGHT = 1000  # Weights are integers, so that ties are exact. This keeps three digits.
_BLOWN_UP = 10


class Part(NamedTuple):
    name: str
    portion: Portion
    counts: Counts
    read: Callable[[Cuts], Iterable[Batch]]  # Reads the part again, for `superwords`.
    left_out: int = 0  # The bytes that are not in the counts, because a draw did not take them.


class Mixture:
    def __init__(self, parts: Sequence[Part], balance: str, budget: Budget, threads: int) -> None:
        self.parts, self.threads, self._budget = parts, threads, budget
        self.by_parity = balance == "parity"
        self._sizes = [part.counts.total for part in parts]
        self.weights = [1] * len(parts)
        if self.by_parity or parts[0].portion.share:
            self.weights = self._weights([part.portion.share or 1 for part in parts])
        elif any(part.left_out for part in parts):  # Each part weighs as much as all of its text.
            sizes = zip(parts, self._sizes, strict=True)
            self.weights = _whole([1 + Fraction(part.left_out, size or 1) for part, size in sizes])
        if sum(map(operator.mul, self._sizes, self.weights)) >= 2**61:
            raise InputError("the counts stand for more than the limit of 2^61 bytes")
        for name, part in self.described().get("parts", {}).items():
            if part["is_blown_up"]:
                warn(
                    f"corpus.{name}: its {part['bytes']:,} bytes are {part['natural_share']:.2%}"
                    f" of the corpus but weigh {part['share']:.0%}, so its rare words may become"
                    " tokens; add text, or lower its share"
                )

    @property
    def least_count(self) -> int:
        """The lowest pair count that is worth a merge: two occurrences in the lightest part."""
        return 2 * min(self.weights)

    def mixed(self, min_count: int = 1) -> Counts:
        """Add up the parts' weighted counts. `min_count` applies to each part before weighting."""
        weighted = zip(self.common(min_count), self.weights, strict=True)
        return add_up(
            (Counts(c.pretokens, c.counts * weight) for c, weight in weighted), self._budget
        )

    def common(self, min_count: int) -> list[Counts]:
        return [part.counts.where(part.counts.counts >= min_count) for part in self.parts]

    def described(self) -> dict[str, Any]:
        """The parts' sizes, shares and weights, and a draw's size, for the manifest's `corpus`."""
        sizes = [size + part.left_out for size, part in zip(self._sizes, self.parts, strict=True)]
        sampled = {"sampled_bytes": sum(self._sizes)} if sizes != self._sizes else {}
        if self.parts[0].name == WHOLE:
            return sampled
        weighed = [size * weight for size, weight in zip(self._sizes, self.weights, strict=True)]
        described = {}
        for part, size, weight, mass in zip(self.parts, sizes, self.weights, weighed, strict=True):
            natural, share = size / (sum(sizes) or 1), mass / (sum(weighed) or 1)
            described[part.name] = {
                "bytes": size,
                "natural_share": natural,
                "share": share,
                "weight": weight,
                **({"ratio": part.portion.ratio} if part.portion.ratio else {}),
                "is_blown_up": share > _BLOWN_UP * natural and not self.by_parity,
            }
        return {"parts": described, **sampled}

    def _weights(self, shares: Sequence[float]) -> list[int]:
        for part, size in zip(self.parts, self._sizes, strict=True):
            if not size:
                raise InputError(f"corpus.{part.name}: it holds no text, so it cannot be balanced")
        sizes = zip(shares, self._sizes, strict=True)
        return _whole([Fraction(float(share)) / size for share, size in sizes])


def _whole(exact: Sequence[Fraction]) -> list[int]:
    weights = [round(_LEAST_WEIGHT * each / min(exact)) for each in exact]
    return [weight // math.gcd(*weights) for weight in weights]
