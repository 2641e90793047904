"""A corpus in named parts, and how they are balanced."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from bpestage.core.errors import InputError, excerpt, naming

BALANCES = ("shares", "parity")
WHOLE = ""  # The name of the one part of a corpus that is no mixture.

_SOURCE_KEYS = ("include", "exclude", "text_field", "missing_text", "quoting", "shard_bytes")
_SLACK = 0.02  # Three times 0.33 will do.


class Portion(NamedTuple):
    """What a part is to get. With neither, it counts as it is."""

    share: float | None = None  # Of the bytes.
    ratio: float | None = None  # Under parity: its bytes per token, relative to the others'.


def parts_of(corpus: Any, common: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each part's `paths` and settings. Those of its sources default to the `common` ones."""
    if isinstance(corpus, Mapping) and not corpus:
        raise InputError("corpus: it has no parts")
    parts = {}
    for name, given in (corpus if isinstance(corpus, Mapping) else {WHOLE: corpus}).items():
        own = dict(given) if isinstance(given, Mapping) else {"paths": given}
        if not isinstance(name, str) or "paths" not in own:
            raise InputError(f"corpus: expected names, each with `paths`, found {excerpt(name)}")
        for key in own.keys() - {"paths", *Portion._fields, *_SOURCE_KEYS}:
            raise InputError(f"corpus.{name}: unknown key {excerpt(key)}")
        parts[name] = {key: common[key] for key in _SOURCE_KEYS if key in common} | own
    return parts


def portions_of(parts: Mapping[str, Mapping[str, Any]]) -> dict[str, Portion]:
    return {name: Portion(*map(part.get, Portion._fields)) for name, part in parts.items()}


def check_balance(portions: Mapping[str, Portion], balance: str) -> None:
    if balance not in BALANCES:
        raise InputError(f"balance: expected shares or parity, found {excerpt(balance)}")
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
    for key, value in portion._asdict().items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1e6):
            raise InputError(f"{key}: expected a number above 0, found {excerpt(value)}")
    if portion.share and balance == "parity":
        raise InputError("under `balance: parity` a part has no `share`; it may have a `ratio`")
    if portion.ratio and balance != "parity":
        raise InputError("a `ratio` needs `balance: parity`")
