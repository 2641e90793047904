"""Finds the assistant's turns in a rendered chat, for any template and without marks in it.

A turn is what the model must generate: it starts after the template's generation prompt, and stops
after the token that ends it. Both places are found in the chat's skeleton, and noted as landmarks,
such as "the third <|im_end|>". The real text must have each landmark as often as the skeleton.
The package's docstring has an example.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

from bpestage.core.errors import excerpt
from bpestage.datasets.chats import coverage
from bpestage.datasets.chats.chat import ASSISTANT, USER
from bpestage.datasets.chats.endings import Endings
from bpestage.datasets.chats.faults import UNFIT, BadChat, unlocated
from bpestage.datasets.chats.probing import REMEMBERED_SHAPES, Probe, Words, shared, stripped
from bpestage.datasets.chats.skeletons import (
    ANSWER,
    DOCUMENT,
    PLACEHOLDER,
    QUESTION,
    MessageShape,
    Shape,
    result_for,
)

# A generation prompt may go on to open the model's reasoning, which the turns need not have.
THINKING = re.compile("think|thought", re.IGNORECASE)
_NEVER_STOPS = (
    "the chat template writes no token after the last turn, so the model would never learn to"
    " stop; name that token in `end_of_text`"
)

Spans = dict[int, tuple[int, int]]  # The start and the stop of each turn, by its message's index.


class Landmark(NamedTuple):
    text: str
    number: int  # Which occurrence of the text is meant, counted from 0.


class Turn(NamedTuple):
    opening: Landmark  # Such as the second <|im_start|>.
    prompts: Sequence[str]  # What may follow it, such as "assistant\n". The first that fits counts.
    closing: Landmark | None  # None if the template leaves the turn open, at the end of the text.
    includes_closing: bool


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
        for i, (opening, prompts, closing, includes_closing) in self.turns.items():
            start = ends[opening.text][opening.number]
            for prompt in prompts:
                if text.startswith(prompt, start):
                    start += len(prompt)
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
        self.layout = lru_cache(REMEMBERED_SHAPES)(self._layout)

    def _layout(self, shape: Shape, wanted: tuple[int, ...]) -> Layout:
        """Locate the `wanted` messages, and see which texts the template leaves out."""
        probe, skeleton, last = self._probe, shape.skeleton, len(shape.messages) - 1
        text = probe.template.render(skeleton)
        places, contexts = dict(_places(text, wanted)), _contexts(shape.messages)
        setting, ending = shape.with_messages([]), ""
        if last in places and not self._endings(setting).closes_last_turn:
            ending = self._ending(setting, shape.messages[last])
        text += ending
        ends_of, turns = cache(partial(_ends, text)), {}

        def landmark(mark: str, end: int) -> Landmark:
            number = bisect_left(ends_of(mark), end)
            if ends_of(mark)[number : number + 1] != [end]:
                raise unlocated(f"its text {excerpt(mark)} overlaps itself")
            return Landmark(mark, number)

        for i, place in places.items():
            endings, before = self._endings(setting), setting.with_messages(contexts[i])
            at, mark, prompts = self._opening(before, place.lead)
            opening = landmark(mark, place.lead_start + at)
            if i == last and not (endings.closes_last_turn or ending):
                if not self._has_end_token:
                    raise BadChat(UNFIT, _NEVER_STOPS)
                turns[i] = Turn(opening, prompts, None, True)
                continue
            alone = setting.with_messages([*(before.messages or [QUESTION]), shape.messages[i]])
            if_last = None if i == last and not ending else probe.tail(alone)
            words, includes = endings.closing(
                probe.words(place.tail + ending * (i == last)), if_last
            )
            closing = landmark(words[-1], place.tail_start + len("".join(words)))
            turns[i] = Turn(opening, prompts, closing, includes)
        marks = {each.text for turn in turns.values() for each in turn[::2] if each}
        layout = Layout(turns, {mark: len(ends_of(mark)) for mark in marks}, frozenset(), ending)
        texts = list(coverage.texts_of(skeleton, range(len(shape.messages))))
        lost = coverage.missing(texts, text, layout.spans(text))
        return layout._replace(dropped=frozenset(each[:2] for each in lost))

    def _ending(self, setting: Shape, message: MessageShape) -> str:
        """What a last turn that is left open lacks: the end that it would have within a chat."""
        probe, endings = self._probe, self._endings(setting)
        if not message.has_calls and (self._has_end_token or not endings.ends):
            return ""
        follower = result_for(message) if message.has_calls else QUESTION
        if_last = probe.tail(setting.with_messages([QUESTION, message]))
        within = probe.before_last(setting.with_messages([QUESTION, message, follower]))
        words = endings.closing(within, if_last).words
        # The last turn's own tail may differ from an inner one's, as by a call's ID.
        n_own = len(shared(words, if_last))
        if n_own < len(stripped(if_last)):
            n_own = len(stripped(words[:-1]))
        return "".join(words[n_own:])

    def _opening(self, before: Shape, lead: str) -> tuple[int, str, list[str]]:
        """Find the generation prompt in a turn's `lead`. `before` is the history that it answers.

        Returns the end and the text of a landmark in `lead`, and `Turn.prompts`.
        """
        probe, history = (
            self._probe,
            before if before.messages else before.with_messages([QUESTION]),
        )
        prompted, own = self._prompt(history)
        # Only `own` is sought, from the end, if a message ends in another way when it is not the
        # last, or if the template has put a turn of its own with the documents before this one.
        attempts = [(prompted, 0)] if before.messages and DOCUMENT not in lead else []
        if first := probe.tags(own)[:1] or [word for word in own if word.strip()][:1]:
            attempts.append((own[own.index(first[0]) :], max(lead.rfind(first[0]), 0)))
        for words, skipped in attempts:
            n_fixed = self._n_before_reasoning(words)
            if header := self._header(words[:n_fixed], probe.words(lead[skipped:]), own):
                marked = probe.through_last_tag(header) or header
                mark = "".join(marked[-self._landmark_length(marked, own) :])
                stops = None, n_fixed, len(header)
                return (
                    skipped + len("".join(marked)),
                    mark,
                    ["".join(words[len(marked) : n]) for n in stops],
                )
        prompt = excerpt("".join(own or prompted))
        raise unlocated(f"a turn does not start with its generation prompt {prompt}")

    def _prompt(self, history: Shape) -> tuple[Words, Words]:
        """What follows the history's last text when the model is to answer, and the prompt in that.

        Under ChatML, those are `<|im_end|>\\n<|im_start|>assistant\\n` and its last three words.
        """
        probe, endings = self._probe, self._endings(history.with_messages([]))
        prompted, unprompted = probe.tail(history, prompts=True), probe.tail(history)
        if endings.always_prompts and (starts := endings.next_starts(prompted)):
            return prompted, prompted[starts[-1] :]
        if prompted == unprompted:  # Its prompt is written with the question, or with the answer.
            answered = probe.before_last(history.with_messages([*history.messages, ANSWER]))
            prompted = probe.words("".join(answered).rstrip(" ") or " ")
        return prompted, prompted[len(shared(prompted, unprompted)) :]

    def _landmark_length(self, marked: Words, own: Words) -> int:
        """How many last words name the place: the prompt's own tags, or else "Assistant:"."""
        if not self._probe.is_tag(marked[-1]):
            return 2
        first = next(iter(self._probe.tags(own)), None)
        return marked[::-1].index(first) + 1 if first in marked else 1

    def _n_before_reasoning(self, prompt: Words) -> int:
        n_words = next((n for n, word in enumerate(prompt) if THINKING.search(word)), len(prompt))
        # The tag may come before the word, as in <|channel>thought.
        return n_words - (n_words < len(prompt) and not self._probe.is_tag(prompt[n_words]))

    def _header(self, prompt: Words, lead: Words, own: Words) -> Words:
        """The words of the prompt that a turn's lead starts with, or none if they are too few.

        The lead may lack the prompt's last lines or tags, if it has the tag that starts a turn.
        Apriel's prompt, for one, goes on with "Here are my reasoning steps:".
        """
        whole = stripped(prompt) or prompt
        if "".join(lead).startswith("".join(whole)):
            return whole
        header, tags = shared(prompt, lead), self._probe.tags
        is_cut_between = header[-1:] == ["\n"] or self._probe.is_tag(prompt[len(header)])
        starts_turn = len(tags(prompt[len(header) :])) < len(tags(self._fixed(own)))
        return header if header and is_cut_between and starts_turn else []

    def _fixed(self, prompt: Words) -> Words:
        return prompt[: self._n_before_reasoning(prompt)]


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
