"""Figures as metrics.json keeps them, and as people read them."""

from typing import Any


def ratio(part: Any, whole: Any) -> float | None:
    return round(float(part / whole), 6) if whole else None


def whole(value: float | None) -> str:
    return _shown(value, ",.0f")


def decimal(value: float | None) -> str:
    return _shown(value, ".3f")


def percent(value: float | None) -> str:
    return _shown(value, ".1%")


def change(factor: float | None) -> str:
    """Format a factor as a signed percent change. A change that rounds to zero has no sign."""
    shown = _shown(None if factor is None else factor - 1, "+.1%")
    return "0.0%" if shown[1:] == "0.0%" else shown


def tone(factor: float | None) -> str:
    """Whether a factor of which more is better shows as "good", as "bad" or as neither."""
    return {"+": "good", "-": "bad"}.get(change(factor)[0], "")


def _shown(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)
