"""The time and the memory that a template may take for one chat.

Templates come from the Hub, and Jinja's sandbox only keeps them from reaching outside.
"""

import re
import threading
import time
from collections.abc import Collection, ItemsView, KeysView, Mapping, ValuesView
from typing import Any

from bpestage.core.errors import InputError

MAX_SOURCE_CHARACTERS = 1 << 18
MAX_SECONDS = 3
MAX_CHARACTERS, PER_CHARACTER_OF_CHAT = 1 << 22, 32
MAX_INTEGER_BITS = 1 << 12
# The sizes of all the values that a template makes, since it may keep each of them. The square of
# the chat's size is allowed on top, because many templates add to one text piece by piece.
MAX_MADE = 1 << 27
MAX_COMPARISONS = 1 << 30  # For one call of `COPYING` or `SEARCHING`, which nothing interrupts.

# Filters and methods whose result can be far larger than their arguments: by a width, or by
# something that they put in at many places.
_PADDING = {"center", "ljust", "rjust", "zfill", "batch", "slice", "round", "to_bytes"}
_INSERTING = {"indent", "expandtabs", "tojson", "wordwrap", "translate", "urlize", "fromkeys"}
_FORMATTING = {"format", "format_map", "%"}
GROWING = {*_PADDING, *_INSERTING, *_FORMATTING, "join", "replace", "sum"}
# Filters that copy a text or a list again for each of its pieces.
COPYING = {"wordwrap", "sum"}
# Methods that may compare each character of a text with each one of their argument.
SEARCHING = {"strip", "lstrip", "rstrip", "rfind", "rindex", "rsplit", "rpartition"}

_LISTS = (list, tuple, KeysView, ValuesView, ItemsView)
_PLACE_HOLDER = re.compile(r"%[^a-zA-Z%]*|\{[^}]*")


class BeyondLimit(InputError):
    """This stops a build even under `bad_chats: skip`, so no rows depend on a machine's speed."""


class Budget(threading.local):
    """What the chat that this thread is rendering may still use."""

    def __init__(self) -> None:
        self.start({})

    def start(self, variables: Mapping[str, Any]) -> None:
        self._variables, self._limit, self._written = variables, MAX_CHARACTERS, 0
        self._made, self._limit_of_made = 0, MAX_MADE
        self._sizes: dict[int, tuple[Any, int]] = {}  # By id, with the object, which keeps its id.
        self._next_look, self._deadline = time.monotonic() + 0.01, 0.0

    def step(self, value: Any = None) -> Any:
        """Check the time. The processor's clock is slow to read, so most chats never read it."""
        if time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + 0.01
            self._deadline = self._deadline or time.thread_time() + MAX_SECONDS
            if time.thread_time() > self._deadline:
                raise BeyondLimit(
                    f"the chat template takes more than the limit of {MAX_SECONDS} s for one chat"
                )
        return value

    def checked(self, value: Any) -> Any:
        """Check the size of a value that the template has made."""
        size = len(value) if type(value) is str else self.size_of(value)
        self._made += size
        if size > self._limit or self._made > self._limit_of_made:
            self.allow(size)
            self._limit_of_made = MAX_MADE + self.size_of(self._variables) ** 2
            if self._made > self._limit_of_made:
                raise BeyondLimit(
                    f"the chat template makes more than the limit of {MAX_MADE:,} characters in"
                    " all its values together"
                )
        return value

    def sliced(self, value: Any) -> Any:
        """Check a slice. That of a list is only a copy of the references to its items."""
        self.checked(range(len(value)) if isinstance(value, list | tuple) else value)
        return value

    def written(self, value: Any) -> Any:
        """Count a value among all the text that the template makes."""
        self._written += len(value) if type(value) is str else self.size_of(value)
        if self._written > self._limit:
            self.allow(self._written)
        return value

    def allow(self, size: int) -> None:
        if size > self._limit == MAX_CHARACTERS:  # Only now is the chat's own size worth knowing.
            self._limit += PER_CHARACTER_OF_CHAT * self.size_of(self._variables)
        if size > self._limit:
            raise BeyondLimit(
                f"the chat template makes more than the limit of {MAX_CHARACTERS:,} characters,"
                f" plus {PER_CHARACTER_OF_CHAT} for each character of the chat"
            )

    def allow_operator(self, operator: str, left: Any, right: Any) -> None:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else 0
            if max(bits, left.bit_length() + right.bit_length()) > MAX_INTEGER_BITS:
                raise BeyondLimit("the chat template computes a number beyond the limit")
        elif operator == "*":
            self.allow(self._magnitude(left) * self._magnitude(right))
        elif operator == "%":
            self.allow_call("%", left, right if isinstance(right, tuple) else [right])

    def allow_call(self, name: str, subject: Any, arguments: Collection[Any]) -> None:
        """Check a filter or a method of `GROWING` by the most that it could add to `subject`."""
        largest, places = max(map(self._magnitude, arguments), default=0), 1
        if name == "replace":
            texts = [each for each in arguments if isinstance(each, str)]
            places = max(map(str(subject).count, texts[:1]), default=0)
        elif name in _FORMATTING:
            holders = _PLACE_HOLDER.findall(str(subject))
            widths = (int(each[:20]) for each in re.findall(r"\d+", " ".join(holders)))
            places, largest = len(holders), max(largest, *widths, 0)
        elif name == "join":
            places = len(subject)
        elif name in _INSERTING and largest:
            places = self.size_of(subject)
        self.allow(places * largest)

    def allow_quadratic(self, subject: Any, sought: Any) -> None:
        if self.size_of(subject) * self.size_of(sought) > MAX_COMPARISONS:
            raise BeyondLimit("the chat template goes through one value more often than the limit")

    def size_of(self, value: Any) -> int:
        """About how many characters a value takes when it is printed."""
        if isinstance(value, str | bytes | range):
            return len(value)
        if isinstance(value, dict):
            return 2 + sum(map(self._size_of_item, [*value, *value.values()]))
        return 2 + sum(map(self._size_of_item, value)) if isinstance(value, _LISTS) else 8

    def _size_of_item(self, item: Any) -> int:
        """Sizes are remembered, since a list that holds another twice doubles at no cost."""
        if type(item) is str or not isinstance(item, (dict, *_LISTS)):
            return 2 + self.size_of(item)
        if id(item) not in self._sizes:
            self._sizes[id(item)] = item, self.size_of(item)
        return self._sizes[id(item)][1]

    def _magnitude(self, value: Any) -> int:
        return abs(value) if isinstance(value, int) else self.size_of(value) if value else 0
