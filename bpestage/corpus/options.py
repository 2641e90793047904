"""The options that choose a corpus's files, and say how their records are read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bpestage.core.kinds import PATH, Choice, ListOf, Text, Whole
from bpestage.core.lazy import cached_property
from bpestage.core.options import Options, option

DEFAULT_SHARD_BYTES = 1 << 28
PROMPT_AND_COMPLETION = ("prompt", "completion")
# The usual fields of a record that holds a chat.
CHAT_LAYOUTS = (("messages",), ("conversations",), PROMPT_AND_COMPLETION, ("instruction", "output"))

_BESIDE_A_CHAT = (
    *(*PROMPT_AND_COMPLETION, "input", "history", "system", "system_prompt"),
    *("tools", "functions", "documents", "chat_template_kwargs"),
)


def has_chat_layout(names: Collection[str]) -> bool:
    folded = {name.lower() for name in names}
    return any(map(folded.issuperset, CHAT_LAYOUTS))


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Options):
    include: tuple[str, ...] = option(
        ListOf(PATH),
        (),
        help="In folders and archives, read only the files that match one of these globs.",
        metavar="GLOB",
        recorded="never",
    )
    exclude: tuple[str, ...] = option(
        ListOf(PATH),
        (),
        help="Leave out the files and folders that match one of these globs or paths.",
        metavar="GLOB",
        recorded="never",
    )
    text_field: tuple[str, ...] | None = option(
        ListOf(Text(), are_distinct=True, may_be_empty=False),
        help="The field of a record that holds its text, such as `body.text`. Several are joined.",
        shown_default="text",
        metavar="NAME",
        recorded="always",
    )
    missing_text: str = option(
        Choice("error", "skip"), "error", help="What happens to a record that has no text."
    )
    quoting: str | None = option(
        Choice("csv", "none"),
        help="Whether a CSV or TSV quotes its fields, or its quotes are ordinary text.",
        shown_default="csv for a CSV; a TSV must state it if both readings fit",
    )

    @property
    def reading(self) -> "Reading":
        return Reading.among(vars(self))

    def recorded(self) -> dict[str, object]:
        settings = super().recorded()
        if self.text_field and len(self.text_field) == 1:
            settings["text_field"] = self.text_field[0]
        return settings


@dataclass(frozen=True, kw_only=True)
class Reading(SourceOptions):
    """All that a reader needs to know, besides the files."""

    keep: tuple[str, ...] = option(
        ListOf(Text(), are_distinct=True),
        (),
        help="Fields of the records to copy into the Parquet files, beside the tokens.",
        metavar="FIELD",
        recorded="always",
    )
    chat: tuple[str, ...] = option(
        ListOf(Text(), are_distinct=True),
        (),
        help="The field of a record that holds a conversation, such as `messages`."
        " Two fields are a prompt and its completion.",
        metavar="FIELD",
    )
    # Not an option: the `identity` of each file of the holdout, which archives must leave out too.
    held_out: Sequence[str] = ()

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields that make up the text, or the chat."""
        if len(self.chat) == 1 and self.chat[0] in PROMPT_AND_COMPLETION:  # Either means both.
            return PROMPT_AND_COMPLETION
        return self.chat or self.text_field or ("text",)

    @property
    def fields_key(self) -> str:
        """The option that names `fields`."""
        return "chat" if self.chat else "text_field"

    def keys_for(self, names: Collection[str]) -> str:
        """The options to suggest when a record with these names lacks the `fields`."""
        may_be_chat = not self.chat and has_chat_layout(names)
        return f"`{self.fields_key}`" + ", or for a dataset of chats `chat`" * may_be_chat

    def missing(self, names: Collection[str]) -> list[str]:
        """The `fields` that a table with these columns lacks."""
        has_pairs = len(self.chat) == 1 and all(name in names for name in PROMPT_AND_COMPLETION)
        return [] if has_pairs else [field for field in self.fields if field not in names]

    @property
    def names(self) -> list[str]:
        """All the fields that are read."""
        return list(dict.fromkeys([*self.fields, *self.keep, *_BESIDE_A_CHAT * bool(self.chat)]))

    def names_among(self, available: Collection[str]) -> list[str]:
        """The `names`, and for chats those columns that differ from one only in letter case."""
        others = [name for name in available if self.chat and name.lower() in _BESIDE_A_CHAT]
        return list(dict.fromkeys([*self.names, *others]))

    @property
    def skips(self) -> bool:
        return self.missing_text == "skip"

    @cached_property
    def record_key(self) -> str | None:
        """The name of an option that is set and applies only to records, if there is one."""
        given = {
            self.fields_key: self.chat or self.text_field,
            "keep": self.keep,
            "missing_text": self.skips,
        }
        return next(filter(given.get, given), None)


@dataclass(frozen=True, kw_only=True)
class Sharding(Options):
    shard_bytes: int = option(
        Whole(1),
        DEFAULT_SHARD_BYTES,
        help="About how many bytes of source files one job of the workflow reads.",
        flag=None,
        recorded="never",
    )
