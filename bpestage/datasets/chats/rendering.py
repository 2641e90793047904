"""Turns a record into the text of its rows, with the stretches to train on."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from bpestage.core.errors import excerpt
from bpestage.core.strings import utf8
from bpestage.datasets.chats import coverage
from bpestage.datasets.chats.chat import (
    ASSISTANT,
    REASONING,
    Chat,
    says_something,
    text_of,
    wording,
)
from bpestage.datasets.chats.coverage import Text
from bpestage.datasets.chats.faults import NOTHING_TO_LEARN, UNFIT, BadChat
from bpestage.datasets.chats.ignoring import without
from bpestage.datasets.chats.look_alikes import LookAlikes
from bpestage.datasets.chats.messages import MessageReader
from bpestage.datasets.chats.probing import Probe
from bpestage.datasets.chats.records import Conversation, conversation_in
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.chats.skeletons import ANSWER, QUESTION, Shape, shape_of
from bpestage.datasets.chats.template import Template
from bpestage.datasets.chats.turns import THINKING, Locator, Spans
from bpestage.datasets.spec import Encoding
from bpestage.text.pipeline import Pipeline

MAX_ROWS = 100  # Each further row of a chat repeats its start, so their size grows quadratically.
UNANSWERED = "unanswered"  # What a manifest calls the messages after a chat's last row.

_PLAIN_TAG = re.compile(r"</?\w+>")  # Such as <tool_call>, which messages use on purpose.
_ALWAYS_READ = frozenset(["role", "content", "tool_calls", *REASONING])


class Row(NamedTuple):
    """One row as text. Positions count bytes."""

    text: bytes
    edges: Sequence[int]  # The start and the stop of each stretch to train on.
    look_alikes: Sequence[int]
    learns_end: bool  # Whether the `end_of_text` token after the text is trained on.


class Rendered(NamedTuple):
    rows: list[Row]
    wording: bytes  # See `chat.wording`.
    ignored: Counter[str]  # The number of texts that no row has, by kind.
    unused: Collection[str]  # The names of the fields that nothing reads.


class _Draft(NamedTuple):
    """The rendering of a chat's first messages."""

    text: str
    spans: Spans
    look_alikes: Sequence[int]
    open_turn: int | None  # The last message's index, if no token ends it.
    lost: list[Text]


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
        whole = read = conversation_in(record, fields, is_from_table, self._messages)
        former, ignored = list(range(len(whole.chat.messages))), Counter[str]()
        if self._settings.ignore:
            read, former, ignored = without(self._settings.ignore, whole)
        messages = read.chat.messages
        if self._trains_all:
            answers = [i for i, each in enumerate(messages) if each["role"] == ASSISTANT]
        else:
            answers = read.answers[-1:] if self._settings.train_on == "last" else read.answers
        if not (
            messages if self._trains_all else any(says_something(messages[i]) for i in answers)
        ):
            raise BadChat(NOTHING_TO_LEARN, "it has no answer of the assistant to learn from")
        rows, n_unanswered = self._rows(read._replace(answers=answers), former)
        if n_unanswered:
            ignored[UNANSWERED] = n_unanswered
        unused = [*whole.unused, *self._unused_in_messages(whole.chat)]
        return Rendered(rows, utf8(wording(whole.chat)), ignored, unused)

    def _rows(self, read: Conversation, former: list[int]) -> tuple[list[Row], int]:
        """Make rows in which each answer is trained exactly once, in full.

        The first draft is the whole chat. If it lacks a text of some answers, as Qwen3's template
        drops the reasoning of earlier turns, the next draft ends with the last of those. Also
        returns the number of messages that follow the last row.
        """
        chat, waiting, stop = read.chat, read.answers, len(read.chat.messages)
        unseen, rows, n_unanswered = None, list[Row](), 0

        def refusal(lost: list[Text]) -> BadChat:
            return coverage.refusal(lost, chat, [i + 1 for i in former])

        while True:
            draft = self._draft(chat._replace(messages=chat.messages[:stop]), waiting)
            cut_short = {text.message for text in draft.lost}.intersection(waiting)
            if stop - 1 in cut_short or (self._trains_all and draft.lost):
                raise refusal(
                    [t for t in draft.lost if t.message not in cut_short - {stop - 1}] or draft.lost
                )
            trained = [i for i in waiting if i in draft.spans and i not in cut_short]
            if trained or not cut_short:
                rows.append(self._row(draft, trained, read))
                if unseen is None:
                    unseen = [text for text in draft.lost if text.message not in cut_short]
                    n_unanswered = len(chat.messages) - stop
                else:
                    unseen = [t for t in unseen if t.message >= stop or t in draft.lost]
            if not cut_short:
                break
            if len(rows) == MAX_ROWS:
                raise BadChat(
                    UNFIT,
                    "the chat template drops text of the earlier turns, and training each turn in"
                    f" full would take more than the limit of {MAX_ROWS} rows; divide the chat",
                )
            waiting, stop = sorted(cut_short), max(cut_short) + 1
        if unseen:
            raise refusal(unseen)
        return rows[::-1], n_unanswered

    def _draft(self, chat: Chat, answers: list[int]) -> _Draft:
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
            found = set(texts).difference(lost)
            lost = [each for each in texts if each not in found or each[:2] in layout.dropped]
        places = [] if self._options.allow_special else places
        return _Draft(text, spans, places, last if is_open else None, lost)

    def _row(self, draft: _Draft, trained: list[int], read: Conversation) -> Row:
        text, edges = draft.text, [0, len(draft.text)] if self._trains_all else []
        for i in sorted(trained, key=draft.spans.__getitem__):
            start, stop = draft.spans[i]
            inner = _masked_edges(text[start:stop], read, i) if i in read.masked else ()
            edges += start, *(start + each for each in inner), stop
        learns_end = self._trains_all or draft.open_turn in trained
        return Row(
            utf8(text), _in_bytes(edges, text), _in_bytes(draft.look_alikes, text), learns_end
        )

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


def _masked_edges(turn: str, read: Conversation, i: int) -> Iterator[int]:
    """Yield the start and the stop, within a turn, of each masked part of message i."""
    content = text_of(read.chat.messages[i])
    written = content if content in turn else content.strip()
    origin, n_trimmed = turn.find(written), content.find(written)
    for stretch in read.masked[i]:
        part = content[slice(*stretch)].strip()
        if origin >= 0:
            yield from (origin + min(max(at - n_trimmed, 0), len(written)) for at in stretch)
        elif turn.count(part) == 1:  # The template has put something between the parts.
            yield from (turn.find(part), turn.find(part) + len(part))
        elif part:
            raise BadChat(UNFIT, f"the chat template rewrites the masked part {excerpt(part)}")


def _in_bytes(positions: Sequence[int], text: str) -> Sequence[int]:
    """Convert ascending positions in a string to those in its UTF-8."""
    if text.isascii():
        return positions
    return list(accumulate(len(utf8(text[a:b])) for a, b in pairwise([0, *positions])))
