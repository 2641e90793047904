"""A sweep lists several values for some keys of a tokenizer entry, and tries every combination."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from bpestage.core.errors import excerpt
from bpestage.core.kinds import Kind, Misfit, TypeMisfit, at_key
from bpestage.core.options import check_known, options_of
from bpestage.training.spec import TrainingSpec

MAX_COMBINATIONS = 256

_SELF_EXPLAINING = (
    "algorithm",
    "split",
    "vocab_size",
)  # A name shows these values without their keys.
_CAPS = ("max_token_words", "superwords_across")
_READABLE = re.compile(r"[\w.+-]{1,32}")


@dataclass(frozen=True)
class Sweep(Kind):
    """A mapping from keys of a training to the values to try. None stands for a key's default."""

    expected = "a mapping from keys, such as `vocab_size`, to lists of values"

    @property
    def kinds(self) -> dict[str, Kind]:
        declared = options_of(TrainingSpec).items()
        return {key: each.kind for key, each in declared if key not in ("corpus", "memory_mb")}

    def takes(self, value: Any) -> bool:
        return isinstance(value, Mapping)

    def parsed(self, value: Any) -> Any:
        if not self.takes(value):
            return value
        return {
            key: list(map(self.kinds[key].parsed, values))
            if key in self.kinds and isinstance(values, list)
            else values
            for key, values in value.items()
        }

    def _plain(self, value: Any) -> dict[str, tuple[Any, ...]]:
        check_known(value, list(self.kinds))
        plain = {}
        for key, values in value.items():
            with at_key(key):
                plain[key] = _checked_values(values, self.kinds[key])
        return plain


def combinations(name: str, sweep: Mapping[str, Sequence[Any]]) -> Iterator[tuple[str, Any]]:
    """Yield each combination's name, such as `cpp-code-superwords_6500`, with its keys."""
    axes = [zip(_labels(key, values), values, strict=True) for key, values in sweep.items()]
    for chosen in product(*axes):
        keys = {key: value for key, (_, value) in zip(sweep, chosen, strict=True)}
        # Without superwords their caps mean nothing, so such combinations are one and the same.
        unused = () if keys.get("superwords", True) else _CAPS
        labels = [label for key, (label, _) in zip(sweep, chosen, strict=True) if key not in unused]
        yield "-".join([name, *labels]), keys | dict.fromkeys(unused)


def _checked_values(values: Any, kind: Kind) -> tuple[Any, ...]:
    if not isinstance(values, list | tuple) or not values:
        raise TypeMisfit(f"expected a list of the values to try, found {excerpt(values)}")
    plain = [None if each is None else kind.checked(each) for each in values]
    if None in plain and kind is options_of(TrainingSpec)["vocab_size"].kind:
        raise Misfit("expected a number of IDs, found null")
    # The search is quadratic, and the entry refuses a longer list anyway.
    searched = plain if len(plain) <= MAX_COMBINATIONS else []
    if twice := [each for each in searched if searched.count(each) > 1]:
        raise Misfit(f"{excerpt(twice[0])} is listed twice")
    return tuple(plain)


def _labels(key: str, values: Sequence[Any]) -> list[str]:
    """How each value appears in a name. If words cannot tell the values apart, numbers do."""
    words = list(map(_word, values))
    if len(set(words)) < len(words) or not all(map(_READABLE.fullmatch, words)):
        return [f"{key}_{number}" for number, _ in enumerate(values, 1)]
    return [
        word if key in _SELF_EXPLAINING and value is not None else f"{key}_{word}"
        for word, value in zip(words, values, strict=True)
    ]


def _word(value: Any) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_word, value)) or "none"
    if isinstance(value, str):  # It may be a path, or a name on the Hub.
        return value.rstrip("/").rpartition("/")[2].removesuffix(".yaml")
    return "default" if value is None else str(value)
