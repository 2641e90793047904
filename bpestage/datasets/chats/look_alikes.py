"""Tells the tokens that a template writes from the same text in a message.

A chat with such text is rendered a second time, with a stand-in for the first character of each
look-alike. The stand-ins' positions in that text are the look-alikes' positions in the real one.
"""

import re
from collections.abc import Collection, Iterator
from itertools import count, islice
from typing import Any

from bpestage.datasets.chats.chat import Chat, are_parts
from bpestage.datasets.chats.faults import UNFIT, BadChat
from bpestage.datasets.chats.template import Template

_FIRST_STAND_IN = 0xF0000  # A plane for private use.


class LookAlikes:
    """Finds the given texts within the messages of a rendered chat."""

    def __init__(self, texts: Collection[str]) -> None:
        starts = sorted({text[:2] for text in texts})
        self._may_occur = re.compile("|".join(map(re.escape, starts)) or "(?!)").search
        self._first = re.compile(f"(?=(?:{'|'.join(map(re.escape, texts))})).", re.DOTALL)

    def hidden(self, template: Template, chat: Chat, text: str) -> tuple[str, list[int]]:
        """Return the chat's `text` with stand-ins for its look-alikes, and their positions."""
        if not any(self._may_occur(each) and self._first.search(each) for each in _texts(chat)):
            return text, []
        stand_in = next(chr(code) for code in count(_FIRST_STAND_IN) if chr(code) not in text)
        hidden = template.render(Chat(*(self._replaced(each, stand_in) for each in chat)))
        places = [found.start() for found in re.finditer(stand_in, hidden)]
        stretches = zip([-1, *places], [*places, max(len(text), len(hidden))], strict=True)
        if any(text[a + 1 : b] != hidden[a + 1 : b] for a, b in stretches):
            raise BadChat(
                UNFIT,
                "a message has text that looks like a special token, and the chat template acts"
                " on that text; set `allow_special` if it is meant as the token",
            )
        return hidden, places

    def _replaced(self, value: Any, stand_in: str) -> Any:
        if isinstance(value, str):
            return self._first.sub(stand_in, value)
        if isinstance(value, dict):
            return {
                self._replaced(key, stand_in): self._replaced(item, stand_in)
                for key, item in value.items()
            }
        if are_parts(value):  # A look-alike may reach from one part into the next.
            whole = iter(self._replaced(_joined(value), stand_in))
            return [{**part, "text": "".join(islice(whole, len(part["text"])))} for part in value]
        return [self._replaced(each, stand_in) for each in value] if type(value) is list else value


def _joined(parts: list[Any]) -> str:
    return "".join(part["text"] for part in parts)


def _texts(chat: Chat) -> Iterator[str]:
    """Yield every string of the chat, keys too."""
    waiting: list[Any] = [*chat.messages, *chat[1:]]
    for value in waiting:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            waiting += *value, *value.values()
        elif isinstance(value, list):
            waiting += [*value, _joined(value)] if are_parts(value) else value
