"""Finds the assistant's turns in a rendered chat, for any template and without marks in it.

A turn is what the model must generate: it starts after the template's generation prompt, and stops
after the token that ends it. Both places are found in the chat's skeleton, and noted as landmarks,
such as "the third <|im_end|>". The real text must have each landmark as often as the skeleton.
The package's docstring has an example.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

from bpestage.core.errors import excerpt
from bpestage.datasets.chats import coverage
from bpestage.datasets.chats.chat import ASSISTANT, USER
from bpestage.datasets.chats.endings import Closing, Endings
from bpestage.datasets.chats.faults import UNFIT, BadChat, unlocated
from bpestage.datasets.chats.openings import Prompt
from bpestage.datasets.chats.probing import REMEMBERED_SHAPES, Probe
from bpestage.datasets.chats.skeletons import (
    PLACEHOLDER,
    QUESTION,
    MessageShape,
    Shape,
)

Spans = dict[int, tuple[int, int]]  # The start and the stop of each turn, by its message's index.


class Landmark(NamedTuple):
    text: str
    number: int  # Which occurrence of the text is meant, counted from 0.


class Turn(NamedTuple):
    opening: Landmark  # Such as the second <|im_start|>.
    rests: Sequence[str]  # See `Opening.rests`.
    closing: Landmark | None = None  # None if the turn reaches to the end of the text.
    includes_closing: bool = True


class Layout(NamedTuple):
    """Where the turns lie in the chats of one shape."""

    turns: Mapping[int, Turn]  # By the message's index. A turn that the template drops is absent.
    counts: Mapping[str, int]  # How often the template writes each landmark's text.
    dropped: frozenset[tuple[int, str]]  # The message and the kind of each text that is left out.
    ending: str  # What closes the last turn, if the template closes only the others.

    def spans(self, text: str) -> Spans:
        """Find the turns in a text, which must have no look-alike of a landmark."""
        ends, spans = {mark: _ends(text, mark) for mark in self.counts}, {}
        for mark, count in self.counts.items():
            if len(ends[mark]) != count:
                raise unlocated(f"how often it writes {excerpt(mark)} depends on the text")
        for i, (opening, rests, closing, includes_closing) in self.turns.items():
            start = ends[opening.text][opening.number]
            for rest in rests:
                if text.startswith(rest, start):
                    start += len(rest)
                    break
            else:
                raise unlocated("what it writes before a turn depends on the text")
            stop = ends[closing.text][closing.number] if closing else len(text)
            stop -= len(closing.text) if closing and not includes_closing else 0
            spans[i] = min(start, stop), stop
        return spans


class _Place(NamedTuple):
    """Where a message lies in a skeleton's rendering, and what the template writes around it."""

    lead_start: int
    lead: str  # From the previous message's last text to this one's first.
    tail_start: int
    tail: str  # From this message's last text to the next one's first.


class Locator:
    """Works out the layouts of one template.

    `has_end_token` says that the user has named a token to end a last turn that is left open.
    """

    def __init__(self, probe: Probe, has_end_token: bool) -> None:
        self._probe, self._has_end_token = probe, has_end_token
        self._endings = lru_cache(REMEMBERED_SHAPES)(partial(Endings, probe))
        self._prompt = lru_cache(REMEMBERED_SHAPES)(self._new_prompt)
        self.layout = lru_cache(REMEMBERED_SHAPES)(self._layout)

    def _layout(self, shape: Shape, wanted: tuple[int, ...]) -> Layout:
        """Locate the `wanted` messages, and see which texts the template leaves out."""
        skeleton, last, setting = shape.skeleton, len(shape.messages) - 1, shape.with_messages([])
        text = self._probe.template.render(skeleton)
        places, ending = dict(_places(text, wanted)), ""
        if last in places and not self._endings(setting).closes_last_turn:
            ending = self._endings(setting).lacking(shape.messages[last], self._has_end_token)
        text += ending
        ends_of, contexts, turns = cache(partial(_ends, text)), _contexts(shape.messages), {}

        def landmark(mark: str, end: int) -> Landmark:
            number = bisect_left(ends_of(mark), end)
            if ends_of(mark)[number : number + 1] != [end]:
                raise unlocated(f"its text {excerpt(mark)} overlaps itself")
            return Landmark(mark, number)

        for i, place in places.items():
            history = setting.with_messages(contexts[i])
            mark, mark_end, rests = self._prompt(history).opening_in(place.lead)
            turns[i] = Turn(landmark(mark, place.lead_start + mark_end), rests)
            tail, is_last = (place.tail + ending, not ending) if i == last else (place.tail, False)
            if closing := self._closing(history, shape.messages[i], tail, is_last):
                end = landmark(closing.words[-1], place.tail_start + len("".join(closing.words)))
                turns[i] = turns[i]._replace(closing=end, includes_closing=closing.includes_tag)
        marks = {each.text for t in turns.values() for each in (t.opening, t.closing) if each}
        layout = Layout(turns, {mark: len(ends_of(mark)) for mark in marks}, frozenset(), ending)
        texts = list(coverage.texts_of(skeleton, range(len(shape.messages))))
        lost = coverage.missing(texts, text, layout.spans(text))
        return layout._replace(dropped=frozenset((each.message, each.kind) for each in lost))

    def _new_prompt(self, history: Shape) -> Prompt:
        return Prompt(self._probe, self._endings(history.with_messages([])), history)

    def _closing(
        self, history: Shape, answer: MessageShape, tail: str, is_last: bool
    ) -> Closing | None:
        """Find an answer's end in its `tail`. It is None if `end_of_text` is to end the turn."""
        probe, endings = self._probe, self._endings(history.with_messages([]))
        if not is_last:
            alone = history.with_messages([*(history.messages or [QUESTION]), answer])
            return endings.closing(probe.words(tail), probe.tail(alone))
        if endings.closes_last_turn:
            return endings.closing(probe.words(tail), None)
        if self._has_end_token:
            return None
        raise BadChat(
            UNFIT,
            "the chat template writes no token after the last turn, so the model would never learn"
            " to stop; name that token in `end_of_text`",
        )


def _places(text: str, wanted: Sequence[int]) -> Iterator[tuple[int, _Place]]:
    """Yield the place of each wanted message that has a placeholder in a skeleton's rendering."""
    found, owned = list(PLACEHOLDER.finditer(text)), defaultdict(list)
    for number, each in enumerate(found):
        owned[int(each[1])].append(number)
    ends, starts = [0, *(each.end() for each in found)], [*(each.start() for each in found), None]
    for i in filter(owned.__contains__, wanted):
        first, after = owned[i][0], owned[i][-1] + 1
        if after - first > len(owned[i]):
            raise unlocated(f"it puts other messages inside message {i + 1}")
        lead, tail = (text[ends[number] : starts[number]] for number in (first, after))
        yield i, _Place(ends[first], lead, ends[after], tail)


def _contexts(messages: Sequence[MessageShape]) -> dict[int, list[MessageShape]]:
    """For each answer, the shortest history after which the template writes the same prompt.

    That is the last question, and the last round of calls since. It is empty if nothing asks for
    the answer.
    """
    contexts, question, start = {}, list[MessageShape](), 0
    for i, message in enumerate(messages):
        if message.role == USER:
            question, start = [message], i + 1
        elif message.role == ASSISTANT:
            is_asked_for = question and messages[i - 1].role != ASSISTANT
            contexts[i], start = [*question, *messages[start:i]] if is_asked_for else [], i
    return contexts


def _ends(text: str, mark: str) -> list[int]:
    return list(accumulate(len(part) + len(mark) for part in text.split(mark)[:-1]))
