"""A chat's skeleton: the same messages, with a placeholder instead of each text.

Rendering a skeleton shows what the template itself writes, and where it puts each message. Chats
of one shape share a skeleton, so that work is done once for all of them.
"""

import json
import re
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from bpestage.datasets.chats.chat import (
    ASSISTANT,
    END_THINK,
    REASONING,
    SYSTEM,
    THINK,
    TOOL,
    USER,
    Chat,
    Message,
    are_parts,
    as_parts,
    text_of,
)

# Zc00003qZ stands for the content of message 3. Zr is for its reasoning, and Za for an argument.
PLACEHOLDER = re.compile(r"Z[cra](\d{5,})qZ")
DOCUMENT = "Zd00000qZ"  # Stands for a document's text, and with a number after it for its fields.

_UNNUMBERED = "#####"
_CONTENT, _THOUGHT, _ARGUMENT = (f"Z{letter}{_UNNUMBERED}qZ" for letter in "cra")
_NAME = "Zn00000qZ"  # Stands for any name. Templates may repeat names in other turns.
_PARAMETERS = {"Zp00000qZ": {"type": "string", "description": "Zp00001qZ"}}
_FUNCTION = {
    "name": _NAME,
    "description": "Zt00000qZ",
    "parameters": {"type": "object", "properties": _PARAMETERS, "required": list(_PARAMETERS)},
}


class MessageShape(NamedTuple):
    role: str
    has_calls: bool
    fields: str  # The message as JSON, with placeholders that are not yet numbered.


class Shape(NamedTuple):
    """All of a chat that can change what the template writes around the texts."""

    messages: tuple[MessageShape, ...]
    has_tools: bool = False
    documents: str = "null"  # As JSON, with placeholders.
    variables: str = "{}"  # As JSON.

    def with_messages(self, messages: Sequence[MessageShape]) -> "Shape":
        return self._replace(messages=tuple(messages))

    @property
    def skeleton(self) -> Chat:
        numbered = enumerate(self.messages)
        messages = [json.loads(each.fields.replace(_UNNUMBERED, f"{i:05}")) for i, each in numbered]
        tools = [{"type": "function", "function": _FUNCTION}] if self.has_tools else None
        return Chat(messages, tools, json.loads(self.documents), json.loads(self.variables))


def _plain(role: str) -> MessageShape:
    return MessageShape(role, False, json.dumps({"role": role, "content": _CONTENT}))


QUESTION, ANSWER = _plain(USER), _plain(ASSISTANT)
_PLAIN = {USER: QUESTION, ASSISTANT: ANSWER}


def result_for(caller: MessageShape) -> MessageShape:
    """The shape of a tool's answer to a message's first call."""
    call = json.loads(caller.fields)["tool_calls"][0]
    fields = {"role": TOOL, "content": _CONTENT, "name": _NAME, "tool_call_id": call.get("id")}
    return MessageShape(TOOL, False, json.dumps(fields))


def shape_of(chat: Chat, known_fields: Container[str]) -> Shape:
    """Find a chat's shape. A message's other fields count only if the template knows them."""
    ids: dict[str, str] = {}
    messages = tuple(_message_shape(each, known_fields, ids) for each in chat.messages)
    if not (chat.documents or chat.variables):
        return Shape(messages, bool(chat.tools))
    documents = chat.documents and [_blanked_document(chat.documents[0])]
    variables = json.dumps(chat.variables, default=str)
    return Shape(messages, bool(chat.tools), json.dumps(documents), variables)


def _message_shape(message: Message, known: Container[str], ids: dict[str, str]) -> MessageShape:
    role, content = message["role"], message["content"]
    if len(message) == 2 and role in _PLAIN and type(content) is str and END_THINK not in content:
        return _PLAIN[role]
    fields = {key: _blanked(key, item, ids) for key, item in message.items() if key in known}
    fields |= {name: _blanked(name, message[name], ids) for name in REASONING if name in message}
    fields |= {"role": role, "content": _blanked_content(message)}
    if calls := message.get("tool_calls"):
        fields["tool_calls"] = [_blanked("tool_calls", call, ids) for call in calls]
        for number, call in enumerate(fields["tool_calls"]):
            call["function"]["arguments"] = {"a": f"{_ARGUMENT}{number}z"}
    return MessageShape(role, bool(calls), json.dumps(fields))


def _blanked_content(message: Message) -> Any:
    content, text = message["content"], text_of(message)
    if not (isinstance(content, str) or are_parts(content)):  # A tool's result.
        return [{"a": _CONTENT}] if isinstance(content, list) else {"a": _CONTENT}
    # Templates ask whether a system message has any content, or a message with calls.
    may_be_blank = "tool_calls" in message or message["role"] == SYSTEM
    thought = ""
    if message["role"] == ASSISTANT and END_THINK in text:
        reasoning, _, text = text.partition(END_THINK)
        is_blank = not reasoning.replace(THINK, "").strip()
        thought = f"{THINK * (THINK in reasoning)}{'' if is_blank else _THOUGHT}{END_THINK}"
    blanked = thought + (text[:1] if may_be_blank and not text.strip() else _CONTENT)
    return blanked if isinstance(content, str) else as_parts(blanked)


def _blanked(key: str, value: Any, ids: dict[str, str]) -> Any:
    """A field's value with placeholders. `ids` gives each call's ID the same one everywhere."""
    if key in ("content", "arguments"):
        return None
    if isinstance(value, dict):
        return {name: _blanked(name, item, ids) for name, item in value.items()}
    if isinstance(value, list):
        return [_blanked(key, item, ids) for item in value]
    if not isinstance(value, str):
        return value if isinstance(value, int | float | None) else _NAME
    if key == "type" or not value.strip():
        return value
    if key in ("id", "tool_call_id"):  # Nine letters and digits, as Mistral's templates demand.
        return ids.setdefault(value, f"Zi{len(ids):05}qZ")
    return _THOUGHT if key in REASONING else _NAME


def _blanked_document(document: Any) -> Any:
    if not isinstance(document, dict):
        return DOCUMENT
    keys = (key for key, value in document.items() if not isinstance(value, bool | None))
    return {key: f"{DOCUMENT}{number}z" for number, key in enumerate(keys)}
