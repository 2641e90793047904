"""Reads a record's conversation, in any of the usual layouts, into a `Chat`."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bpestage.core.errors import excerpt
from bpestage.corpus.options import PROMPT_AND_COMPLETION
from bpestage.corpus.records import value_at
from bpestage.datasets.chats.cells import from_text, objects_in
from bpestage.datasets.chats.chat import ASSISTANT, SYSTEM, SYSTEM_ROLES, USER, Chat, text_of
from bpestage.datasets.chats.faults import MALFORMED, NOTHING_TO_LEARN, BadChat
from bpestage.datasets.chats.messages import MessageReader

_SPELLS_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](?:.*?["'])??(?:role|from)["']\s*:""", re.DOTALL)


class Conversation(NamedTuple):
    chat: Chat
    answers: list[int]  # The indices of the assistant's messages to learn from.
    masked: Mapping[int, Sequence[tuple[int, int]]]  # The answers' stretches that are not learned.
    numbers: Sequence[int]  # The number by which an error names each message.
    unused: Collection[str]  # The record's other fields.


class _Fields:
    """A record's fields in any letter case, which remembers those that were taken."""

    def __init__(self, record: dict[str, Any]) -> None:
        self._record = record
        self.unused = list(record)

    def take(self, *names: str) -> Any:
        """The value of the field that has one of these names, or None if it is absent or empty."""
        if not (keys := [key for key in self.unused if key.lower() in names]):
            return None
        self.unused = [key for key in self.unused if key not in keys]
        given = [key for key in keys if not _is_empty(self._record[key])]
        if any(self._record[key] != self._record[given[0]] for key in given):
            raise BadChat(MALFORMED, f"the fields {excerpt(given)} differ, but mean the same")
        return self._record[given[0]] if given else None

    def take_required(self, field: str) -> Any:
        value = value_at(self._record, field)
        if value is None:
            names = excerpt(list(self._record), 80)
            raise BadChat(
                MALFORMED, f"no value for the field {field!r} among {names}; check `chat`"
            )
        self.unused = [key for key in self.unused if key not in (field, field.partition(".")[0])]
        return value


def _is_empty(value: Any) -> bool:
    """pandas gives an empty cell the value NaN."""
    return value in (None, "", [], {}) or (isinstance(value, float) and math.isnan(value))


def conversation_in(
    record: dict[str, Any], fields: Sequence[str], is_from_table: bool, reader: MessageReader
) -> Conversation:
    """Read a record. `fields` is the conversation's field, or a prompt's and a completion's.

    A table's cell may spell a list as text. In JSON, a prompt that is a string is always text.
    """
    own = _Fields(record)
    has_pair = all(field in record for field in PROMPT_AND_COMPLETION)
    if len(fields) == 1 and has_pair and value_at(record, fields[0]) is None:
        fields = PROMPT_AND_COMPLETION
    if len(fields) == 1:
        given, prompt = objects_in(own.take_required(fields[0]), fields[0]), range(0)
    else:
        given, prompt = _of_two_fields(own, fields, is_from_table)
    read = [reader.read(each, number) for number, each in enumerate(given, 1)]
    if not read:
        raise BadChat(NOTHING_TO_LEARN, "the conversation has no messages")
    n_added = 0
    if (system := own.take(SYSTEM, "system_prompt")) is not None:
        first, opening = read[0].message, reader.read({"role": SYSTEM, "content": system}, 1)
        if first["role"] not in SYSTEM_ROLES:
            read, n_added = [opening, *read], 1
        elif text_of(first).strip() != text_of(opening.message).strip():
            raise BadChat(MALFORMED, "its field `system` and its system message differ; keep one")
    answers = [
        i
        for i, (message, is_trained, _) in enumerate(read)
        if message["role"] == ASSISTANT
        and (i - n_added not in prompt if is_trained is None else is_trained)
    ]
    chat = Chat([each.message for each in read], *_beside_messages(own))
    masked = {i: read[i].masked for i in answers if read[i].masked}
    return Conversation(chat, answers, masked, range(1 - n_added, len(given) + 1), own.unused)


def _of_two_fields(
    own: _Fields, fields: Sequence[str], is_from_table: bool
) -> tuple[list[dict[str, Any]], range]:
    """The messages of a prompt and its completion, and the indices of the prompt's."""
    asked, answered = map(own.take_required, fields)
    earlier: list[dict[str, Any]] = []
    if fields[0].lower() == "instruction" and isinstance(asked, str):  # Alpaca's layout.
        if not isinstance(more := own.take("input"), str | int | float | None):
            raise BadChat(MALFORMED, f"the field 'input' is not text: {excerpt(more)}")
        asked = "\n".join(str(each) for each in (asked, more) if each not in ("", None))
        earlier = list(_history(own.take("history") or []))
    prompt = _as_messages(asked, fields[0], USER, is_from_table)
    completion = _as_messages(answered, fields[1], ASSISTANT, is_from_table)
    return [*earlier, *prompt, *completion], range(len(earlier), len(earlier) + len(prompt))


def _history(given: Any) -> Iterator[dict[str, Any]]:
    """Alpaca's earlier turns, which are pairs of a question and its answer."""
    turns = from_text(given, "history")
    for turn in turns if isinstance(turns, list) else [None]:
        if isinstance(turn, dict):
            yield turn
        elif isinstance(turn, list) and len(turn) == 2:
            yield from ({"role": USER, "content": turn[0]}, {"role": ASSISTANT, "content": turn[1]})
        else:
            raise BadChat(MALFORMED, f"the field 'history' is no list of pairs: {excerpt(given)}")


def _as_messages(value: Any, field: str, role: str, is_from_table: bool) -> list[dict[str, Any]]:
    """A prompt's or a completion's messages. A text is one message."""
    spells_some = is_from_table and isinstance(value, str) and _SPELLS_MESSAGES.match(value)
    if isinstance(value, dict) and isinstance(value.get("role", value.get("from")), str):
        return [value]
    if spells_some or isinstance(value, list | dict):
        return objects_in(value, field)
    return [{"role": role, "content": value}]


def _beside_messages(own: _Fields) -> tuple[Any, Any, dict[str, Any]]:
    """The record's tools, its documents, and its variables for the template."""
    if not own.unused:
        return None, None, {}
    variables = from_text(own.take("chat_template_kwargs"), "chat_template_kwargs") or {}
    if not isinstance(variables, dict):
        raise BadChat(MALFORMED, f"`chat_template_kwargs` is no object: {excerpt(variables)}")
    variables, found = dict(variables), {}
    for field in ("tools", "functions", "documents"):
        lists = [from_text(each, field) for each in (own.take(field), variables.pop(field, None))]
        found[field] = [item for each in lists if each for item in _listed(each, field)]
    tools = list(map(_as_tool, found["tools"]))
    tools += [each for each in map(_as_tool, found["functions"]) if each not in tools]
    return tools or None, found["documents"] or None, variables


def _listed(value: Any, field: str) -> list[Any]:
    if field == "documents" and isinstance(value, list):
        return value  # A document may be a bare text.
    is_single = isinstance(value, dict) and isinstance(value.get("name", value.get("type")), str)
    return [value] if is_single else objects_in(value, field)


def _as_tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Wrap a bare schema, such as `{"name": "tide"}`, as templates expect."""
    if "function" in tool:
        return {**tool, "function": from_text(tool["function"], "tools")}
    if "name" not in tool:  # A tool that is built in, such as {"type": "code_interpreter"}.
        return tool
    schema = {key: value for key, value in tool.items() if (key, value) != ("type", "function")}
    return {"type": "function", "function": schema}
