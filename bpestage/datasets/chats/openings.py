"""Finds where one of the assistant's turns starts: after the template's generation prompt.

A turn's lead is what the template writes between the previous message's text and the turn's. Under
ChatML it is `<|im_end|>\\n<|im_start|>assistant\\n`, of which the last three words are the prompt.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bpestage.core.errors import excerpt
from bpestage.datasets.chats.endings import Endings
from bpestage.datasets.chats.faults import unlocated
from bpestage.datasets.chats.probing import Probe, Words, shared, stripped
from bpestage.datasets.chats.skeletons import ANSWER, DOCUMENT, QUESTION, Shape

# A generation prompt may go on to open the model's reasoning, which the turns need not have.
THINKING = re.compile("think|thought", re.IGNORECASE)


class Opening(NamedTuple):
    mark: str  # A text of the prompt by which to find it, such as <|im_start|>.
    mark_end: int  # Where that text ends in the lead.
    rests: Sequence[str]  # What may follow it, such as "assistant\n". The first that fits counts.


class Prompt:
    """The generation prompt after a `history`, which is empty if no question asks for the turn."""

    def __init__(self, probe: Probe, endings: Endings, history: Shape) -> None:
        self._probe, self._has_history = probe, bool(history.messages)
        history = history if history.messages else history.with_messages([QUESTION])
        prompted, unprompted = probe.tail(history, prompts=True), probe.tail(history)
        if endings.always_prompts and (starts := endings.next_starts(prompted)):
            start = starts[-1]
        else:
            if prompted == unprompted:  # The prompt is written with the question or the answer.
                lead = probe.before_last(history.with_messages([*history.messages, ANSWER]))
                prompted = probe.words("".join(lead).rstrip(" ") or " ")
            start = len(shared(prompted, unprompted))
        self._whole, self._own = prompted, prompted[start:]  # With the question's end, and without.

    def opening_in(self, lead: str) -> Opening:
        probe = self._probe
        for words, skipped in self._attempts(lead):
            fixed = self._before_reasoning(words)
            if header := self._header(fixed, probe.words(lead[skipped:])):
                marked = probe.through_last_tag(header) or header
                rests = ["".join(each[len(marked) :]) for each in (words, fixed, header)]
                return Opening(self._mark(marked), skipped + len("".join(marked)), rests)
        prompt = excerpt("".join(self._own or self._whole))
        raise unlocated(f"a turn does not start with its generation prompt {prompt}")

    def _attempts(self, lead: str) -> Iterator[tuple[Words, int]]:
        """The words to look for, each with the place in the lead at which they should start."""
        if self._has_history and DOCUMENT not in lead:  # Command A adds a turn for documents.
            yield self._whole, 0
        # A message may end in another way when it is not the last, as Hermes' tool results do.
        if signs := self._probe.tags(self._own) or [word for word in self._own if word.strip()]:
            yield self._own[self._own.index(signs[0]) :], max(lead.rfind(signs[0]), 0)

    def _before_reasoning(self, words: Words) -> Words:
        for n, word in enumerate(words):
            if THINKING.search(word):  # The tag may come before the word, as in <|channel>thought.
                return words[: n if self._probe.is_tag(word) else n - 1]
        return words

    def _header(self, prompt: Words, lead: Words) -> Words:
        """The words of the prompt that the lead starts with, or none if they are too few.

        The lead may lack the prompt's last lines or tags, if it has the tag that starts a turn.
        Apriel's prompt, for one, goes on with "Here are my reasoning steps:".
        """
        whole = stripped(prompt) or prompt
        if "".join(lead).startswith("".join(whole)):
            return whole
        header, tags = shared(prompt, lead), self._probe.tags
        absent = prompt[len(header) :]
        ends_cleanly = header[-1:] == ["\n"] or self._probe.is_tag(absent[0])
        starts_turn = len(tags(absent)) < len(tags(self._before_reasoning(self._own)))
        return header if ends_cleanly and starts_turn else []

    def _mark(self, marked: Words) -> str:
        """The prompt from its first tag to its last, or else two words such as "Assistant:"."""
        if not self._probe.is_tag(marked[-1]):
            return "".join(marked[-2:])
        first = next(iter(self._probe.tags(self._own)), None)
        return "".join(marked[-1 - marked[::-1].index(first) :]) if first in marked else marked[-1]
