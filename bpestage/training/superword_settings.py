"""Superwords are tokens that span words. Here are their settings and their wider split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bpestage.core.errors import InputError
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split

DEFAULT_WORDS = 4
CAPS = ("digits", "lines")

# How the pre-tokens start that are never joined to others.
_NUMBER, _SPACED_NUMBER = r"\p{N}", r" ?\p{N}"
_LINE_BREAK = r"(?: ?[^\s\p{L}\p{N}]+|\s*)[\r\n]"


@dataclass(frozen=True)
class Superwords:
    """The settings of the superword phase, which comes last and reads the corpus again."""

    n_tokens: int
    pipeline: Pipeline
    max_words: int  # 0 means no limit.
    sample: float
    seed: int

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "pipeline": self.pipeline.to_json()}

    @classmethod
    def of_json(cls, data: dict[str, Any]) -> "Superwords":
        return cls(**{**data, "pipeline": Pipeline.of_json(data["pipeline"])})


def widened(split: Split, across: Sequence[str]) -> Split:
    """Widen a split for superwords: each run of its last step's pre-tokens becomes one.

    Numbers and line breaks stay apart, unless `across` names `digits` or `lines`.
    """
    *earlier, last = split.steps
    if last.name in ("none", "lines"):
        raise InputError(f"superwords: the split {last.name} lets every token span words already")
    number = _NUMBER if last.name in ("cl100k", "o200k") else _SPACED_NUMBER
    starts = {"digits": number, "lines": _LINE_BREAK}
    apart = "|".join(start for cap, start in starts.items() if cap not in across)
    return Split.chained([*earlier, last.in_runs(apart) if apart else Split("none")])
