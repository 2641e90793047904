"""The one check that a rendered chat has lost none of its texts.

It runs twice. The skeleton's placeholders show what the template always drops, even if the real
text is as short as "4". The real rendering shows what the template drops because of a text itself.
"""

import html
import re
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

from bpestage.core.errors import excerpt
from bpestage.datasets.chats.chat import (
    ASSISTANT,
    END_THINK,
    REASONING,
    SYSTEM_ROLES,
    THINK,
    Chat,
    Message,
    are_parts,
)
from bpestage.datasets.chats.faults import DROPPED_CALLS, UNFIT, BadChat
from bpestage.datasets.chats.records import Conversation

BESIDE_MESSAGES = -1  # The `message` of the tools and the documents.
# The kinds of text. `ignore` can remove all but the first two.
CALLS, CONTENT = "tool_calls", "content"
THOUGHT, SYSTEM_TEXT, TOOLS, DOCUMENTS = "reasoning", "system", "tools", "documents"

# Tags and switches that are meant for the template, which may rewrite them.
_FOR_THE_TEMPLATE = re.compile(r"</?think>|/(?:no_)?think\b")
_CODE_ESCAPE = re.compile(r"\\+(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U(000[0-9a-f]{5}|0010[0-9a-f]{4}))")
_LAYOUT = re.compile(r"\\+[nrtbf]?|[\s\x08]+")


class Text(NamedTuple):
    message: int  # The index of the message that has it.
    kind: str
    wording: str


def texts_of(chat: Chat, trained: Container[int]) -> Iterator[Text]:
    """Each text that must reach a row. Only the `trained` turns' reasoning is among them."""
    for i, message in enumerate(chat.messages):
        for kind, text in _texts_in(message):
            if (text := text.strip()) and (kind != THOUGHT or i in trained):
                yield Text(i, kind, text)
    for kind, found in (TOOLS, _schema_texts(chat.tools)), (DOCUMENTS, _values(chat.documents)):
        yield from (Text(BESIDE_MESSAGES, kind, text.strip()) for text in found if text.strip())


def _texts_in(message: Message) -> Iterator[tuple[str, str]]:
    role, content = message["role"], message["content"]
    kind = SYSTEM_TEXT if role in SYSTEM_ROLES else CONTENT
    if REASONING[0] in message:
        yield THOUGHT, message[REASONING[0]]
    if isinstance(content, str):
        texts = [content]
    else:
        texts = [part["text"] for part in content] if are_parts(content) else [*_values(content)]
    if role == ASSISTANT and END_THINK in (whole := "".join(texts)):
        reasoning, _, answer = whole.partition(END_THINK)
        yield THOUGHT, reasoning.lstrip().removeprefix(THINK)
        texts = [answer]
    for text in texts:
        yield kind, text
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield from ((CALLS, text) for text in (name, *_values(arguments, with_keys=True)))


def _values(value: Any, with_keys: bool = False) -> Iterator[str]:
    """The strings and numbers within a value. Templates spell true, false and null as they like."""
    if isinstance(value, dict):
        yield from value if with_keys else ()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _values(item, with_keys)
    elif not isinstance(value, bool | None):
        yield str(value)


def _schema_texts(value: Any) -> Iterator[str]:
    """The names, descriptions and allowed values of tools and their parameters, at any depth.

    Types and limits are no texts, and many templates restate them in another notation.
    """
    if isinstance(value, list):
        for item in value:
            yield from _schema_texts(item)
    for key, item in value.items() if isinstance(value, dict) else ():
        if key == "properties" and isinstance(item, dict):
            yield from item
            yield from _schema_texts(list(item.values()))
        elif key == "enum" or (key in ("name", "description") and isinstance(item, str)):
            yield from _values(item)
        elif key not in ("default", "example", "examples"):
            yield from _schema_texts(item)


def missing(texts: list[Text], rendered: str, spans: Mapping[int, tuple[int, int]]) -> list[Text]:
    """The texts that the rendering lacks. A message that has a span must have its texts there."""
    whole, lost = _Search(rendered), []
    own, owner = whole, None
    for text in texts:
        if text.message != owner:
            owner, span = text.message, spans.get(text.message)
            own = _Search(rendered[span[0] : span[1]]) if span else whole
        if not own.finds(text.wording):
            lost.append(text)
    return lost


class _Search:
    """Looks for texts in a rendering, each first after the one before, which takes linear time."""

    __slots__ = ("_at", "_is_exact", "_rendered")

    def __init__(self, rendered: str) -> None:
        self._rendered, self._at, self._is_exact = rendered, 0, True

    def finds(self, text: str) -> bool:
        if self._is_exact:
            if self._has(text):
                return True
            self._rendered, self._at, self._is_exact = _unescaped(self._rendered), 0, False
        return all(self._has(_unescaped(piece)) for piece in _FOR_THE_TEMPLATE.split(text))

    def _has(self, text: str) -> bool:
        found = self._rendered.find(text, self._at)
        found = self._rendered.find(text) if found < 0 else found
        self._at = self._at if found < 0 else found + len(text)
        return found >= 0


def _unescaped(text: str) -> str:
    """A text without the whitespace and the escapes of JSON, Python and HTML.

    Both the text and the rendering go through this, so it need not tell an escape from a backslash.
    """
    if "\\" in text:
        text = _CODE_ESCAPE.sub(lambda found: chr(int(found[found.lastindex or 0], 16)), text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    while "&" in text and (plain := html.unescape(text)) != text:
        text = plain
    return _LAYOUT.sub("", text)


def refusal(lost: list[Text], conversation: Conversation) -> BadChat:
    """The error for lost texts. It names one that `ignore` cannot remove, if there is any."""
    text = min(lost, key=lambda each: (each.kind != CALLS, each.kind != CONTENT))
    if text.message == BESIDE_MESSAGES:
        what = f"the {text.kind}"
    else:
        number, message = (
            conversation.numbers[text.message],
            conversation.chat.messages[text.message],
        )
        parts = {CALLS: "`tool_calls` of ", THOUGHT: "the reasoning of "}
        what = f"{parts.get(text.kind, '')}message {number}, of the role {message['role']!r}"
        what = what if number else "the field `system`"
    cure = "name another `chat_template`"
    if text.kind not in (CALLS, CONTENT):
        kinds = ", ".join(dict.fromkeys(each.kind for each in lost))
        cure += f", or leave such text out with `ignore: [{kinds}]`"
    return BadChat(
        DROPPED_CALLS if text.kind == CALLS else UNFIT,
        f"the chat template would drop {what}: {excerpt(text.wording)}; {cure}",
    )
