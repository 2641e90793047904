"""A corpus in named parts, and how they are balanced."""

from collections.abc import Mapping
from typing import NamedTuple

from bpestage.core.errors import InputError, naming
from bpestage.corpus.parts import check_shares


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
    check_shares("corpus", {name: portion.share for name, portion in portions.items()})


def _check_portion(portion: Portion, balance: str) -> None:
    if portion.share and balance == "parity":
        raise InputError("under `balance: parity` a part has no `share`; it may have a `ratio`")
    if portion.ratio and balance != "parity":
        raise InputError("a `ratio` needs `balance: parity`")
