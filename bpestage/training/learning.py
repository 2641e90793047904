"""The settings that the phases of a training work from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bpestage.text.splits import Split
from bpestage.training.superword_settings import Superwords


@dataclass(frozen=True)
class Learning:
    """The settings that decide the merges, besides the counts, the base and the layout."""

    size: int
    split: Split
    normalize: str = ""
    ties: str = "bytes"
    max_token_bytes: int | None = None
    min_count: int = 1
    prune: int = 0
    add_tokens: int | None = None
    scripts: Sequence[str] = ()
    balance: str = "shares"
    superwords: Superwords | None = None

    def to_json(self) -> dict[str, Any]:
        superwords = self.superwords and self.superwords.to_json()
        return {**vars(self), "split": self.split.to_json(), "superwords": superwords}

    @classmethod
    def of_json(cls, data: dict[str, Any]) -> "Learning":
        superwords = data["superwords"] and Superwords.of_json(data["superwords"])
        return cls(**{**data, "split": Split.of_json(data["split"]), "superwords": superwords})
