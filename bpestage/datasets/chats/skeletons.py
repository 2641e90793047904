"""A chat's skeleton: the same messages, with a placeholder instead of each text.

Rendering a skeleton shows what the template itself writes, and where it puts each message. Chats
of one shape share a skeleton, so that work is done once for all of them.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from bpestage.datasets.chats.conversation import (
    ASSISTANT,
    REASONING,
    USER,
    Chat,
    Message,
    are_parts,
)

CONTENT, THOUGHT, ARGUMENTS = "c", "r", "a"  # What a placeholder stands for.
# A placeholder is nine letters and digits, as Mistral's templates demand of a call's ID.
PLACEHOLDER = re.compile(r"Z(?P<field>[cra])(?P<message>\d{5,})qZ")

_UNNUMBERED = "#####"
_NAME = "Zn00000qZ"  # Stands for any name or ID. Templates may repeat those in other turns.
_PARAMETERS = {"a": {"type": "string", "description": _NAME}}
_FUNCTION = {
    "name": _NAME,
    "description": _NAME,
    "parameters": {"type": "object", "properties": _PARAMETERS, "required": ["a"]},
}


class MessageShape(NamedTuple):
    role: str
    n_calls: int
    fields: str  # The message as JSON, with placeholders that are not yet numbered.

    @property
    def has_text(self) -> bool:
        return _UNNUMBERED in self.fields


class Shape(NamedTuple):
    """All of a chat that can change what the template writes around the texts."""

    messages: tuple[MessageShape, ...]
    has_tools: bool
    variables: str  # As JSON.

    def with_messages(self, messages: Sequence[MessageShape]) -> "Shape":
        return self._replace(messages=tuple(messages))

    @property
    def skeleton(self) -> Chat:
        numbered = enumerate(self.messages)
        messages = [json.loads(each.fields.replace(_UNNUMBERED, f"{i:05}")) for i, each in numbered]
        tools = [{"type": "function", "function": _FUNCTION}] if self.has_tools else None
        return Chat(messages, tools, json.loads(self.variables))


class Shapes:
    """Finds chats' shapes. Fields that the template's `source` never names are left out."""

    def __init__(self, source: str) -> None:
        self._words = {"role", "content", "tool_calls", *re.findall(r"\w+", source)}
        self._plain: dict[str, MessageShape] = {}

    def of(self, chat: Chat) -> Shape:
        variables = json.dumps(chat.variables, default=str) if chat.variables else "{}"
        return Shape(tuple(map(self.of_message, chat.messages)), bool(chat.tools), variables)

    def of_message(self, message: Message) -> MessageShape:
        content = message.get("content")
        if len(message) > 2 or type(content) is not str or not content or content.isspace():
            return self._shape(message)
        if message["role"] not in self._plain:
            self._plain[message["role"]] = self._shape(message)
        return self._plain[message["role"]]

    def _shape(self, message: Message) -> MessageShape:
        fields = {key: _blanked(key, value) for key, value in message.items() if key in self._words}
        content, n_calls = message.get("content"), len(message.get("tool_calls", ()))
        # Templates ask whether a system message has any content, or a message with calls.
        if (
            (n_calls or message["role"] == "system")
            and isinstance(content, str)
            and not content.strip()
        ):
            fields["content"] = content[:1]
        elif content is not None:
            fields["content"] = [] if n_calls and content == [] else _blanked_content(content)
        return MessageShape(message["role"], n_calls, json.dumps(fields))


def _placeholder(field: str) -> str:
    return f"Z{field}{_UNNUMBERED}qZ"


QUESTION = MessageShape(USER, 0, json.dumps({"role": USER, "content": _placeholder(CONTENT)}))


def as_answer(like: MessageShape) -> MessageShape:
    """The shape of a plain answer, whose content is a string or a list as that of `like` is."""
    content = json.loads(like.fields).get("content") if like.role == USER else None
    fields = {"role": ASSISTANT, "content": content or _placeholder(CONTENT)}
    return MessageShape(ASSISTANT, 0, json.dumps(fields))


def _blanked_content(content: Any) -> Any:
    text = _placeholder(CONTENT)
    if isinstance(content, list):
        return [{"type": "text", "text": text} if are_parts(content) else {"a": text}]
    return {"a": text} if isinstance(content, dict) else text


def _blanked(key: str, value: Any) -> Any:
    if key == "content":
        return None
    if key == "arguments":
        return _placeholder(ARGUMENTS) if isinstance(value, str) else {"a": _placeholder(ARGUMENTS)}
    if isinstance(value, dict):
        has_name_alone = key in ("tool_calls", "function") and "name" in value
        given = {"arguments": {}, **value} if has_name_alone else value
        return {name: _blanked(name, item) for name, item in given.items()}
    if isinstance(value, list):
        return [_blanked(key, item) for item in value]
    if not isinstance(value, str):
        return value if isinstance(value, int | float | None) else _NAME
    if key in ("role", "type") or not value.strip():
        return value
    return _placeholder(THOUGHT) if key in REASONING else _NAME
