"""A corpus in named parts, and how they are balanced."""

from collections.abc import Mapping
from typing import NamedTuple

from bpestage.core.errors import InputError, naming

WHOLE = ""  # The name of the only part, if the corpus is not a mixture.

_SLACK = 0.02  # So that three shares of 0.33 count as adding up to 1.


class Portion(NamedTuple):
    """How a part is to be weighted.

    With neither a share nor a ratio, it keeps its natural weight.
    """

    share: float | None = None  # Its share of the corpus's bytes.
    ratio: float | None = None  # Under parity, its target bytes per token relative to other parts.


def check_balance(portions: Mapping[str, Portion], balance: str) -> None:
    if balance == "parity" and len(portions) < 2:
        raise InputError("balance: parity needs a corpus of two or more named parts")
    for name, portion in portions.items():
        with naming(f"corpus.{name}"):
            _check_portion(portion, balance)
    shares = [portion.share for portion in portions.values() if portion.share]
    for name, portion in portions.items():
        if shares and not portion.share:
            raise InputError(f"corpus.{name}: it needs a `share`, since other parts have one")
    if shares and abs(sum(shares) - 1) > _SLACK:
        raise InputError(f"corpus: the shares add up to {sum(shares):g}, not to 1")


def _check_portion(portion: Portion, balance: str) -> None:
    if portion.share and balance == "parity":
        raise InputError("under `balance: parity` a part has no `share`; it may have a `ratio`")
    if portion.ratio and balance != "parity":
        raise InputError("a `ratio` needs `balance: parity`")
