"""What a tokenizer's manifest adds to its figures. Other tools' tokenizers have none."""

from collections.abc import Mapping
from typing import Any

_FIGURES = ("bytes", "natural_share", "share", "weight")


def wanted_size(manifest: Mapping[str, Any]) -> float | None:
    return _number(_section(manifest, "settings"), "vocab_size")


def mixture(manifest: Mapping[str, Any]) -> dict[str, Any] | None:
    listed, parts = _section(_section(manifest, "corpus"), "parts"), {}
    for name in listed:
        part = _section(listed, name)
        parts[name] = {key: _number(part, key) for key in _FIGURES}
        parts[name]["is_blown_up"] = bool(part.get("is_blown_up"))
    balance = _section(manifest, "settings").get("balance", "shares")
    return {"balance": balance, "parts": parts} if parts else None


def _section(fields: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return found if isinstance(found := fields.get(key), Mapping) else {}


def _number(fields: Mapping[str, Any], key: str) -> float | None:
    return found if isinstance(found := fields.get(key), int | float) else None
