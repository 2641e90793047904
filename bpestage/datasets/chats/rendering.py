"""Turns a record into its chat's text, with the stretches to train on."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from bpestage.core.strings import utf8
from bpestage.datasets.chats.conversation import (
    ASSISTANT,
    NOTHING_TO_LEARN,
    ROLES,
    UNFIT,
    USER,
    BadChat,
    Chat,
    are_parts,
    chat_in,
    says_something,
    text_of,
    wording,
)
from bpestage.datasets.chats.look_alikes import LookAlikes
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.chats.skeletons import QUESTION, Shape, Shapes, as_answer
from bpestage.datasets.chats.template import Template
from bpestage.datasets.chats.turns import THINKING, Locator
from bpestage.datasets.spec import Encoding
from bpestage.text.pipeline import Pipeline

_PLAIN_TAG = re.compile(r"</?\w+>")  # Such as <tool_call>, which messages use on purpose.


class Rendering(NamedTuple):
    """One chat as text. Positions count bytes."""

    text: bytes
    edges: Sequence[int]  # The start and the stop of each stretch to train on.
    look_alikes: Sequence[int]
    learns_end: bool  # Whether the `end_of_text` token after the text is trained on.
    wording: bytes  # What decides the chat's side and its lot, which no template may change.


class Renderer:
    def __init__(self, settings: ChatSettings, pipeline: Pipeline, options: Encoding) -> None:
        self._settings, self._options = settings, options
        self._template = Template(settings)
        source, added = self._template.source, [token.content for token in pipeline.added]
        self._roles = {*ROLES, *re.findall(r"""role\W+(?:in\W+)?["'](\w+)["']""", source)}
        self._shapes, self._locator = Shapes(source), Locator(self._template, added)
        protected = [] if options.allow_special else [*pipeline.specials, *self._framing(added)]
        self._takes_parts = self._renders_parts()
        self._look_alikes = lru_cache(256)(lambda *marks: LookAlikes({*protected, *marks}))

    def render(self, record: dict[str, Any], fields: Sequence[str]) -> Rendering:
        """Render the chat that a record holds in `fields`, or raise `BadChat`."""
        chat, answers = chat_in(record, fields, self._roles)
        takes_all = self._settings.train_on == "all"
        wanted = [] if takes_all else answers[-1:] if self._settings.train_on == "last" else answers
        if not (takes_all or any(says_something(chat.messages[i]) for i in wanted)):
            raise BadChat(NOTHING_TO_LEARN, "it has no answer of the assistant to learn from")
        said = utf8(wording(chat))
        for message in () if self._takes_parts else chat.messages:
            if are_parts(message.get("content")):
                message["content"] = text_of(message)
        text = self._template.render(chat)
        layout = self._locator.layout(self._shapes.of(chat), tuple(wanted))
        if layout.ends_open and chat.messages[-1].get("tool_calls"):
            raise BadChat(UNFIT, "the chat template writes no token after a last tool call")
        if layout.ends_open and not self._options.end_of_text:
            raise BadChat(
                UNFIT,
                "the chat template writes no token after the last turn, so the model would never"
                " learn to stop; name that token in `end_of_text`",
            )
        hidden, places = self._look_alikes(*layout.counts).hidden(self._template, chat, text)
        edges = [0, len(text)] if takes_all else layout.edges(hidden)
        if not (takes_all or layout.says_something(text, edges)):
            raise BadChat(NOTHING_TO_LEARN, "the chat template leaves nothing of its answers")
        places = [] if self._options.allow_special else places
        learns_end = takes_all or layout.ends_open
        return Rendering(
            utf8(text), _in_bytes(edges, text), _in_bytes(places, text), learns_end, said
        )

    def _framing(self, added: Sequence[str]) -> list[str]:
        """The added tokens that frame the turns. Some tokenizers do not declare them special."""
        shape = Shape((QUESTION, as_answer(QUESTION), QUESTION), False, "{}")
        text, source = self._tried(shape.skeleton), self._template.source
        framing = [t for t in added if t in text or (t in source and not _PLAIN_TAG.fullmatch(t))]
        return [token for token in framing if token.strip() and not THINKING.search(token)]

    def _renders_parts(self) -> bool:
        """Whether the template takes text parts. Others fail, or print them as a Python list."""
        parts = [{"type": "text", "text": "Zq"}]
        text = self._tried(Chat([{"role": role, "content": parts} for role in (USER, ASSISTANT)]))
        return text.count("Zq") >= 2 and str(parts) not in text

    def _tried(self, chat: Chat) -> str:
        try:
            return self._template.render(chat, prompts=True)
        except BadChat:
            return ""


def _in_bytes(positions: Sequence[int], text: str) -> Sequence[int]:
    """Convert ascending positions in a string to those in its UTF-8."""
    if text.isascii():
        return positions
    return list(accumulate(len(utf8(text[a:b])) for a, b in pairwise([0, *positions])))
