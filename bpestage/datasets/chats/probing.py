"""Renders small skeletons to see what a template writes, and cuts that text into words."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import takewhile

from bpestage.datasets.chats.skeletons import PLACEHOLDER, Shape
from bpestage.datasets.chats.template import Template

REMEMBERED_SHAPES = 4096

Words = Sequence[str]

_LOOKS_LIKE_A_TOKEN = r"<[^<>\s]{1,40}>|\[/?[A-Z_]+\]"


class Probe:
    """`tokens` are the tokenizer's added tokens.

    A word is a tag, a run of letters, or any other character. A tag is an added token, or looks
    like one. So `<|im_start|>user\\n` has three words, of which the first is a tag.
    """

    def __init__(self, template: Template, tokens: Collection[str]) -> None:
        self.template, self.tokens = template, frozenset(tokens)
        written = sorted((token for token in tokens if token.strip()), key=len, reverse=True)
        tag = "|".join([*map(re.escape, written), _LOOKS_LIKE_A_TOKEN])
        self.is_tag = re.compile(tag).fullmatch
        self.words = lru_cache(REMEMBERED_SHAPES)(re.compile(rf"(?s){tag}|\w+|.").findall)
        self._gaps = lru_cache(REMEMBERED_SHAPES)(self._render_gaps)

    def tail(self, shape: Shape, prompts: bool = False) -> Words:
        """What the template writes after the last message's text."""
        return self.words(self._gaps(shape, prompts)[-1])

    def before_last(self, shape: Shape) -> Words:
        """What the template writes between the texts of the last two messages."""
        gaps = self._gaps(shape, False)
        return self.words(gaps[-2]) if len(gaps) > 1 else []

    def tags(self, words: Words) -> list[str]:
        return list(filter(self.is_tag, words))

    def through_first_tag(self, words: Words) -> Words:
        return words[: next((n for n, word in enumerate(words, 1) if self.is_tag(word)), 0)]

    def through_last_tag(self, words: Words) -> Words:
        return words[: max((n for n, word in enumerate(words, 1) if self.is_tag(word)), default=0)]

    def _render_gaps(self, shape: Shape, prompts: bool) -> list[str]:
        return PLACEHOLDER.split(self.template.render(shape.skeleton, prompts))[::2]


def shared(one: Words, other: Words) -> Words:
    """The words with which both start."""
    pairs = zip(one, other, strict=False)
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def stripped(words: Words) -> Words:
    """The words without the whitespace at their end."""
    return words[: len(words) - len(list(takewhile(str.isspace, reversed(words))))]
