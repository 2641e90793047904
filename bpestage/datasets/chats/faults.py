"""Why a record gives no row."""

from bpestage.core.errors import InputError

# The causes, as manifests and skipped.parquet name them.
MALFORMED, NOTHING_TO_LEARN = "malformed", "nothing_to_learn"
DROPPED_CALLS, UNFIT = "tool_calls_dropped", "unfit_for_template"


class BadChat(InputError):
    """A record that cannot become a correct row. The user may choose to skip such records."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def unlocated(reason: str) -> BadChat:
    return BadChat(
        UNFIT, f"the assistant's turns cannot be located in this chat template: {reason}"
    )
