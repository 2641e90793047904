"""A corpus in named parts: a tokenizer's mixture, or a dataset's blend."""

from collections.abc import Mapping

from bpestage.core.errors import InputError

WHOLE = ""  # The name of the only part, if the user named no parts.

_SLACK = 0.02  # So that three shares of 0.33 count as adding up to 1.


def check_shares(key: str, shares: Mapping[str, float | None]) -> None:
    """Require that no part under `key` has a share, or that all have, and that they add up to 1."""
    total = sum(filter(None, shares.values()))
    for name, share in shares.items():
        if total and not share:
            raise InputError(f"{key}.{name}: it needs a `share`, since other parts have one")
    if total and abs(total - 1) > _SLACK:
        raise InputError(f"{key}: the shares add up to {total:g}, not to 1")
