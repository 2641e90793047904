"""Gives a chat's contents and calls the form that a template expects.

Templates disagree on three things: whether a content is a string or a list of parts, whether a
call's arguments are an object or JSON text, and whether the content beside a call is "" or null.
A few tiny chats, rendered in each form, show what a template wants.
"""

import json
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from bpestage.core.lazy import cached_property
from bpestage.datasets.chats.chat import (
    ASSISTANT,
    SYSTEM_ROLES,
    USER,
    Chat,
    Message,
    are_parts,
    as_parts,
    text_of,
)
from bpestage.datasets.chats.faults import BadChat
from bpestage.datasets.chats.skeletons import Shape

_ID, _ARGUMENTS = "Zi00000qZ", {"Zkey": "Zvalue"}
_CALL = {"id": _ID, "type": "function", "function": {"name": "Zname", "arguments": _ARGUMENTS}}


class _ContentForm(NamedTuple):
    takes_string: bool
    takes_parts: bool


class _CallForm(NamedTuple):
    are_arguments_text: bool
    no_content: str | None


class Forms:
    """Adapts chats to one template. `render` renders a chat as it is."""

    def __init__(self, render: Callable[[Chat], str]) -> None:
        self._render = render
        self._content_form = cache(self._find_content_form)

    def adapted(self, chat: Chat) -> Chat:
        return Chat(list(map(self._adapted, chat.messages)), *chat[1:])

    def _adapted(self, message: Message) -> Message:
        content, form = message["content"], self._content_form(message["role"])
        if isinstance(content, str):
            if form.takes_parts and not form.takes_string:
                message = {**message, "content": as_parts(content)}
        elif are_parts(content) and not form.takes_parts:
            message = {**message, "content": text_of(message)}
        return _in_form(message, self._call_form) if "tool_calls" in message else message

    def _find_content_form(self, role: str) -> _ContentForm:
        def text_with(content: Any) -> str:
            message: Message = {"role": role, "content": content, "tool_call_id": _ID}
            if role == USER:
                return self._tried([message])
            if role in SYSTEM_ROLES:
                return self._tried([message, self._question])
            calling = [] if role == ASSISTANT else [_calling(self._call_form)]
            return self._tried([self._question, *calling, message])

        takes_string, text = "Zone" in text_with("Zone"), text_with(as_parts("Zone", "Ztwo"))
        # Many templates print parts as a list, and some write only the first.
        is_printed = any(f"{quote}text{quote}: {quote}Z" in text for quote in "'\"")
        is_whole = "Ztwo" in text or not takes_string
        return _ContentForm(takes_string, "Zone" in text and is_whole and not is_printed)

    @cached_property
    def _question(self) -> Message:
        return self._adapted({"role": USER, "content": "Zq"})

    @cached_property
    def _call_form(self) -> _CallForm:
        """The first form in which the template writes a call, and not as a Python dict."""
        forms = [_CallForm(*each) for each in product((False, True), ("", None))]
        for form in forms:
            text = self._tried([self._question, _calling(form)])
            if "Zvalue" in text and str(_ARGUMENTS) not in text and '\\"Zvalue' not in text:
                return form
        return forms[0]

    def _tried(self, messages: list[Message]) -> str:
        for has_tools in (False, True):  # Some templates fail without tools, and others with them.
            try:
                return self._render(Shape((), has_tools).skeleton._replace(messages=messages))
            except BadChat:
                continue
        return ""


def _calling(form: _CallForm) -> Message:
    return _in_form({"role": ASSISTANT, "content": "", "tool_calls": [_CALL]}, form)


def _in_form(message: Message, form: _CallForm) -> Message:
    calls = message["tool_calls"]
    if form.are_arguments_text:
        calls = [{**call, "function": _with_text_arguments(call["function"])} for call in calls]
    return {**message, "content": message["content"] or form.no_content, "tool_calls": calls}


def _with_text_arguments(function: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(function["arguments"], ensure_ascii=False, default=str)
    return {**function, "arguments": text}
