"""Finds added tokens as the tokenizers library does: leftmost first, and then longest."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import bytes_between, shift_right, trailing_zeros, wrapping_add
from bpestage.core.jit.utf8 import decode, decode_before
from bpestage.text.automaton import Automaton, longest_from
from bpestage.text.pipeline import AddedToken
from bpestage.text.splitting.characters import WHITESPACE, class_table, run_end, table_of_set
from bpestage.text.splitting.pretokens import Pretokens, Workspace, is_added
from bpestage.text.unicode.sets import word_characters

_LSTRIP, _RSTRIP, _SINGLE_WORD = 1, 2, 4
_IN_NO_TOKEN = 0xFF  # Added tokens are valid UTF-8, which never has this byte.
_FEW_OPENINGS = 16  # With more openings, trying the automaton at each byte is quicker than masks.


class Finder(NamedTuple):
    automaton: Automaton
    numbers: Int64s  # For each token of the automaton, its index in the pipeline's added tokens.
    flags: Bytes  # Indexed like `numbers`.
    openings: Bytes  # Triples: a token's first byte, and its lowest and highest second byte.
    classes: Bytes
    word_characters: Bytes

    @classmethod
    def of(cls, tokens: Mapping[bytes, tuple[int, AddedToken]]) -> "Finder":
        """Build a finder.

        `tokens` maps the bytes to look for to the token's number and the token.
        """
        flags = [
            token.lstrip * _LSTRIP + token.rstrip * _RSTRIP + token.single_word * _SINGLE_WORD
            for _, token in tokens.values()
        ]
        openings = {(each[0], *(each[1:2] * 2 or (0, 255))) for each in tokens}
        has_words = any(token.single_word for _, token in tokens.values())
        return cls(
            Automaton.of([each[::-1] for each in tokens]),
            np.array([number for number, _ in tokens.values()], np.int64),
            np.array(flags, np.uint8),
            np.array(sorted(openings), np.uint8).ravel(),
            class_table(),
            table_of_set(word_characters()) if has_words else np.zeros(0, np.uint8),
        )

    def cut(self, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
        room = 2 * (len(pretokens.text) + len(pretokens.bounds))
        bounds, hits = (
            workspace.buffer(self, name, room, sparse=True) for name in ("bounds", "hits")
        )
        moved = np.empty(len(pretokens.bounds), np.int64)
        searched = pretokens
        if len(workspace.look_alikes):
            searched = pretokens._replace(text=pretokens.text.copy())
            searched.text[workspace.look_alikes] = _IN_NO_TOKEN
        n_hits = _find_all(self, searched, bounds, moved, hits)
        if n_hits == len(pretokens.added):
            return pretokens
        added, numbers = hits[: 2 * n_hits].reshape(-1, 2).T.astype(np.int64, order="C")
        return pretokens.refined(bounds, moved)._replace(added=added, numbers=numbers)


@kernel
def _find_all(
    finder: Finder, pretokens: Pretokens, bounds: Int32s, moved: Int64s, hits: Int32s
) -> int:
    """Cut the pre-tokens around added tokens, and return how many added tokens there are.

    `hits` gets each one's pre-token index and number, also for those that were found earlier.
    """
    text = pretokens.text
    n = n_hits = passed = bounds[0] = moved[0] = 0
    for pretoken in range(len(pretokens.bounds) - 1):
        start, end = pretokens.bounds[pretoken], pretokens.bounds[pretoken + 1]
        at = start
        if is_added(pretokens, passed, pretoken):
            hits[2 * n_hits], hits[2 * n_hits + 1] = n, pretokens.numbers[passed]
            n, n_hits, passed, at = n + 1, n_hits + 1, passed + 1, end
            bounds[n] = end
        while at < end:
            first, token = _next_match(finder, text, at, end)
            if first == end:
                break
            at = first + finder.automaton.sizes[token]
            flags = finder.flags[token]
            if flags & _SINGLE_WORD and _touches_a_word(finder, text, start, first, at, end):
                continue
            if flags & _LSTRIP:
                first = _whitespace_start(finder.classes, text, bounds[n], first)
            if first > bounds[n]:
                n += 1
                bounds[n] = first
            hits[2 * n_hits], hits[2 * n_hits + 1] = n, finder.numbers[token]
            n, n_hits = n + 1, n_hits + 1
            stop = run_end(finder.classes, text, at, end, WHITESPACE) if flags & _RSTRIP else at
            bounds[n] = max(stop, bounds[n - 1])
        if bounds[n] < end:
            n += 1
            bounds[n] = end
        moved[pretoken + 1] = n
    return n_hits


@inline
def _next_match(finder: Finder, text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Find the next added token. Returns its start and its index, or (end, 0) if there is none."""
    openings = finder.openings
    while at < end:
        is_block = at + 65 <= len(text) and len(openings) <= 3 * _FEW_OPENINGS
        candidates = 0 if is_block else 1
        for i in range(0, len(openings) if is_block else 0, 3):
            seconds = bytes_between(text, at + 1, openings[i + 1], openings[i + 2])
            candidates |= bytes_between(text, at, openings[i], openings[i]) & seconds
        candidates &= shift_right(-1, max(at + 64 - end, 0))
        while candidates:
            first = at + trailing_zeros(candidates)
            token = longest_from(finder.automaton, text, first, end)
            if token >= 0:
                return first, token
            candidates &= wrapping_add(candidates, -1)
        at += 64 if is_block else 1
    return end, 0


@inline
def _touches_a_word(
    finder: Finder, text: Bytes, start: int, first: int, stop: int, end: int
) -> bool:
    if first > start and finder.word_characters[decode_before(text, start, first)[0]]:
        return True
    return stop < end and finder.word_characters[decode(text, stop, end)[0]] != 0


@inline
def _whitespace_start(classes: Bytes, text: Bytes, start: int, at: int) -> int:
    while at > start:
        code, before = decode_before(text, start, at)
        if not classes[code] & WHITESPACE:
            break
        at = before
    return at
