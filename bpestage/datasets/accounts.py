"""What became of each source's documents, as a dataset's manifest gives it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bpestage.core.display import counted
from bpestage.core.errors import InputError
from bpestage.datasets.arrangement import TRAIN, VALIDATION

ALL = "all"  # What a manifest calls the only source of a dataset that is not a blend.


@dataclass
class Amount:
    documents: int = 0
    tokens: int = 0

    def add(self, lengths: Any) -> None:
        """Count documents, from an array of their numbers of tokens."""
        self.documents += len(lengths)
        self.tokens += int(lengths.sum())


@dataclass
class Account:
    name: str
    share: float | None = None
    read: Amount = field(default_factory=Amount)
    dropped: dict[str, Amount] = field(default_factory=lambda: defaultdict(Amount))  # By cause.
    validation: Amount = field(default_factory=Amount)
    taken: Amount = field(default_factory=Amount)  # What the train set has at least once.
    repeated: Amount = field(default_factory=Amount)  # Its further copies of those documents.
    passes: float = 1  # The train set's tokens of this source, over those that it could take.

    @classmethod
    def of_all(cls, totals: Mapping[str, int]) -> "Account":
        """The account of a dataset that has each of its documents once."""
        amount = Amount(totals["documents"], totals["tokens"])
        return cls(ALL, read=amount, taken=amount)

    def to_json(self) -> dict[str, Any]:
        fields = {key: vars(v) if isinstance(v, Amount) else v for key, v in vars(self).items()}
        dropped = {cause: vars(each) for cause, each in self.dropped.items() if each.documents}
        return {**fields, "dropped": dropped}


def empty_set(split: str, accounts: Sequence[Mapping[str, Any]]) -> InputError:
    """The error for a train or validation set without tokens, with the cause that accounts show.

    There are no accounts if the sources have no text.
    """

    def tokens(*fates: str) -> int:
        return sum(each[fate]["tokens"] for each in accounts for fate in fates)

    chosen = tokens("taken", "repeated") if split == TRAIN else tokens(VALIDATION)
    if chosen:
        cause = f"its {counted(chosen, 'token')} fill no row; add text, or pack with `pad`"
    elif not tokens("read"):
        cause = "the sources have no text to encode"
    elif split == VALIDATION:
        cause = "no document fell into it; add text, or raise `validation`"
    elif tokens(VALIDATION):
        cause = "every document is held out; add text, or lower `validation`"
    else:
        causes = {cause for each in accounts for cause in each["dropped"]}
        cause = f"every document was dropped ({', '.join(sorted(causes)).replace('_', ' ')})"
    return InputError(f"the {split} set would be empty: {cause}")


def by_kind(counts: Mapping[str, int]) -> str:
    """List counts in words, such as "2 malformed, 1 nothing to learn"."""
    return ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in counts.items())
