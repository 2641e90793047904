"""The options of a transplant, for the command and Python alike."""

from dataclasses import dataclass

from bpestage.core.kinds import Choice
from bpestage.core.options import Options, option


@dataclass(frozen=True, kw_only=True)
class TransplantSpec(Options):
    init: str = option(
        Choice("weighted", "mean", "first"),
        "weighted",
        help="How a new token's rows are made from those of the old tokens that spell it.",
    )
