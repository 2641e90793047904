"""Tells which tokens belong to given Unicode scripts, for the `scripts` option."""

from collections.abc import Callable, Sequence

import numpy as np

from bpestage.core.arrays import Array
from bpestage.core.lazy import cached_property
from bpestage.text.unicode.sets import named


class Scripts:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = tuple(names)

    def are_in(self, token: bytes) -> bool:
        """Whether the token has a character of these scripts, or ends in the first bytes of one.

        Those first bytes must not also start a character of any other script.
        """
        characters, openings = self._own
        has_character = not characters.isdisjoint(token.decode(errors="ignore"))
        return has_character or not openings.isdisjoint([token[-1:], token[-2:], token[-3:]])

    def allowing(self, tokens: list[bytes]) -> Callable[[Array, Array], Array]:
        """Return a test of whether pairs of indices into `tokens`, once joined, pass `are_in`."""

        def allows(left: Array, right: Array) -> Array:
            is_in = np.array(list(map(self.are_in, tokens)))
            allowed = is_in[left] | is_in[right]
            completes = np.array([b"\x80" <= token < b"\xc0" for token in tokens])
            for i in np.flatnonzero(~allowed & completes[right]).tolist():
                allowed[i] = self.are_in(tokens[left[i]] + tokens[right[i]])
            return allowed

        return allows

    @cached_property
    def _own(self) -> tuple[set[str], set[bytes]]:
        own = named(*self._names)
        characters = {chr(code) for first, stop in own.ranges() for code in range(first, stop)}
        others = ~(own | named("Cn", "Cs"))
        blocks = [
            code for first, stop in others.ranges() for code in (*range(first, stop, 64), stop - 1)
        ]
        return characters, _openings(characters) - _openings(set(map(chr, blocks)))


def _openings(characters: set[str]) -> set[bytes]:
    encoded = [character.encode() for character in characters]
    return {each[:size] for each in encoded for size in range(1, len(each))}
