"""Reads a record's conversation, in any of the usual layouts, into the one that templates take."""

import json
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from bpestage.core.errors import InputError, excerpt
from bpestage.corpus.options import PROMPT_AND_COMPLETION
from bpestage.corpus.records import value_at

Message = dict[str, Any]

USER, ASSISTANT = "user", "assistant"
ROLES = ("system", "developer", USER, ASSISTANT, "tool", "ipython", "function")
REASONING = ("reasoning_content", "thinking", "reasoning")  # Three names for one field.

# Why a chat is bad, as manifests say it.
MALFORMED, NOTHING_TO_LEARN = "malformed", "nothing_to_learn"
DROPPED_CALLS, UNFIT = "tool_calls_dropped", "unfit_for_template"

_SHAREGPT_ROLES = {"human": USER, "gpt": ASSISTANT, "observation": "tool"}


class BadChat(InputError):
    """A record that cannot become a correct row. The user may choose to skip such records."""

    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(cause)
        self.kind = kind


class Chat(NamedTuple):
    """What a template renders."""

    messages: list[Message]
    tools: list[Any] | None = None
    variables: Mapping[str, Any] = {}


def chat_in(
    record: dict[str, Any], fields: Sequence[str], roles: Container[str]
) -> tuple[Chat, list[int]]:
    """Return the record's chat, and the indices of the assistant's messages to learn from.

    `fields` is the conversation's field, or those of a prompt and its completion.
    """
    values = [value_at(record, field) for field in fields]
    if values == [None] and all(field in record for field in PROMPT_AND_COMPLETION):
        return chat_in(record, PROMPT_AND_COMPLETION, roles)
    if None in values:
        missing, names = fields[values.index(None)], excerpt(list(record), 80)
        raise BadChat(MALFORMED, f"no value for the field {missing!r} among {names}; check `chat`")
    if len(fields) == 1:
        context, given = [], _list_of_objects(values[0], fields[0])
    else:
        context, given = map(_as_messages, values, fields, (USER, ASSISTANT))
    first = next(iter(context or given), {})
    if record.get("system") and "system" not in (first.get("role"), first.get("from")):
        context = [{"role": "system", "content": record["system"]}, *context]
    messages = [_message(each, n, roles) for n, each in enumerate([*context, *given], 1)]
    if not messages:
        raise BadChat(NOTHING_TO_LEARN, "the conversation has no messages")
    answers = [
        i
        for i, each in enumerate(given, len(context))
        if messages[i]["role"] == ASSISTANT and each.get("weight") != 0
    ]
    tools = _list_of_objects(record["tools"], "tools") if _parsed(record.get("tools")) else None
    variables = _parsed(record.get("chat_template_kwargs") or {})
    if not isinstance(variables, dict):
        raise BadChat(MALFORMED, f"`chat_template_kwargs` is no object: {excerpt(variables)}")
    return Chat(messages, tools, variables), answers


def says_something(message: Message) -> bool:
    return bool(text_of(message).strip() or message.get("tool_calls") or message.get(REASONING[0]))


def text_of(message: Message) -> str:
    content = message.get("content", "")
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content) if are_parts(content) else _as_text(content)


def are_parts(content: Any) -> bool:
    """Whether a message's content is a list of text parts."""
    return isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    )


def wording(chat: Chat) -> str:
    """What is said in a chat, whichever template renders it."""
    said: list[str] = []
    for message in chat.messages:
        said += message["role"], text_of(message).strip()
        said += (_as_text(call.get("function", call)) for call in message.get("tool_calls", ()))
    return "\0".join(said)


def _as_text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _as_messages(value: Any, field: str, role: str) -> list[Message]:
    """A prompt's or a completion's messages. A string is one message, unless it spells some."""
    listed = _parsed(value) if isinstance(value, str) and value.startswith("[") else None
    first = listed[0] if isinstance(listed, list) and listed else None
    is_text = isinstance(value, str) and not (
        isinstance(first, dict) and {"role", "from"} & {*first}
    )
    return [{"role": role, "content": value}] if is_text else _list_of_objects(value, field)


def _list_of_objects(value: Any, field: str) -> list[Message]:
    items = _parsed(value)
    if isinstance(items, list):
        items = list(map(_parsed, items))
        if all(isinstance(item, dict) for item in items):
            return items
    raise BadChat(MALFORMED, f"the field {field!r} is no list of objects: {excerpt(value)}")


def _parsed(value: Any) -> Any:
    """Parse a value that is stored as JSON text, as tables often store nested data."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _message(given: Message, number: int, roles: Container[str]) -> Message:
    """Check a message, and prepare it as transformers does."""
    message = {key: value for key, value in given.items() if value is not None}
    if "from" in message and "role" not in message:
        message = _from_sharegpt(message)
    if "function_call" in message and not message.get("tool_calls"):  # OpenAI's older layout.
        message["tool_calls"] = [{"type": "function", "function": message.pop("function_call")}]
    if fault := _fault(message, roles):
        raise BadChat(MALFORMED, f"message {number} {fault}")
    for name in REASONING:
        if name in message:
            return {"thinking": message[name], **message, REASONING[0]: message[name]}
    return message


def _from_sharegpt(message: Message) -> Message:
    speaker = message.pop("from")
    if speaker == "function_call":
        calls = _parsed(message.pop("value", None))
        listed = calls if isinstance(calls, list) else [calls]
        tool_calls = [{"type": "function", "function": call} for call in listed]
        return {"role": ASSISTANT, "content": "", "tool_calls": tool_calls, **message}
    content = {"content": message.pop("value")} if "value" in message else {}
    return {"role": _SHAREGPT_ROLES.get(str(speaker), speaker), **content, **message}


def _fault(message: Message, roles: Container[str]) -> str | None:
    role, content, calls = message.get("role"), message.get("content"), message.get("tool_calls")
    if not (isinstance(role, str) and role in roles):
        found = "no `role`" if role is None else f"the role {excerpt(role)}"
        return f"has {found}; expected system, user, assistant or tool"
    if calls is not None and not (isinstance(calls, list) and all(map(_is_call, calls))):
        return f"has `tool_calls` that are no list of calls with a `name`: {excerpt(calls)}"
    if calls and role != ASSISTANT:
        return f"has `tool_calls`, but its role is {excerpt(role)}"
    if content is None:
        return None if calls else "has no `content`"
    if isinstance(content, str) or (role == "tool" and isinstance(content, dict | list)):
        return None
    return None if are_parts(content) else f"has `content` that is not text: {excerpt(content)}"


def _is_call(call: Any) -> bool:
    function = call.get("function", call) if isinstance(call, dict) else None
    return isinstance(function, dict) and isinstance(function.get("name"), str)
