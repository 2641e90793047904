"""Splits as regex patterns: what the `split` option means, and what other tools are given."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.kinds import Kind
from bpestage.core.lazy import cached_property
from bpestage.core.strings import is_text
from bpestage.text.patterns.dialects import escape, for_others
from bpestage.text.patterns.parser import unrolled_size
from bpestage.text.patterns.tree import Unsupported

_MARKS = r"[^\s\p{L}\p{N}_]+"
_LONE_MARKS = rf"[\r\n]\s*{_MARKS}(?!\S)"  # Marks that begin a line and touch no word, like `}`.
_NAMES_AND_NUMBERS = (
    r" ?[\p{L}_][\p{L}\p{N}_]*(?:::)?| ?\p{N}[\p{L}\p{N}_]*(?:\.\p{N}[\p{L}\p{N}_]*)?"
)
_BLANKS = r"[^\S\r\n]+"

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_DIGITS = {1: r"\p{N}", 2: r"\p{N}{1,2}", 3: r"\p{N}{1,3}"}
_WITH_DIGITS = ("cl100k", "o200k")

PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": (
        rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|{_DIGITS[3]}"
        rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
    ),
    "o200k": (
        rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
        rf"|{_DIGITS[3]}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
    ),
    "code": (
        rf"{_NAMES_AND_NUMBERS}"
        rf"|(?: ?{_MARKS}|{_LONE_MARKS})(?:{_LONE_MARKS})*(?:[\r\n](?:\s*(?= \S)|\s*))?"
        r"|\s+(?= \S)|\s+"
    ),
    "code_lines": rf"{_NAMES_AND_NUMBERS}| ?{_MARKS}|[\r\n]+|{_BLANKS}(?= \S)|{_BLANKS}",
    "lines": r"[^\n]*\n|[^\n]+",
    "none": r"[\s\S]+",
}
DEFAULT = "cl100k"
REGEX = "regex"
_MAX_REPEATS = 100_000
DEEPSEEK = "deepseek"  # The scanner for the chain below. Configs cannot name it.
_DEEPSEEK = [
    _DIGITS[3],
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+"
    r"|\s+(?!\S)|\s+",
]

# A literal that ends in a word character must not cut a word.
_WORD = r"[\p{L}\p{N}_]"
_GUARD = f"(?!{_WORD})"
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})|\\(.)")
_RUNS = re.compile(r"\(\?:\(\?!.*?\)\(\?:(.+)\)\)\+\|\1", re.DOTALL)
_ALTERNATIVE = re.compile(rf"((?:\\.|[^\\|(])+)(?:{re.escape(_GUARD)})?\|")


@dataclass(frozen=True)
class Split:
    """A rule that cuts text into pre-tokens.

    At the start of each pre-token, the longest matching literal is taken, and otherwise the
    pattern's match.
    """

    name: str  # A key of PATTERNS, or REGEX.
    regex: str = ""
    literals: tuple[str, ...] = ()
    digits: int = 3  # The most digits in one pre-token, under cl100k and o200k.
    contractions: bool = True  # Whether o200k keeps `'s` and the like with their word.
    earlier: tuple["Split", ...] = ()  # A chain's earlier steps. This step cuts their pre-tokens.
    drops_gaps: bool = False  # Whether the text between the regex's matches is dropped.
    over_bytes: bool = False  # Whether the regex sees each byte as GPT-2's character for it.

    @classmethod
    def of_setting(cls, setting: Any) -> "Split":
        """Build a split from the `split` option: a name, `{regex: ...}` or a list of those."""
        if isinstance(setting, list | tuple):
            return cls.chained([step for each in setting for step in cls.of_setting(each).steps])
        if isinstance(setting, dict):
            return cls.of_pattern(setting[REGEX])
        return setting if isinstance(setting, Split) else cls(setting)

    @classmethod
    def of_pattern(cls, pattern: str) -> "Split":
        """Build a split from a regex.

        A pattern that has its own scanner becomes that named split.
        """
        for known in _SCANNED:
            if pattern.endswith(known.pattern):
                escaped = _ALTERNATIVE.findall(pattern.removesuffix(known.pattern))
                split = replace(known, literals=tuple(sorted(map(_unescape, escaped))))
                if split.pattern == pattern and all(len(each) > 1 for each in split.literals):
                    return split
        _compile(pattern)
        return cls(REGEX, pattern)

    @classmethod
    def chained(cls, steps: Sequence["Split"]) -> "Split":
        *earlier, last = [step for step in steps if step != cls("none")] or [cls("none")]
        return replace(last, earlier=tuple(earlier))

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Split":
        earlier = tuple(map(cls.of_json, data["earlier"]))
        split = cls(**{**data, "literals": tuple(data["literals"]), "earlier": earlier})
        is_known = split.name in (*PATTERNS, REGEX) and split.digits in _DIGITS
        if not is_known or min(map(len, split.literals), default=2) < 2:
            raise ValueError("no such split")
        return split

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def to_setting(self) -> object:
        """Return the split as a value of the `split` option."""
        steps = [
            step.name if step == Split(step.name) else {REGEX: step.pattern} for step in self.steps
        ]
        return steps if self.earlier else steps[0]

    def with_digits(self, digits: int) -> "Split":
        if not any(step.name in _WITH_DIGITS for step in self.steps):
            raise InputError(f"digits: it applies to cl100k and o200k, not to {self.label}")
        return Split.chained(
            [replace(s, digits=digits) if s.name in _WITH_DIGITS else s for s in self.steps]
        )

    @property
    def steps(self) -> list["Split"]:
        return [*self.earlier, replace(self, earlier=())]

    @property
    def scanned(self) -> list["Split"]:
        """The steps as they are run. Two well-known chains each run as a single scan."""
        if self.steps == [Split(REGEX, _DIGITS[1]), Split("gpt2")]:
            return [Split("gpt2", digits=1)]
        if self.steps == [Split(REGEX, pattern) for pattern in _DEEPSEEK]:
            return [Split(DEEPSEEK)]
        return self.steps

    @cached_property
    def pattern(self) -> str:
        """The regex of the last step, with its literals."""
        literals = sorted(self.literals, key=lambda literal: (-len(literal), literal))
        alternatives = [escape(each) + (_GUARD if _ends_in_word(each) else "") for each in literals]
        if self.name == REGEX:
            return "|".join([*alternatives, f"(?:{self.regex})"]) if literals else self.regex
        own = PATTERNS[self.name].replace(_DIGITS[3], _DIGITS[self.digits])
        return "|".join(
            [*alternatives, own if self.contractions else own.replace(_CONTRACTION + "?", "")]
        )

    @property
    def label(self) -> str:
        name = f"the regex {excerpt(self.regex)}" if self.name == REGEX else self.name
        if self.drops_gaps:  # Such a regex may list thousands of characters.
            name = "words, without the text between them"
        elif runs := _RUNS.fullmatch(self.regex):
            name = f"runs of the pre-tokens of {Split.of_pattern(runs[1]).label}"
        traits = {
            f"{len(self.literals)} literals": self.literals,
            "single digits" if self.digits == 1 else "pairs of digits": self.digits < 3,
            "no contractions": not self.contractions,
        }
        if present := [trait for trait, is_present in traits.items() if is_present]:
            name += f" with {' and '.join(present)}"
        return ", then ".join([*(step.label for step in self.earlier), name])

    @property
    def description(self) -> str:
        """The split in a few plain words, without any pattern."""
        if runs := _RUNS.fullmatch(self.regex):
            return f"{Split.of_pattern(runs[1]).description}, with tokens across words"
        if self.earlier or self.name == REGEX:
            return "split by its own rules"
        return (
            "with no split"
            if self.name == "none"
            else f"split by {replace(self, literals=()).label}"
        )

    @property
    def spans_words(self) -> bool:
        """Whether a pre-token may hold several words, so that few pre-tokens recur."""
        phrase = "one two three"
        matches = (match for step in self.steps for match in step.compiled().finditer(phrase))
        return all(match[0] == phrase for match in matches)

    def in_runs(self, apart: str) -> "Split":
        """Return a split that joins each run of this step's pre-tokens into one pre-token.

        A pre-token at whose start the regex `apart` matches stays on its own.
        """
        return Split(REGEX, f"(?:(?!{apart})(?:{self.pattern}))+|{self.pattern}")

    @property
    def why_unshared(self) -> str | None:
        """Why no tokenizer.json can express this split, or None if one can."""
        try:
            for step in self.steps:
                if step.regex:
                    for_others(step.pattern)
        except Unsupported as construct:
            return f"the split has {construct}, which other regex engines may read differently"
        return None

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


class SplitStep(Kind):
    """The kind of one step of the `split` option."""

    names = (*PATTERNS, "{regex: ...}")
    expected = f"one of {', '.join(PATTERNS)} or {{regex: ...}}"

    def takes(self, value: Any) -> bool:
        return isinstance(value, str | dict | Split)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return value.lower() if value.lower() in PATTERNS else None
        is_regex = isinstance(value, dict) and list(value) == [REGEX] and is_text(value[REGEX])
        return value if isinstance(value, Split) or (is_regex and value[REGEX]) else None


_SCANNED = [
    *map(Split, PATTERNS),
    *(Split(name, digits=digits) for name in _WITH_DIGITS for digits in (1, 2)),
    *(Split("o200k", digits=digits, contractions=False) for digits in _DIGITS),
]


def _compile(pattern: str) -> Any:
    import regex

    if unrolled_size(pattern) > len(pattern) + _MAX_REPEATS:  # `regex` unrolls counted repeats.
        limit = f"the limit of {_MAX_REPEATS:,}"
        raise InputError(
            f"split: the counted repeats of {excerpt(pattern)} multiply to over {limit}"
        )
    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        raise InputError(f"split: {excerpt(pattern)} is not a valid regex: {error}") from None


def _ends_in_word(literal: str) -> bool:
    last = literal[-1]
    return last.isalnum() or last == "_" if last.isascii() else bool(_compile(_WORD).match(last))


def _unescape(escaped: str) -> str:
    return _ESCAPE.sub(lambda m: m[2] or chr(int(m[1], 16)), escaped)
