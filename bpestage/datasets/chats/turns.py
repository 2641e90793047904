"""Finds the assistant's turns in a rendered chat, for any template and without marks in it.

A turn is what the model must generate: it starts after the template's generation prompt, and stops
after the token that ends it. Both places are found in the chat's skeleton, and noted as landmarks,
such as "the third <|im_end|>". The real text must have each landmark as often as the skeleton.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from enum import Enum, auto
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


class _Style(Enum):
    """How a template ends the assistant's turns."""

    ONE_END = auto()  # With the same token everywhere, as ChatML does.
    OWN_LAST_END = auto()  # With another token at the end of a chat, as gpt-oss does.
    NEXT_TURN_ENDS_IT = auto()  # With the next turn's first token, as GLM does.
    ALWAYS_PROMPTS = auto()  # Like ONE_END, but a generation prompt follows even if not asked for.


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

    def says_something(self, text: str, edges: Sequence[int]) -> bool:
        """Whether any turn has more than the token that ends it."""
        spans = zip(self.turns, edges[::2], edges[1::2], strict=True)
        return any(
            text[a : b - len(t.closing.text if t.closing else "")].strip() for t, a, b in spans
        )


class Locator:
    """Works out the layouts of one template. `tokens` are the tokenizer's added tokens."""

    def __init__(self, template: Template, tokens: Collection[str]) -> None:
        self._template, self._tokens = template, set(tokens)
        # A text's words are tags, which are or look like tokens, other words, and single marks.
        written = [token for token in tokens if token.strip()]
        tag = "|".join([*map(re.escape, sorted(written, key=len, reverse=True)), _TAG])
        self._is_tag = re.compile(tag).fullmatch
        self._words = lru_cache(_REMEMBERED_SHAPES)(re.compile(rf"(?s){tag}|\w+|.").findall)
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
        question = next((each for each in shape.messages if each.role == USER), QUESTION)
        asked, turns = shape.with_messages([question]), []
        for i in wanted:
            first, last = owned[i][0], owned[i][-1]
            if last - first >= len(owned[i]):
                raise _unlocated(f"it puts other messages inside message {i + 1}")
            lead, tail = text[ends[first] : starts[first]], text[ends[last + 1] : starts[last + 1]]
            before = shape.with_messages(_context(shape.messages, i))
            at, mark, prompts = self._opening(before, asked, lead)
            opening, closing = _landmark(text, ends[first] + at, mark), None
            style = self._style(asked)
            if style is _Style.ALWAYS_PROMPTS and shape.messages[i].n_calls:
                raise _unlocated("it prompts for a turn after a call, even when not asked to")
            if i == len(shape.messages) - 1:
                words = self._last_closing(style, tail)
            else:
                alone = shape.with_messages([*(before.messages or [question]), shape.messages[i]])
                words = self._inner_closing(style, self._tail(alone), tail)
            if words:
                closing = _landmark(text, ends[last + 1] + len("".join(words)), words[-1])
                self._check_is_token(words[-1])
            turns.append(Turn(opening, prompts, closing))
        marks = {each.text for turn in turns for each in (turn.opening, turn.closing) if each}
        return Layout(turns, {mark: text.count(mark) for mark in marks})

    def _opening(self, before: Shape, asked: Shape, lead: str) -> tuple[int, str, list[str]]:
        """Find the generation prompt in `lead`, the text from the previous message to the turn's.

        Returns the end and the text of a landmark in `lead`, and `Turn.prompts`.
        """
        if before.messages:
            words, skipped = self._words(self._prompt(before)), 0
        else:  # No question comes before, so only the prompt's own words are known.
            words = self._words(self._tail(asked, prompts=True))
            words = words[len(self._shared("".join(words), self._tail(asked))) :]
            skipped = max(lead.rfind(words[0]), 0) if words else 0
        n_fixed = next((n for n, word in enumerate(words) if THINKING.search(word)), len(words))
        if n_fixed < len(words) and not self._is_tag(words[n_fixed]):
            n_fixed -= 1  # The tag comes before the word, as in <|channel>thought.
        header = _stripped(words[:n_fixed]) or words[:n_fixed]
        if not header or not lead.startswith("".join(header), skipped):
            prompt = excerpt("".join(words))
            raise _unlocated(f"a turn does not start with its generation prompt {prompt}")
        tagged = self._through_last_tag(header)
        mark = tagged[-1] if tagged else "".join(header[-2:])  # Such as "Assistant:".
        marked = tagged or header
        prompts = ["".join(words[len(marked) : n]) for n in (None, n_fixed, len(header))]
        return skipped + len("".join(marked)), mark, prompts

    def _prompt(self, before: Shape) -> str:
        """What the template writes after the last message's text, when the model is to answer."""
        if (prompt := self._tail(before, prompts=True)) != self._tail(before):
            return prompt
        # A template without a generation prompt writes it with the question, or with the answer.
        answered = before.with_messages([*before.messages, as_answer(before.messages[0])])
        return self._between_last_two(answered).rstrip(" ") or " "

    def _style(self, asked: Shape) -> _Style:
        """Find out how the template ends a plain answer, at the end of a chat and within one."""
        exchange = [*asked.messages, as_answer(asked.messages[0])]
        at_end = self._tail(asked.with_messages(exchange))
        within = self._between_last_two(asked.with_messages([*exchange, *asked.messages]))
        if not self._through_last_tag(self._words(at_end)):
            return _Style.NEXT_TURN_ENDS_IT
        if at_end == self._tail(asked, prompts=True):
            return _Style.ALWAYS_PROMPTS
        is_alike = self._through_last_tag(self._shared(at_end, within))
        return _Style.ONE_END if is_alike else _Style.OWN_LAST_END

    def _last_closing(self, style: _Style, tail: str) -> list[str]:
        """The words that end a chat's last turn, from the `tail` after that turn's text."""
        if style is _Style.NEXT_TURN_ENDS_IT:
            return []
        if style is _Style.ALWAYS_PROMPTS:
            return self._through_first_tag(self._words(tail))
        return self._through_last_tag(self._words(tail))

    def _inner_closing(self, style: _Style, if_last: str, tail: str) -> list[str]:
        """The words that end any other turn. `if_last` would be its tail at the end of a chat."""
        ending = self._last_closing(style, if_last) or self._words(if_last)
        shared = self._shared("".join(ending), tail)
        is_whole = shared == ending and style is _Style.OWN_LAST_END
        if style in (_Style.ONE_END, _Style.ALWAYS_PROMPTS) or is_whole:
            closing = self._through_last_tag(shared)
        else:
            rest = self._through_first_tag(self._words(tail)[len(shared) :])
            closing = rest and shared + rest
        if not closing:
            raise _unlocated("it writes no token that ends the assistant's turn")
        return closing

    def _check_is_token(self, closing: str) -> None:
        if closing not in self._tokens:
            warn(
                f"the chat template ends a turn with {excerpt(closing)}, which is no token of the"
                " tokenizer; is it another model's template?"
            )

    def _through_first_tag(self, words: list[str]) -> list[str]:
        return words[: next((n for n, word in enumerate(words, 1) if self._is_tag(word)), 0)]

    def _through_last_tag(self, words: list[str]) -> list[str]:
        return words[: max((n for n, word in enumerate(words, 1) if self._is_tag(word)), default=0)]

    def _shared(self, one: str, other: str) -> list[str]:
        """The words with which both texts start."""
        pairs = zip(self._words(one), self._words(other), strict=False)
        return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]

    def _tail(self, shape: Shape, prompts: bool = False) -> str:
        """What the template writes after the last placeholder."""
        return PLACEHOLDER.split(self._rendered(shape, prompts))[-1]

    def _between_last_two(self, shape: Shape) -> str:
        gaps = PLACEHOLDER.split(self._rendered(shape))[:: 1 + PLACEHOLDER.groups]
        return gaps[-2] if len(gaps) > 1 else ""

    def _render(self, shape: Shape, prompts: bool = False) -> str:
        return self._template.render(shape.skeleton, prompts)


def _context(messages: Sequence[MessageShape], i: int) -> list[MessageShape]:
    """The fewest messages that ask for message i as the chat does. None if nothing asks for it."""
    roles = [each.role for each in messages[:i]]
    if USER not in roles or roles[-1] == ASSISTANT:
        return []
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
        if i in owners or not message.has_text:
            continue
        if message.role == "system":
            warn("the chat template leaves out a system message, as it does in transformers")
        else:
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


def _unlocated(cause: str) -> BadChat:
    return BadChat(UNFIT, f"the assistant's turns cannot be located in this chat template: {cause}")
