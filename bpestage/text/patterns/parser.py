"""Parses a pattern into a tree.

Users write in the dialect of the `regex` package. A tokenizer.json is in Oniguruma's, where `$`,
`{1,3}+`, `\\w` and a few others mean something else.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from bpestage.text.patterns.tree import (
    Again,
    Ahead,
    Atomic,
    Behind,
    Captured,
    Character,
    Choice,
    Node,
    Repeat,
    Row,
    Unsupported,
)
from bpestage.text.unicode import sets
from bpestage.text.unicode.sets import EVERYTHING, CodeSet

OURS, TOKENIZERS = "regex", "Oniguruma"

_MAX_DEPTH = 40
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "a": "\a"}
_LINE_FEED = CodeSet.of("\n")
_ANY = Character(EVERYTHING, r"[\s\S]")
_IN_LINE = Character(~_LINE_FEED, r"[^\n]")
_END = Ahead(_ANY, False)
_LAST_LINE_END = Ahead(Row((Repeat(Character(_LINE_FEED, r"\n"), 0, 1), _END)), True)
_CASED_PROPERTY = re.compile(r"(?i)l[ult]$|.*(upper|lower|title|case)")
_LETTERS_WITH_A_LIGATURE = re.compile(r"(?i)s[st]|f[fil]|[^\x00-\x7f]")


@dataclass(frozen=True)
class _Flags:
    ignores_case: bool = False
    dot_takes_all: bool = False
    is_multiline: bool = False


@lru_cache(256)
def parse(pattern: str, dialect: str = OURS) -> Node:
    """Parse a pattern that is valid in its dialect. Raises `Unsupported` for other constructs."""
    return _Parser(pattern, dialect).whole()


class _Parser:
    def __init__(self, pattern: str, dialect: str) -> None:
        self._text, self._at, self._is_ours = pattern, 0, dialect == OURS
        self._captures = any(each.isdigit() for each in re.findall(r"(?s)\\(.)", pattern))
        self._groups: list[Captured | None] = []  # None for a group that is still open.

    def whole(self) -> Node:
        flags = _Flags(is_multiline=not self._is_ours)
        if found := self._take(r"\(\?([a-z]+)\)"):
            flags = self._with(flags, found[1], True)
        node = self._choice(flags, 0)
        if self._at < len(self._text):
            raise self._unsupported("an unbalanced bracket")
        return node

    def _choice(self, flags: _Flags, depth: int) -> Node:
        if depth > _MAX_DEPTH:
            raise self._unsupported(f"nesting deeper than {_MAX_DEPTH}")
        branches = [self._row(flags, depth)]
        while self._take(r"\|"):
            branches.append(self._row(flags, depth))
        return Choice(tuple(branches)) if branches[1:] else branches[0]

    def _row(self, flags: _Flags, depth: int) -> Node:
        items, start = [], self._at
        while self._at < len(self._text) and self._text[self._at] not in "|)":
            items.append(self._repeated(self._atom(flags, depth)))
        is_folded = flags.ignores_case and not self._is_ours
        if is_folded and _LETTERS_WITH_A_LIGATURE.search(self._text, start, self._at):
            raise self._unsupported("ignoring the case of letters that have a joined form")
        return items[0] if len(items) == 1 else Row(tuple(items))

    def _repeated(self, item: Node) -> Node:
        while found := self._take(r"[*+?]|\{(\d{1,6})\}|\{(?!,\})(\d{0,6}),(\d{0,6})\}"):
            simple = {"*": (0, None), "+": (1, None), "?": (0, 1)}.get(found[0])
            least, most = simple or (int(found[1] or found[2] or 0), _number(found[1] or found[3]))
            if most is not None and most < least:
                raise self._unsupported("a count that runs backwards")
            # After some counts, Oniguruma reads these marks as a second repeat.
            is_lazy = (self._is_ours or not found[1]) and bool(self._take(r"\?"))
            item = Repeat(item, least, most, is_lazy and least != most)
            if not is_lazy and (self._is_ours or simple) and self._take(r"\+"):
                item = Atomic(item)
        return item

    def _atom(self, flags: _Flags, depth: int) -> Node:
        start = self._at
        if self._take(r"\("):
            return self._group(flags, depth)
        if found := self._take(r"[$^]|\\[AZzbB]"):
            return self._anchor(found[0][-1], flags)
        if found := self._take(r"\\([1-9])(?!\d)"):
            number = int(found[1])
            if flags.ignores_case or not (group := next(iter(self._groups[number - 1 :]), None)):
                raise self._unsupported("a backreference")
            return Again(number, group)
        if self._take(r"\."):
            return _ANY if flags.dot_takes_all else _IN_LINE
        if found := self._take(r"[*+?{]"):
            raise self._unsupported(f"this use of {found[0]}")
        codes = self._class(flags) if self._take(r"\[") else self._named(flags, is_in_class=False)
        if codes is None:
            codes = self._folded(CodeSet.of(self._single()), flags)
        return Character(codes, self._text[start : self._at])

    def _group(self, flags: _Flags, depth: int) -> Node:
        opening = self._take(r"\?(?:([=!>]|<[=!])|([a-z]*)(?:-([a-z]+))?:|P?<\w+>)|(?![?*])")
        if not opening or (opening[0].startswith("?P") and not self._is_ours):
            raise self._unsupported(f"the group ({self._text[self._at : self._at + 3]}")
        flags = self._with(self._with(flags, opening[2] or "", True), opening[3] or "", False)
        is_captured, place = self._captures and not opening[0], len(self._groups)
        if self._captures and opening[0].endswith(">") and not opening[1]:
            raise self._unsupported("a named group beside a backreference")
        self._groups += [None] * is_captured
        item, kind = self._choice(flags, depth + 1), opening[1]
        if not self._take(r"\)"):
            raise self._unsupported("an unbalanced bracket")
        if is_captured:
            self._groups[place] = group = Captured(item)
            return group
        if kind in ("<=", "<!"):
            rows = item.branches if isinstance(item, Choice) else [item]
            parts = [
                part for row in rows for part in (row.items if isinstance(row, Row) else [row])
            ]
            if not all(isinstance(part, Character) for part in parts):
                raise self._unsupported("a lookbehind that is not plain characters")
            return Behind(item, kind == "<=")
        return Atomic(item) if kind == ">" else Ahead(item, kind == "=") if kind else item

    def _with(self, flags: _Flags, letters: str, value: bool) -> _Flags:
        names = {"i": "ignores_case", "m": "dot_takes_all"}
        if self._is_ours:
            names |= {"s": "dot_takes_all", "m": "is_multiline"}
        if unknown := set(letters) - set(names):
            raise self._unsupported(f"the flag {unknown.pop()}")
        return replace(flags, **{names[letter]: value for letter in letters})

    def _anchor(self, mark: str, flags: _Flags) -> Node:
        if mark == "^" and flags.is_multiline:
            line_start = Behind(_IN_LINE, False)
            is_inside = Choice((Behind(_ANY, False), Ahead(_ANY, True)))
            return line_start if self._is_ours else Row((line_start, is_inside))
        if mark in "^A":
            return Behind(_ANY, False)
        if mark == "$":
            return Ahead(_IN_LINE, False) if flags.is_multiline else _LAST_LINE_END
        if mark in "zZ":
            return _END if self._is_ours or mark == "z" else _LAST_LINE_END
        word, is_edge = Character(self._word(is_in_class=False)), mark == "b"
        sides = ((Behind(word, before), Ahead(word, before != is_edge)) for before in (True, False))
        return Choice(tuple(map(Row, sides)))

    def _class(self, flags: _Flags) -> CodeSet:
        is_negated, start = bool(self._take(r"\^")), self._at
        parts: list[CodeSet] = []
        required = EVERYTHING
        while self._at == start or not self._take(r"\]"):
            if self._take(r"\[:\^?[a-z]+:\]"):
                raise self._unsupported("a POSIX class")
            if not self._is_ours and self._take(r"&&"):
                parts, required = [], required & CodeSet.union(parts)
            elif not self._is_ours and self._take(r"\["):
                parts.append(self._class(flags))
            elif (named := self._named(flags, is_in_class=True)) is not None:
                if flags.ignores_case and sets.in_any_case(named) != named:
                    raise self._unsupported("ignoring the case of a property")
                parts.append(named)
            else:
                first = last = self._single()
                if self._take(r"-(?![\]\[])"):
                    last = self._single()
                if last < first:
                    raise self._unsupported("a range that runs backwards")
                parts.append(CodeSet((ord(first), ord(last) + 1)))
        codes = self._folded(CodeSet.union(parts) & required, flags)
        return ~codes if is_negated else codes

    def _named(self, flags: _Flags, is_in_class: bool) -> CodeSet | None:
        """The set of an escape such as \\s or \\p{Han}, if one is next."""
        if found := self._take(r"\\([sdw])|\\([SDW])"):
            letter = found[0][1].lower()
            name = "White_Space" if letter == "s" else "Nd"
            codes = self._word(is_in_class) if letter == "w" else sets.named(name)
            return ~codes if found[2] else codes
        if not self._is_ours and (found := self._take(r"\\[hH]")):
            codes = CodeSet.of("0123456789abcdefABCDEF")
            return ~codes if found[0] == r"\H" else codes
        found = self._take(r"\\([pP])(?:\{(\^?)(?:(?i:(script|sc)|gc)=)?([\w -]+)\}|([A-Z]))")
        if not found:
            return None
        name, is_plain = found[4] or found[5], not (found[5] or "=" in found[0])
        known = sets.lookup(name, ["script"]) if found[3] else sets.lookup(name)
        if known is None or not (self._is_ours or is_plain):
            raise self._unsupported(f"the property {found[0]}")
        if flags.ignores_case and _CASED_PROPERTY.match(name):
            raise self._unsupported("ignoring the case of a property")
        return ~known if (found[1] == "P") != bool(found[2]) else known

    def _word(self, is_in_class: bool) -> CodeSet:
        codes = sets.word_characters()
        if self._is_ours:
            return codes
        codes &= ~sets.named("Join_Control")
        return codes if is_in_class else codes | CodeSet.of("²³¹¼½¾")

    def _single(self) -> str:
        own = (
            r"x([0-9a-f]{2})|U([0-9a-f]{8})"
            if self._is_ours
            else r"x([0-7][0-9a-f])|x\{([0-9a-f]+)\}"
        )
        if found := self._take(rf"\\(?:{own}|u([0-9a-f]{{4}}))".replace("a-f", "a-fA-F")):
            code = int(found[1] or found[2] or found[3], 16)
            if code < sets.N_CODES:
                return chr(code)
        elif found := self._take(r"(?s)\\([nrtfva])|\\([^0-9A-Za-z])|([^\\])"):
            return _CONTROLS[found[1]] if found[1] else found[2] or found[3]
        escape = self._text[self._at : self._at + 2]
        is_reference = re.fullmatch(r"\\[1-9gk]", escape)
        raise self._unsupported("a backreference" if is_reference else f"the escape {escape}")

    def _folded(self, codes: CodeSet, flags: _Flags) -> CodeSet:
        if not flags.ignores_case:
            return codes
        if not self._is_ours:
            if codes & sets.folding_into_several():
                raise self._unsupported("ignoring the case of letters that have a joined form")
            return sets.in_any_case(codes)
        turkish = ("i\u0130", "\u0130i", "I\u0131", "\u0131I")  # The `regex` package pairs these.
        return sets.in_any_case(codes) | CodeSet.of(
            b for a, b in map(tuple, turkish) if ord(a) in codes
        )

    def _take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern).match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found

    def _unsupported(self, construct: str) -> Unsupported:
        return Unsupported(f"{construct}, before position {self._at}")


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def unrolled_size(pattern: str) -> int:
    """About how long the pattern is once its counted repeats are written out."""
    sizes, last = [0], 0
    for found in re.finditer(r"(?s)\\.|\[(?:\\.|[^\]\\])+\]|\{\s*(\d{1,20})[\d,\s]*\}|\S", pattern):
        if found[0] == "(":
            sizes.append(0)
        elif found[1]:
            copies = max(int(found[1]), 1)
            sizes[-1], last = sizes[-1] + last * (copies - 1), last * copies
        else:
            last = sizes.pop() + 1 if found[0] == ")" and sizes[1:] else 1
            sizes[-1] += last
    return sum(sizes)
