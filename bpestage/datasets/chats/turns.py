"""Finds the assistant's turns in a rendered chat, for any template and without marks in it.

A turn is what the model must generate: it starts after the template's generation prompt, and stops
after the token that ends it. Both places are found in the chat's skeleton, and noted as landmarks,
such as "the third <|im_end|>". The real text must have each landmark as often as the skeleton.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import NamedTuple

from bpestage.core.errors import excerpt, warn
from bpestage.datasets.chats.conversation import ASSISTANT, DROPPED_CALLS, UNFIT, USER, BadChat
from bpestage.datasets.chats.skeletons import (
    ARGUMENTS,
    PLACEHOLDER,
    QUESTION,
    MessageShape,
    Shape,
    as_answer,
)
from bpestage.datasets.chats.template import Template

# A generation prompt may go on to open the model's reasoning, which the turns need not have.
THINKING = re.compile("think|thought", re.IGNORECASE)

_TAG = r"<[^<>\s]{1,40}>|\[/?[A-Z_]+\]"
_REMEMBERED_SHAPES = 4096


class Landmark(NamedTuple):
    text: str
    number: int  # Which occurrence of the text is meant, counted from 0.


class Turn(NamedTuple):
    opening: Landmark
    prompts: Sequence[str]  # What may follow `opening` in the prompt. The first that fits counts.
    closing: Landmark | None  # None if the template leaves the turn open, at the end of the text.


class Layout(NamedTuple):
    """Where the turns lie in the chats of one shape."""

    turns: Sequence[Turn]
    counts: dict[str, int]  # How often the template writes each landmark's text.

    @property
    def ends_open(self) -> bool:
        return bool(self.turns) and self.turns[-1].closing is None

    def edges(self, text: str) -> list[int]:
        """The start and the stop of each turn in a text, which has no look-alike of a landmark."""
        ends, edges = {mark: _ends(text, mark) for mark in self.counts}, list[int]()
        for mark, count in self.counts.items():
            if len(ends[mark]) != count:
                raise _unlocated(f"how often it writes {excerpt(mark)} depends on the text")
        for opening, prompts, closing in self.turns:
            start = ends[opening.text][opening.number]
            for prompt in prompts:
                if text.startswith(prompt, start):
                    start += len(prompt)
                    break
            else:
                raise _unlocated("what it writes before a turn depends on the text")
            stop = ends[closing.text][closing.number] if closing else len(text)
            edges += min(start, stop), stop
        return edges


class Locator:
    """Works out the layouts of one template. `tokens` are the tokenizer's added tokens."""

    def __init__(self, template: Template, tokens: Collection[str]) -> None:
        written = [token for token in tokens if token.strip() and token in template.source]
        self._tag = re.compile("|".join([*map(re.escape, sorted(written, key=len)[::-1]), _TAG]))
        self._words = re.compile(rf"{self._tag.pattern}|\w+|.", re.DOTALL).findall
        self._template = template
        self._rendered = lru_cache(_REMEMBERED_SHAPES)(self._render)
        self.layout = lru_cache(_REMEMBERED_SHAPES)(self._layout)

    def _layout(self, shape: Shape, wanted: tuple[int, ...]) -> Layout:
        """Locate the `wanted` messages, and check that the template leaves no message out."""
        text = self._render(shape)
        found = list(PLACEHOLDER.finditer(text))
        _check_all_rendered(shape.messages, found)
        owned = defaultdict(list)
        for at, each in enumerate(found):
            owned[int(each["message"])].append(at)
        ends = [0, *(each.end() for each in found)]
        starts = [*(each.start() for each in found), len(text)]
        turns = []
        for i in wanted:
            first, last = owned[i][0], owned[i][-1]
            if last - first >= len(owned[i]):
                raise _unlocated(f"it puts other messages inside message {i + 1}")
            lead, tail = text[ends[first] : starts[first]], text[ends[last + 1] : starts[last + 1]]
            before = shape.of(_context(shape.messages, i))
            at, mark, prompts = self._opening(before, lead)
            opening = _landmark(text, ends[first] + at, mark)
            is_last = i == len(shape.messages) - 1
            closing = None
            if words := self._closing(before, shape.messages[i], tail, is_last):
                end = ends[last + 1] + len("".join(words))
                closing = _landmark(text, end, self._distinctive(words))
            turns.append(Turn(opening, prompts, closing))
        marks = {each.text for turn in turns for each in (turn.opening, turn.closing) if each}
        return Layout(turns, {mark: text.count(mark) for mark in marks})

    def _opening(self, before: Shape, lead: str) -> tuple[int, str, list[str]]:
        """Find the generation prompt in `lead`, the text from the previous message to the turn's.

        Returns the end and the text of a landmark in `lead`, and `Turn.prompts`.
        """
        prompt, skipped = self._prompt(before), 0
        if not before.messages:  # The prompt then follows whatever starts the text.
            skipped = max(lead.rfind(self._words(prompt)[0]), 0) if prompt else 0
        words = self._words(prompt)
        n_fixed = next((n for n, word in enumerate(words) if THINKING.search(word)), len(words))
        if n_fixed < len(words) and not self._tag.fullmatch(words[n_fixed]):
            n_fixed -= 1  # The tag comes before the word, as in <|channel>thought.
        header = _stripped(words[:n_fixed]) or words[:n_fixed]
        if not header or not lead.startswith("".join(header), skipped):
            raise _unlocated(f"a turn does not start with its generation prompt {excerpt(prompt)}")
        tags = [n for n, word in enumerate(header, 1) if self._tag.fullmatch(word)]
        marked = header[: tags[-1]] if tags else header
        prompts = ["".join(words[len(marked) : n]) for n in (None, n_fixed, len(header))]
        return skipped + len("".join(marked)), self._distinctive(marked), prompts

    def _prompt(self, before: Shape) -> str:
        """What the template writes after the last message's text, when the model is to answer."""
        if not before.messages:
            asked = before.of([QUESTION])
            prompt = self._tail(asked, prompts=True)
            return prompt[len("".join(self._shared(prompt, self._tail(asked)))) :]
        if (prompt := self._tail(before, prompts=True)) != self._tail(before):
            return prompt
        # A template without a generation prompt writes it with the question, or with the answer.
        answered = before.of([*before.messages, as_answer(before.messages[0])])
        return self._between_last_two(answered).rstrip(" ") or " "

    def _closing(self, before: Shape, turn: MessageShape, tail: str, is_last: bool) -> list[str]:
        """The words that end a turn, from the start of `tail`, which follows the turn's text."""
        question = next((each for each in before.messages if each.role == USER), QUESTION)
        plain = before.of([question, as_answer(question)])
        plain_end = self._words(self._tail(plain))
        ending = self._words(tail if is_last else self._tail(before.of([*before.messages, turn])))
        if plain_end and "".join(plain_end) == self._tail(before.of([question]), prompts=True):
            # Some templates prompt for another turn even when they are not asked to.
            plain_end = _through_first_word(plain_end)
            ending = ending[: len(ending) - ending[::-1].index(plain_end[-1])]
        ending, is_open = _stripped(ending), not _stripped(plain_end)
        if is_last:
            return [] if is_open else ending
        shared = _stripped(self._shared("".join(ending), tail))
        followed = self._between_last_two(plain.of([*plain.messages, question]))
        has_one_end = _stripped(self._shared("".join(plain_end), followed))
        if has_one_end or (shared == ending and not is_open):
            closing = shared
        else:  # The next turn's first token ends this turn, or the last turn has its own token.
            closing = shared + _through_first_word(self._words(tail)[len(shared) :])
        if not closing:
            raise _unlocated("it writes nothing that ends the assistant's turn")
        return closing

    def _distinctive(self, words: Sequence[str]) -> str:
        """The last of these words if it is a tag, or else the last two, as in "Assistant:"."""
        return words[-1] if self._tag.fullmatch(words[-1]) else "".join(words[-2:])

    def _shared(self, one: str, other: str) -> list[str]:
        """The words with which both texts start."""
        pairs = zip(self._words(one), self._words(other), strict=False)
        return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]

    def _tail(self, shape: Shape, prompts: bool = False) -> str:
        return PLACEHOLDER.split(self._rendered(shape, prompts))[-1]

    def _between_last_two(self, shape: Shape) -> str:
        gaps = PLACEHOLDER.split(self._rendered(shape))[:: 1 + PLACEHOLDER.groups]
        return gaps[-2] if len(gaps) > 1 else ""

    def _render(self, shape: Shape, prompts: bool = False) -> str:
        return self._template.render(shape.skeleton, prompts)


def _context(messages: Sequence[MessageShape], i: int) -> list[MessageShape]:
    """The fewest messages before message i that still make a valid chat with the same ending."""
    roles = [each.role for each in messages[:i]]
    if USER not in roles:
        return list(messages[:i])
    question = _last_index(roles, USER)
    answer = _last_index(roles, ASSISTANT) if ASSISTANT in roles else 0
    return [messages[question], *messages[max(question + 1, answer) : i]]


def _last_index(items: list[str], item: str) -> int:
    return len(items) - 1 - items[::-1].index(item)


def _check_all_rendered(messages: Sequence[MessageShape], found: list[re.Match[str]]) -> None:
    owners = {int(each["message"]) for each in found}
    calls = Counter(int(each["message"]) for each in found if each["field"] == ARGUMENTS)
    for i, message in enumerate(messages):
        if calls[i] < message.n_calls:
            cause = f"the chat template would drop `tool_calls` of message {i + 1}"
            raise BadChat(DROPPED_CALLS, cause)
    for i, message in enumerate(messages):
        if i not in owners and message.role == "system":
            warn("the chat template leaves out a system message, as it does in transformers")
        elif i not in owners:
            cause = f"the chat template would drop message {i + 1}, of the role {message.role!r}"
            raise BadChat(UNFIT, cause)


def _landmark(text: str, end: int, mark: str) -> Landmark:
    """Name the occurrence of `mark` that ends at `end`."""
    if end not in (ends := _ends(text, mark)):
        raise _unlocated(f"its text {excerpt(mark)} overlaps itself")
    return Landmark(mark, ends.index(end))


def _ends(text: str, mark: str) -> list[int]:
    return list(accumulate(len(part) + len(mark) for part in text.split(mark)[:-1]))


def _stripped(words: list[str]) -> list[str]:
    """The words without the whitespace at their end."""
    n_blank = len(list(takewhile(str.isspace, reversed(words))))
    return words[: len(words) - n_blank]


def _through_first_word(words: list[str]) -> list[str]:
    return words[: len(list(takewhile(str.isspace, words))) + 1]


def _unlocated(cause: str) -> BadChat:
    return BadChat(UNFIT, f"the assistant's turns cannot be located in this chat template: {cause}")
