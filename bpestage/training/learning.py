"""The settings that the phases of a training work from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bpestage.text.model_settings import BPE
from bpestage.text.splits import Split
from bpestage.training.superword_settings import Superwords


@dataclass(frozen=True)
class Learning:
    """The settings that decide the tokens, besides the counts, the base and the layout."""

    size: int  # Without the special tokens that come last. 0 leaves it to the pruning.
    split: Split
    n_specials: int = 0  # The number of those tokens. It matters only after pruning.
    normalize: str = ""
    ties: str = "bytes"
    max_token_bytes: int | None = None
    min_count: int = 1
    prune: int = 0
    pruned_scripts: Sequence[str] = ()
    prunes_unused: bool = False
    placed: Mapping[str, int] = field(default_factory=dict)  # Special tokens for reserved IDs.
    named_spares: Sequence[str] = ()  # Spare tokens that the base must still have.
    templates: Sequence[str] = ()  # The chat templates, whose tokens must stay.
    role_tokens: Sequence[str] = ()  # The tokens that play a role, which must stay too.
    add_tokens: int | None = None
    scripts: Sequence[str] = ()
    balance: str = "shares"
    superwords: Superwords | None = None
    algorithm: str = BPE

    def size_of_extension(self, n_base: int, n_pruned: int) -> int:
        if self.prunes_unused:  # Its purpose is to shrink, so no freed ID is kept.
            return n_base - n_pruned + (self.add_tokens or 0)
        return size_after(n_base, n_pruned, self.add_tokens)

    def to_json(self) -> dict[str, Any]:
        superwords = self.superwords and self.superwords.to_json()
        return {**vars(self), "split": self.split.to_json(), "superwords": superwords}

    @classmethod
    def of_json(cls, data: dict[str, Any]) -> "Learning":
        superwords = data["superwords"] and Superwords.of_json(data["superwords"])
        return cls(**{**data, "split": Split.of_json(data["split"]), "superwords": superwords})


def size_after(n_base: int, n_pruned: int, add_tokens: int | None) -> int:
    """The size of an extension that states no `vocab_size`.

    New tokens take the IDs that pruning freed. Without new tokens, the vocabulary shrinks.
    """
    return n_base + max(add_tokens - n_pruned, 0) if add_tokens else n_base - n_pruned
