"""Splits as patterns: what `split:` means, and what other tools are told."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from bpestage.errors import InputError, excerpt
from bpestage.inputs.text import is_text

_MARKS = r"[^\s\p{L}\p{N}_]+"
_LONE_MARKS = (
    rf"[\r\n]\s*{_MARKS}(?!\S)"  # They begin a line and touch no word, as `}` or `//` may.
)

PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "code": (
        r" ?[\p{L}_][\p{L}\p{N}_]*(?:::)?"
        r"| ?\p{N}[\p{L}\p{N}_]*(?:\.\p{N}[\p{L}\p{N}_]*)?"
        rf"|(?: ?{_MARKS}|{_LONE_MARKS})(?:{_LONE_MARKS})*(?:[\r\n](?:\s*(?= \S)|\s*))?"
        r"|\s+(?= \S)|\s+"
    ),
    "lines": r"[^\n]*\n|[^\n]+",
    "none": r"[\s\S]+",
}
DEFAULT = "cl100k"
REGEX = "regex"

# A literal that ends in a word character must not cut a word.
_WORD = r"[\p{L}\p{N}_]"
_GUARD = f"(?!{_WORD})"
_SPECIAL = re.compile(r"[\\.^$|?*+()\[\]{}]|[\x00-\x1f\x7f]")
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})|\\(.)")
_ALTERNATIVE = re.compile(rf"((?:\\.|[^\\|(])+)(?:{re.escape(_GUARD)})?\|")


@dataclass(frozen=True)
class Split:
    """At each piece's start the longest literal that fits is taken, and otherwise the pattern."""

    name: str  # A key of PATTERNS, or REGEX.
    regex: str = ""
    literals: tuple[str, ...] = ()

    @classmethod
    def of_setting(cls, setting: object) -> "Split":
        if isinstance(setting, Split):
            return setting
        if isinstance(setting, str) and setting in PATTERNS:
            return cls(setting)
        regex = setting.get(REGEX) if isinstance(setting, dict) and len(setting) == 1 else None
        if not regex or not is_text(regex):
            choices = ", ".join(PATTERNS)
            raise InputError(
                f"split: expected {choices} or {{regex: ...}}, found {excerpt(setting)}"
            )
        return cls.of_pattern(regex)

    @classmethod
    def of_pattern(cls, pattern: str) -> "Split":
        """Recognises the patterns that we write, so that they get their scanners."""
        for name, base in PATTERNS.items():
            if pattern.endswith(base):
                escaped = _ALTERNATIVE.findall(pattern.removesuffix(base))
                split = cls(name, literals=tuple(sorted(map(_unescape, escaped))))
                if split.pattern == pattern and all(len(each) > 1 for each in split.literals):
                    return split
        _compile(pattern)
        return cls(REGEX, pattern)

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Split":
        split = cls(**{**data, "literals": tuple(data["literals"])})
        if split.name not in (*PATTERNS, REGEX) or min(map(len, split.literals), default=2) < 2:
            raise ValueError("no such split")
        return split

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def pattern(self) -> str:
        literals = sorted(self.literals, key=lambda literal: (-len(literal), literal))
        alternatives = [
            _escape(each) + (_GUARD if _ends_in_word(each) else "") for each in literals
        ]
        if self.name != REGEX:
            return "|".join([*alternatives, PATTERNS[self.name]])
        return "|".join([*alternatives, f"(?:{self.regex})"]) if literals else self.regex

    @property
    def label(self) -> str:
        name = f"the regex {excerpt(self.regex)}" if self.name == REGEX else self.name
        return f"{name} with {len(self.literals)} literals" if self.literals else name

    def compiled(self) -> Any:
        return _compile(self.pattern)

    def keeping_whole(self, tokens: Iterable[str]) -> "Split":
        """Add a literal for each token that would be cut, by the pattern or by another literal."""
        split, tokens = self, [token for token in tokens if len(token) > 1]
        while True:
            match = split.compiled().match
            cut = {token for token in tokens if not (m := match(token)) or m.end() < len(token)}
            if cut <= set(split.literals):
                return split
            split = replace(split, literals=tuple(sorted(cut.union(split.literals))))


def _compile(pattern: str) -> Any:
    import regex

    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        raise InputError(f"split: {excerpt(pattern)} is not a valid regex: {error}") from None


def _ends_in_word(literal: str) -> bool:
    last = literal[-1]
    return last.isalnum() or last == "_" if last.isascii() else bool(_compile(_WORD).match(last))


def _escape(literal: str) -> str:
    """Only escapes that every regex engine reads alike."""
    return _SPECIAL.sub(
        lambda m: "\\" + (m[0] if m[0].isprintable() else f"x{ord(m[0]):02x}"), literal
    )


def _unescape(escaped: str) -> str:
    return _ESCAPE.sub(lambda m: m[2] or chr(int(m[1], 16)), escaped)
