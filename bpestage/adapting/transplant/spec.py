"""The options of a transplant, for the command and Python alike."""

from dataclasses import dataclass

from bpestage.core.errors import InputError
from bpestage.core.kinds import PATH, Choice, ListOf, Whole
from bpestage.core.options import Options, option


@dataclass(frozen=True, kw_only=True)
class TransplantSpec(Options):
    init: str = option(
        Choice("weighted", "mean", "first"),
        "weighted",
        help="How a new token's rows are made from those of the old tokens that spell it.",
    )
    tune: tuple[str, ...] = option(
        ListOf(PATH),
        (),
        help="Files, folders or globs of text on which to train the new tokens' rows.",
        metavar="SOURCE",
    )
    tune_tokens: int | None = option(
        Whole(1, has_multiples=True),
        help="The number of tokens to train on.",
        shown_default="50 for each new token",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tune_tokens and not self.tune:
            raise InputError("tune_tokens: it needs `tune`, the text to train on")
