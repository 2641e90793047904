"""Turns a record into the text of its rows, with the stretches to train on."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from bpestage.core.strings import utf8
from bpestage.datasets.chats import coverage
from bpestage.datasets.chats.chat import (
    ASSISTANT,
    REASONING,
    Chat,
    says_something,
    wording,
)
from bpestage.datasets.chats.faults import NOTHING_TO_LEARN, BadChat
from bpestage.datasets.chats.ignoring import without
from bpestage.datasets.chats.look_alikes import LookAlikes
from bpestage.datasets.chats.messages import MessageReader
from bpestage.datasets.chats.openings import THINKING
from bpestage.datasets.chats.probing import Probe
from bpestage.datasets.chats.records import conversation_in
from bpestage.datasets.chats.rows import Draft, Row, rows_of, whole_row
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.chats.skeletons import ANSWER, QUESTION, Shape, shape_of
from bpestage.datasets.chats.template import Template
from bpestage.datasets.chats.turns import Locator
from bpestage.datasets.spec import Encoding
from bpestage.text.pipeline import Pipeline

UNANSWERED = "unanswered"  # What a manifest calls the messages after a chat's last row.

_PLAIN_TAG = re.compile(r"</?\w+>")  # Such as <tool_call>, which messages use on purpose.
_ALWAYS_READ = frozenset(["role", "content", "tool_calls", *REASONING])


class Rendered(NamedTuple):
    rows: list[Row]
    wording: bytes  # See `chat.wording`.
    ignored: Mapping[str, int]  # The number of texts that no row has, by kind.
    unused: Collection[str]  # The names of the fields that nothing reads.


class Renderer:
    def __init__(self, settings: ChatSettings, pipeline: Pipeline, options: Encoding) -> None:
        self._settings, self._options = settings, options
        self._trains_all = settings.train_on == "all"
        self._template = template = Template(settings)
        self._messages = MessageReader(template.roles, heeds_flags=not self._trains_all)
        added = [token.content for token in pipeline.added]
        self._locator = Locator(Probe(template, added), bool(options.end_of_text))
        protected = [] if options.allow_special else [*pipeline.specials, *self._framing(added)]
        self._look_alikes = lru_cache(256)(lambda *marks: LookAlikes({*protected, *marks}))
        with suppress(BadChat):  # This refuses a template whose end of a turn is no token.
            self._locator.layout(Shape((QUESTION, ANSWER, QUESTION)), (1,))

    def render(
        self, record: dict[str, Any], fields: Sequence[str], is_from_table: bool = False
    ) -> Rendered:
        """Render the chat that a record holds in `fields`, or raise `BadChat`."""
        whole = conversation_in(record, fields, is_from_table, self._messages)
        conversation, ignored = without(self._settings.ignore, whole)
        chat, answers = conversation.chat, conversation.answers
        if self._trains_all and chat.messages:
            answers = [i for i, each in enumerate(chat.messages) if each["role"] == ASSISTANT]
            rows = [whole_row(conversation, self._draft(chat, answers))]
        else:
            answers = answers[-1:] if self._settings.train_on == "last" else answers
            if not any(says_something(chat.messages[i]) for i in answers):
                raise BadChat(NOTHING_TO_LEARN, "it has no answer of the assistant to learn from")
            rows, n_unanswered = rows_of(conversation._replace(answers=answers), self._draft)
            ignored |= {UNANSWERED: n_unanswered} if n_unanswered else {}
        unused = [*whole.unused, *self._unused_in_messages(whole.chat)]
        return Rendered(rows, utf8(wording(whole.chat)), ignored, unused)

    def _draft(self, chat: Chat, answers: list[int]) -> Draft:
        template, last = self._template, len(chat.messages) - 1
        text, shape = template.render(chat), shape_of(chat, template.words)
        layout = self._locator.layout(shape, () if self._trains_all else tuple(answers))
        hidden, places = self._look_alikes(*layout.counts).hidden(template, chat, text)
        spans = layout.spans(hidden + layout.ending)
        is_open = last in layout.turns and not layout.turns[last].closing
        text += layout.ending or ("" if is_open else template.trailing_space(chat))
        texts = list(coverage.texts_of(chat, set(answers)))
        lost = coverage.missing(texts, text, spans)
        if layout.dropped:
            lost += (each for each in texts if (each.message, each.kind) in layout.dropped)
        places = [] if self._options.allow_special else places
        return Draft(text, spans, places, last if is_open else None, lost)

    def _unused_in_messages(self, chat: Chat) -> Iterator[str]:
        known = self._template.words
        for message in (each for each in chat.messages if len(each) > 2):
            others = message.keys() - _ALWAYS_READ
            yield from (f"{key} (of a message)" for key in others if key not in known)
        yield from (f"chat_template_kwargs.{key}" for key in chat.variables if key not in known)

    def _framing(self, added: Sequence[str]) -> list[str]:
        """The added tokens that frame the turns. Some tokenizers do not declare them special."""
        text, source = "", self._template.source
        with suppress(BadChat):
            text = self._template.render(Shape((QUESTION, ANSWER, QUESTION)).skeleton, prompts=True)
        framing = [t for t in added if t in text or (t in source and not _PLAIN_TAG.fullmatch(t))]
        return [token for token in framing if token.strip() and not THINKING.search(token)]
