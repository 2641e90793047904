"""A chat in the one layout that templates take, which is that of transformers."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

Message = dict[str, Any]

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
SYSTEM_ROLES = (SYSTEM, "developer")
# Templates and files have several names for a turn's reasoning. A message of ours has them all.
REASONING = ("reasoning_content", "thinking", "reasoning", "tool_plan")
# Reasoning may also stand at the start of the content, between these tags.
THINK, END_THINK = "<think>", "</think>"


class Chat(NamedTuple):
    """What a template renders. Each call is `{"function": {"name": ..., "arguments": {...}}}`."""

    messages: list[Message]
    tools: list[Any] | None = None
    documents: list[Any] | None = None
    variables: Mapping[str, Any] = {}


def text_of(message: Message) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content) if are_parts(content) else _as_text(content)


def are_parts(content: Any) -> bool:
    """Whether a content is a list of text parts. A tool's result may be any other list too."""
    return (
        isinstance(content, list)
        and len(content) > 0
        and all(
            isinstance(part, dict) and part.keys() == {"type", "text"} and part["type"] == "text"
            for part in content
        )
    )


def as_parts(*texts: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text} for text in texts]


def says_something(message: Message) -> bool:
    return bool(text_of(message).strip() or "tool_calls" in message or message.get(REASONING[0]))


def wording(chat: Chat) -> str:
    """The text that is hashed to choose the chat's split and its place in the shuffle.

    It does not depend on the template. A change to it would move chats between the splits.
    """
    said: list[str] = []
    for message in chat.messages:
        said += message["role"], text_of(message).strip()
        said += (_as_text(call["function"]) for call in message.get("tool_calls", ()))
    return "\0".join(said)


def _as_text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)
