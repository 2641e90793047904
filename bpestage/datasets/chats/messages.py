"""Reads one message, in any of the usual layouts."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from bpestage.core.errors import excerpt
from bpestage.datasets.chats.cells import from_json, objects_in
from bpestage.datasets.chats.chat import (
    ASSISTANT,
    END_THINK,
    REASONING,
    SYSTEM_ROLES,
    THINK,
    TOOL,
    USER,
    Message,
    as_parts,
)
from bpestage.datasets.chats.faults import MALFORMED, BadChat

_CALLER = "function_call"  # ShareGPT's speaker whose text is a call, and OpenAI's older field.
_ROLES = {
    **{role: role for role in (*SYSTEM_ROLES, USER, ASSISTANT, TOOL, "ipython")},
    **dict.fromkeys(["gpt", "model", "chatbot", _CALLER], ASSISTANT),
    **dict.fromkeys(["function", "function_response", "observation"], TOOL),
    "human": USER,
}
# The flags by which trainers say whether a message is learned, each with its value for "yes".
FLAGS = {
    **dict.fromkeys(["weight", "loss_weight", "loss_mask", "loss_scale", "loss"], True),
    **dict.fromkeys(["train", "training", "trainable", "train_detail", "training_detail"], True),
    "masked": False,
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_PART_KEYS = {"type", "text", "value", *FLAGS}
_ARGUMENTS = ("arguments", "parameters", "args", "input")  # Four names for one field.
_CALL_KEYS = {"id", "call_id", "index", "type", "function", "name"}  # None holds an argument.
_PLAIN_KEYS = {"role", "content"}
_KNOWN_KEYS = {*_PLAIN_KEYS, *_PART_KEYS, *REASONING, "from", "tool_calls", _CALLER}


class Flagged(NamedTuple):
    """A message, and what its flags say."""

    message: Message
    is_trained: bool | None = None  # None if it has no flag.
    masked: Sequence[tuple[int, int]] = ()  # The stretches of its text that are not trained on.


class _Part(NamedTuple):
    kind: str  # "text", "reasoning" or "call"
    value: Any
    is_trained: bool | None


class _Fault(Exception):
    """What is wrong with a message, in words that follow "message 3"."""


class MessageReader:
    """`own_roles` are those that the template names. Under `heeds_flags`, flags are checked."""

    def __init__(self, own_roles: Collection[str], heeds_flags: bool) -> None:
        self._roles = {role: role for role in own_roles} | _ROLES
        if "observation" in own_roles:  # GLM's name for a tool.
            self._roles["observation"] = "observation"
        self._heeds_flags = heeds_flags

    def read(self, given: dict[str, Any], number: int) -> Flagged:
        role = given.get("role")
        if (
            role in (USER, ASSISTANT)
            and given.keys() == _PLAIN_KEYS
            and type(given["content"]) is str
        ):
            return Flagged(given)
        try:
            return self._read(_fields_of(given))
        except _Fault as fault:
            raise BadChat(MALFORMED, f"message {number} {fault}") from None

    def _read(self, fields: dict[str, Any]) -> Flagged:
        speaker = fields.pop("role") if "role" in fields else fields.pop("from", None)
        role = self._roles.get(str(speaker)) or self._roles.get(str(speaker).strip().lower())
        if not role:
            found = "no `role`" if speaker is None else f"the role {excerpt(speaker)}"
            raise _Fault(f"has {found}; expected system, user, assistant or tool")
        content = fields.pop("content") if "content" in fields else fields.pop("value", None)
        calls, is_trained = _listed_calls(fields), self._flag(fields)
        if str(speaker).strip().lower() == _CALLER:
            content, spelled = _spelled_calls(content)
            calls += spelled
        parts = self._parts(content, is_trained) if _has_parts(content, role) else []
        calls += (from_json(part.value) for part in parts if part.kind == "call")
        reasoning = _reasoning(fields, parts)
        if (calls or reasoning) and role != ASSISTANT:
            what = "`tool_calls`" if calls else "reasoning"
            raise _Fault(f"has {what}, but its role is {excerpt(role)}")
        if content is None and not calls:
            raise _Fault("has no `content`")
        texts = [part.value for part in parts if part.kind == "text"]
        message = {"role": role, "content": _content(content, texts, role), **fields}
        if any(self._flag(_fields_of(call)) is False for call in calls if type(call) is dict):
            raise _Fault("masks a call, and only a part of its text can be masked")
        if calls:
            message["tool_calls"] = list(map(_call, calls))
        if reasoning is not None:
            message |= dict.fromkeys(REASONING if calls else REASONING[:-1], reasoning)
        return _with_flags(message, is_trained, parts)

    def _flag(self, fields: dict[str, Any]) -> bool | None:
        """Take the flags out of a message's or a part's fields, and say whether they train it."""
        if not self._heeds_flags or fields.keys().isdisjoint(FLAGS):
            return None
        said = set()
        for key in [key for key in fields if key in FLAGS]:
            given = fields.pop(key)
            value = from_json(given.lower()) if isinstance(given, str) else given
            if value not in (0, 1, "", []):
                raise _Fault(f"has `{key}: {excerpt(given)}`, and a label can only be on or off")
            said |= {bool(value) == FLAGS[key]} if value in (0, 1) else set()
        if len(said) > 1:
            raise _Fault("has one flag that trains it, and another that does not")
        return said.pop() if said else None

    def _parts(self, content: list[Any], is_trained: bool | None) -> list[_Part]:
        parts = []
        for given in content:
            fields = {"text": given} if isinstance(given, str) else given
            fields = _fields_of(fields) if type(fields) is dict else {}
            kind, own = str(fields.get("type", "text")), self._flag(fields)
            value = next((fields[key] for key in ("text", "value", kind) if key in fields), None)
            if kind != "tool_call" and not (
                kind in (*_TEXT_PARTS, *REASONING) and type(value) is str
            ):
                raise _Fault(f"has `content` that is not text: {excerpt(given)}")
            kind = "call" if kind == "tool_call" else "reasoning" if kind in REASONING else "text"
            parts.append(_Part(kind, value, is_trained if own is None else own))
        return parts


def _fields_of(given: dict[str, Any]) -> dict[str, Any]:
    """The fields that are not null, with the names that we know in lower case."""
    fields: dict[str, Any] = {}
    for key, value in given.items():
        if value is not None:
            name = key.lower() if key.lower() in _KNOWN_KEYS else key
            if name in fields and fields[name] != value:
                raise _Fault(f"has two different values for `{name}`")
            fields[name] = value
    return fields


def _has_parts(content: Any, role: str) -> bool:
    """Whether the content is a list of parts. A tool's result may be a list of its own."""
    if role != TOOL or not isinstance(content, list):
        return isinstance(content, list)
    return len(content) > 0 and all(
        isinstance(part, dict)
        and part.keys() <= _PART_KEYS
        and part.get("type") in _TEXT_PARTS
        and isinstance(part.get("text", part.get("value")), str)
        for part in content
    )


def _content(given: Any, texts: list[str], role: str) -> Any:
    if texts:
        return as_parts(*texts)
    if isinstance(given, str) or (role == TOOL and isinstance(given, dict | list)):
        return given
    if given is None or isinstance(given, list):
        return ""
    if type(given) is int or (type(given) is float and math.isfinite(given)):
        return str(given)  # An answer such as 4, which a spreadsheet has saved as a number.
    raise _Fault(f"has `content` that is not text: {excerpt(given)}")


def _reasoning(fields: dict[str, Any], parts: list[_Part]) -> str | None:
    """Take the reasoning out of a message's fields. It is None if there is none, not even ""."""
    found = [fields.pop(name) for name in REASONING if name in fields]
    if in_parts := [part.value for part in parts if part.kind == "reasoning"]:
        found.append("".join(in_parts))
    if not all(isinstance(each, str) for each in found):
        raise _Fault(f"has reasoning that is not text: {excerpt(found)}")
    if len({*found} - {""}) > 1:
        raise _Fault("has two different texts as its reasoning")
    return max(found, default=None)


def _listed_calls(fields: dict[str, Any]) -> list[Any]:
    """Take the calls out of a message's fields."""
    older = [from_json(fields.pop(_CALLER))] if fields.get(_CALLER) else []
    if not (listed := fields.pop("tool_calls", None)):
        return older
    try:
        return [*objects_in(listed, "tool_calls"), *older]
    except BadChat:
        raise _Fault(f"has `tool_calls` that are no list of calls: {excerpt(listed)}") from None


def _spelled_calls(text: Any) -> tuple[str, list[Any]]:
    """Divide the text of ShareGPT's `function_call` into the reasoning, if any, and the calls."""
    reasoning = ""
    if isinstance(text, str) and text.lstrip().startswith(THINK) and END_THINK in text:
        calls = text.partition(END_THINK)[2].lstrip()
        reasoning, text = text.removesuffix(calls), calls
    spelled = from_json(text)
    return reasoning, spelled if isinstance(spelled, list) else [spelled]


def _call(given: Any) -> dict[str, Any]:
    call = given if isinstance(given, dict) else {}
    if "function" not in call:  # A bare call, such as {"name": "tide", "arguments": {}}.
        outer = {key: call[key] for key in ("id",) if key in call}
        inner = {key: value for key, value in call.items() if key not in ("id", "type")}
        call = {**outer, "type": "function", "function": inner}
    function = from_json(call["function"])
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise _Fault(f"has a call without a `name`: {excerpt(given)}")
    function = {key: value for key, value in function.items() if value is not None}
    name = next((key for key in _ARGUMENTS if key in function), None)
    # No check of the rendering would miss arguments that stand anywhere else.
    for key, value in (*call.items(), *function.items()):
        may_be_argument = key in _ARGUMENTS or not (name or key in _CALL_KEYS or key in FLAGS)
        if may_be_argument and value not in (None, "", [], {}, function.get(name)):
            raise _Fault(f"has a call with {excerpt(key)} outside its function's `arguments`")
    # The keys keep their order, since some templates print a call as a whole.
    function = {"arguments" if key == name else key: value for key, value in function.items()}
    spelled = function.get("arguments", {})
    if not isinstance(arguments := from_json(spelled), dict):
        raise _Fault(f"has a call whose `arguments` are no JSON object: {excerpt(spelled)}")
    return {**call, "function": {**function, "arguments": arguments}}


def _with_flags(message: Message, is_trained: bool | None, parts: list[_Part]) -> Flagged:
    """Join the flags of a message and of its parts. A part's flag overrules the message's."""
    flags = {part.is_trained for part in parts} or {is_trained}
    if message["role"] != ASSISTANT and True in flags:
        raise _Fault(
            f"has a flag that trains it, but its role is {excerpt(message['role'])}; to train on"
            " every message, set `train_on: all`"
        )
    if False not in flags or flags == {False}:
        return Flagged(message, True if True in flags else flags.pop())
    if any(part.is_trained is False and part.kind != "text" for part in parts):
        raise _Fault("masks a call or its reasoning, and only a part of its text can be masked")
    return Flagged(message, True if True in flags else None, list(_masked_stretches(parts)))


def _masked_stretches(parts: list[_Part]) -> Iterator[tuple[int, int]]:
    start = 0
    for part in (each for each in parts if each.kind == "text"):
        if part.is_trained is False:
            yield start, start + len(part.value)
        start += len(part.value)
