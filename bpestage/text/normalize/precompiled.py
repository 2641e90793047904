"""SentencePiece's normalization rules, which a tokenizer.json calls `Precompiled`.

The rules are a trie of texts in the format of the Darts library, followed by their replacements.
SentencePiece applies the longest rule at each place. The tokenizers library goes by graphemes: it
replaces a short grapheme by the shortest rule that starts it, and any other one by one character at
a time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int64s, as_bytes
from bpestage.core.jit import inline, kernel, utf8
from bpestage.corpus.batches import Cuts
from bpestage.text.automaton import NO_TOKEN, Automaton, longest_from
from bpestage.text.normalize.edits import Edits, Found, add_edit, cuts_through
from bpestage.text.splitting.characters import CARRIAGE_RETURN, LINE_FEED
from bpestage.text.splitting.cuts import cuts_outside
from bpestage.text.splitting.pretokens import Pretokens, Workspace, is_added
from bpestage.text.unicode.normalizers import characters_of
from bpestage.text.unicode.sets import N_CODES, named

_NO_RULE = -1
_LONG_GRAPHEME = 6  # In bytes.
_JOINER = 0x200D
_OTHER, _PICTURE, _CONTROL, _EXTENDS, _PREPENDS = range(5)  # A character's part in a grapheme.
# The fields of a trie's unit. A unit that holds a rule's value has the top bit in its label.
_LABEL, _HAS_VALUE, _VALUE = (1 << 31) | 0xFF, 1 << 8, (1 << 31) - 1


class _Rules(NamedTuple):
    units: Int64s
    texts: Bytes  # The replacements, each of which ends in a zero.
    sizes: Int64s  # By position in `texts`: the number of bytes before the next zero.
    parts: Bytes  # Each code point's part in a grapheme. Empty if the longest rule applies.
    is_calm: Bytes  # By byte: whether it is ASCII, and stays as it is if ASCII follows.
    spared: Automaton  # The texts to which no rule applies.


class Precompiled:
    def __init__(
        self, trie: bytes, texts: bytes, by_graphemes: bool, spared: Sequence[str] = ()
    ) -> None:
        data, self._spared = as_bytes(texts + b"\0"), [text.encode() for text in spared]
        zeros, places = np.flatnonzero(data == 0), np.arange(len(data))
        sizes = zeros[np.searchsorted(zeros, places)] - places
        self._longest = int(sizes.max())
        self._rules = rules = _Rules(
            np.frombuffer(trie, "<u4").astype(np.int64),
            data,
            sizes,
            _grapheme_parts() if by_graphemes else np.zeros(0, np.uint8),
            np.zeros(256, np.uint8),
            Automaton.of([text[::-1] for text in self._spared]),
        )
        firsts = self._children(np.array([0]))[0, :128]
        has_rule = (rules.units[firsts] & _HAS_VALUE > 0) | self._children(firsts)[:, :128].any(
            axis=1
        )
        rules.is_calm[:128] = ~(has_rule & (firsts > 0))
        rules.is_calm[CARRIAGE_RETURN] = False
        rules.is_calm[[text[0] for text in self._spared]] = False

    def edits(self, pretokens: Pretokens, workspace: Workspace) -> Edits:
        found = workspace.room_for_edits(len(pretokens.text), self._longest * len(pretokens.text))
        return found.edits(_find_edits(self._rules, pretokens, found))

    def cuts_before(self, cuts: Cuts) -> Cuts:
        """No rule may reach across a cut, or change the characters at it by their neighbours."""
        firsts = self._children(np.array([0]))[0]
        is_seen, level = np.zeros(len(self._rules.units), bool), firsts[firsts > 0]
        continues_a_rule = np.zeros(256, bool)
        while len(level):
            is_seen[level], children = True, self._children(level)
            continues_a_rule |= children.any(axis=0)
            level = np.unique(children[(children > 0) & ~is_seen[children]])
        lasts = {b: self._image(b) for b in range(128) if not continues_a_rule[b]}
        starts_no_rule = ~(self._children(firsts[:128]).any(axis=1) & (firsts[:128] > 0))
        alone = {byte: image for byte, image in lasts.items() if starts_no_rule[byte]}
        lasts.pop(CARRIAGE_RETURN, None)
        return cuts_through(cuts, lasts, alone) & cuts_outside(self._spared)

    def _image(self, byte: int) -> bytes:
        text = as_bytes(bytes([byte]))
        return self.edits(Pretokens.of_text(text), Workspace()).applied_to(text).tobytes()

    def _children(self, nodes: Array) -> Array:
        """For each node, the node that each byte leads to, or 0."""
        units, labels = self._rules.units, np.arange(256)
        places = (nodes ^ _offset(units[nodes]))[:, None] ^ labels
        is_child = (units.take(places, mode="clip") & _LABEL == labels) & (places < len(units))
        return np.where(is_child & (labels > 0), places, 0)


def _grapheme_parts() -> Bytes:
    parts = np.zeros(N_CODES, np.uint8)
    for part, codes in [
        (_PICTURE, named("Extended_Pictographic")),
        (_CONTROL, characters_of("grapheme_controls")),
        (_EXTENDS, characters_of("grapheme_extenders")),
        (_PREPENDS, characters_of("grapheme_prepends")),
    ]:
        for first, stop in codes.ranges():
            parts[first:stop] = part
    return parts


@kernel
def _find_edits(rules: _Rules, pretokens: Pretokens, found: Found) -> int:
    text, n, passed = pretokens.text, 0, 0
    for row in range(len(pretokens.bounds) - 1):
        if is_added(pretokens, passed, row):
            passed += 1
            continue
        at, end = pretokens.bounds[row], pretokens.bounds[row + 1]
        while at < end:
            if at + 1 < end and rules.is_calm[text[at]] and text[at + 1] < 0x80:
                at += 1
            elif len(rules.parts):
                at, n = _edit_grapheme(rules, text, at, end, found, n)
            else:
                at, n = _edit_longest(rules, text, at, end, found, n)
    return n


@inline
def _edit_longest(
    rules: _Rules, text: Bytes, at: int, end: int, found: Found, n: int
) -> tuple[int, int]:
    spared = longest_from(rules.spared, text, at, end)
    if spared != NO_TOKEN:
        return at + rules.spared.sizes[spared], n
    rule, stop = _rule_at(rules, text, at, end, True)
    if rule == _NO_RULE:
        return utf8.decode(text, at, end)[1], n
    return stop, add_edit(found, n, at, stop, rules.texts, rule, rules.sizes[rule])


@inline
def _edit_grapheme(
    rules: _Rules, text: Bytes, at: int, end: int, found: Found, n: int
) -> tuple[int, int]:
    stop = _grapheme_end(rules.parts, text, at, end)
    after = stop if stop - at < _LONG_GRAPHEME else utf8.decode(text, at, stop)[1]
    while at < stop:
        rule, _ = _rule_at(rules, text, at, after, False)
        if rule != _NO_RULE:
            n = add_edit(found, n, at, after, rules.texts, rule, rules.sizes[rule])
        at = after if rule != _NO_RULE else utf8.decode(text, at, stop)[1]
        after = utf8.decode(text, at, stop)[1] if at < stop else stop
    return stop, n


@inline
def _grapheme_end(parts: Bytes, text: Bytes, at: int, end: int) -> int:
    """Where a grapheme ends. Hangul, flags and Indic conjuncts are long, so they need no rules."""
    code, at = utf8.decode(text, at, end)
    if parts[code] == _CONTROL:
        return at + (code == CARRIAGE_RETURN and at < end and text[at] == LINE_FEED)
    is_picture = parts[code] == _PICTURE
    while at < end:
        following, after = utf8.decode(text, at, end)
        part = parts[following]
        is_joined = is_picture and code == _JOINER and part == _PICTURE
        if not (part == _EXTENDS or is_joined or (parts[code] == _PREPENDS and part != _CONTROL)):
            break
        code, at = following, after
    return at


@inline
def _rule_at(rules: _Rules, text: Bytes, at: int, end: int, is_longest: bool) -> tuple[int, int]:
    """The longest or the shortest rule that the text starts with, and where that rule ends."""
    units, rule, stop = rules.units, _NO_RULE, at
    place = _offset(units[0])
    while at < end and text[at] and (is_longest or rule == _NO_RULE):
        place ^= text[at]
        if place >= len(units) or (units[place] & _LABEL) != text[at]:
            break
        has_value, place, at = units[place] & _HAS_VALUE, place ^ _offset(units[place]), at + 1
        if has_value and place < len(units) and (units[place] & _VALUE) < len(rules.texts):
            rule, stop = units[place] & _VALUE, at
    return rule, stop


@inline
def _offset(unit: Any) -> Any:
    return (unit >> 10) << ((unit & (1 << 9)) >> 6)
