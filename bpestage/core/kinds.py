"""The kinds of value that an option can take, each with its limits.

A kind checks a value from Python, a config or a flag in the same way, and returns it in a plain
form that JSON can hold. For example, `ListOf(PATH).checked(Path("a"))` gives `("a",)`, and
`Whole().checked("32,768")` gives 32768.
"""

import datetime
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from bpestage.core.errors import InputError, InputTypeError, excerpt
from bpestage.core.numerals import MULTIPLE, PERCENT, POINTED_THOUSANDS, read_numeral
from bpestage.core.strings import is_text, is_whole


class Misfit(InputError):
    """A value that an option cannot take. Its place is a path of keys, such as `pack.length`."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(f"{place}: {cause}" if place else cause)
        self.cause, self.place = cause, place


class TypeMisfit(Misfit, InputTypeError):
    """A value of the wrong type, or an unknown keyword."""


@contextmanager
def at_key(key: object) -> Iterator[None]:
    """Prefix `key` to the place of any `Misfit` that the block raises."""
    try:
        yield
    except Misfit as error:
        raise type(error)(error.cause, f"{key}.{error.place}".removesuffix(".")) from None


class Kind:
    names: Sequence[str] = ()  # The values to list in the help, if there are only a few.

    @property
    def expected(self) -> str:
        """The words that complete "expected ..." in an error."""
        raise NotImplementedError

    def takes(self, value: Any) -> bool:
        """Whether the value has the right type."""
        raise NotImplementedError

    def checked(self, value: Any) -> Any:
        if not self.takes(value):
            raise TypeMisfit(f"expected {self.expected}, found {excerpt(value)}")
        if (plain := self._plain(value)) is None:
            raise Misfit(f"expected {self.expected}, found {excerpt(value)}")
        return plain

    def parsed(self, value: Any) -> Any:
        """Convert a value from a flag or `--config`, where everything arrives as text."""
        return value

    def _plain(self, value: Any) -> Any:
        """The plain form of a value of the right type, or None if it is beyond the limits."""
        return value


class _Scalar(Kind):
    def parsed(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.isdecimal() and len(value) < 40:
            return int(value)
        from bpestage.core.yaml_files import scalar

        return value if (meant := scalar(value)) is None else meant


class Switch(_Scalar):
    expected = "true or false"

    def takes(self, value: Any) -> bool:
        return isinstance(value, bool)


class Off(Switch):
    """`false` or `none`, which turns off what an option does by default. It adds `--no-NAME`."""

    expected = "false"

    def takes(self, value: Any) -> bool:
        return value is False or (isinstance(value, str) and value.lower() in ("false", "none"))

    def parsed(self, value: Any) -> Any:
        return value

    def _plain(self, value: Any) -> bool:
        return False


@dataclass(frozen=True)
class Whole(_Scalar):
    """A whole number, also as a float such as 1e9, or as text such as "32,768"."""

    lowest: int = 0
    highest: int | None = None
    # Whether 10k, 10M, 10B and 10T are taken. Of a size, 32k may as well mean 32,768.
    has_multiples: bool = False

    @property
    def expected(self) -> str:
        if self.highest is None:
            return f"a whole number, {self.lowest} or more and below 2^64"
        return f"a whole number from {self.lowest} to {self.highest:,}"

    def takes(self, value: Any) -> bool:
        if isinstance(value, float):  # From 2^53 on, a float may differ from what was typed.
            return value.is_integer() and abs(value) < 1 << 53
        return is_whole(value) or bool(read_numeral(value, MULTIPLE))

    def _plain(self, value: Any) -> int | None:
        number, ending = read_numeral(value, MULTIPLE) or (value, "")
        if number != int(number):
            return None
        if isinstance(value, str) and re.fullmatch(POINTED_THOUSANDS, value):
            self._refuse_ambiguous(value, int(number), int(number) * 1000)
        elif ending and not self.has_multiples:
            if ending == "k":
                self._refuse_ambiguous(value, int(number), int(number) * 1024 // 1000)
            return None
        return int(number) if self._holds(number) else None

    def _holds(self, number: Any) -> bool:
        return bool(self.lowest <= number <= (self.highest or (1 << 64) - 1))

    def _refuse_ambiguous(self, text: str, one: int, other: int) -> None:
        if self._holds(one) or self._holds(other):
            raise Misfit(f"{excerpt(text)} may mean {one} or {other}; write the one that you mean")


class Seed(Whole):
    """The seed of a step that is off by default. `true` stands for 0, and `false` for no seed."""

    @property
    def expected(self) -> str:
        return f"{super().expected}, or true or false"

    def takes(self, value: Any) -> bool:
        return isinstance(value, bool) or super().takes(value)

    def checked(self, value: Any) -> Any:
        if isinstance(value, bool):
            return 0 if value else None
        return super().checked(value)


@dataclass(frozen=True)
class Number(_Scalar):
    """A number between 0 and `highest`, also as text such as "50%".

    One of those two ends is allowed, and the other is not.
    """

    noun: str
    highest: int
    allows_zero: bool = False

    @property
    def expected(self) -> str:
        bounds = "from 0 to below" if self.allows_zero else "above 0 and up to"
        return f"{self.noun} {bounds} {self.highest:,}"

    def takes(self, value: Any) -> bool:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        return is_number or bool(read_numeral(value, PERCENT))

    def _plain(self, value: Any) -> float | None:
        if numeral := read_numeral(value, PERCENT):
            value = float(numeral[0])
        is_allowed_end = value == (0 if self.allows_zero else self.highest)
        return float(value) if 0 < value < self.highest or is_allowed_end else None


@dataclass(frozen=True)
class Text(Kind):
    least_bytes: int = 1

    @property
    def expected(self) -> str:
        size = f" of {self.least_bytes} or more bytes" if self.least_bytes > 1 else ""
        return f"text{size}"

    def takes(self, value: Any) -> bool:
        return isinstance(value, str)

    def _plain(self, value: Any) -> str | None:
        return value if is_text(value) and len(value.encode()) >= self.least_bytes else None


class Date(Kind):
    expected = "a date such as 2030-01-31"

    def takes(self, value: Any) -> bool:
        return isinstance(value, str | datetime.date)

    def _plain(self, value: Any) -> str | None:
        try:
            return datetime.date.fromisoformat(str(value)).isoformat()
        except ValueError:
            return None


class FilePath(Kind):
    expected = "a path"

    def takes(self, value: Any) -> bool:
        return isinstance(value, str | os.PathLike)

    def _plain(self, value: Any) -> str | None:
        return os.fspath(value) or None


class Choice(Kind):
    """One of a fixed set of names, in any letter case."""

    def __init__(self, *names: str) -> None:
        self.names = names

    @property
    def expected(self) -> str:
        return f"{', '.join(self.names[:-1])} or {self.names[-1]}"

    def takes(self, value: Any) -> bool:
        return isinstance(value, str)

    def _plain(self, value: Any) -> str | None:
        return value.lower() if value.lower() in self.names else None


@dataclass(frozen=True)
class ListOf(Kind):
    """A list. A single item stands for a list of one."""

    item: Kind
    are_distinct: bool = False
    may_be_empty: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", self.item.names)

    @property
    def expected(self) -> str:
        return f"{self.item.expected}, or a list of such"

    def takes(self, value: Any) -> bool:
        if self.item.takes(value):
            return True
        is_unordered = isinstance(value, Set) and self.are_distinct
        return isinstance(value, Iterable) and not (
            is_unordered or isinstance(value, str | bytes | Mapping)
        )

    def parsed(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(self.item.parsed, value))
        return self.item.parsed(value)

    def _plain(self, value: Any) -> tuple[Any, ...] | None:
        items = tuple(map(self.item.checked, [value] if self.item.takes(value) else value))
        if self.are_distinct and len(set(items)) < len(items):
            twice = next(item for item in items if items.count(item) > 1)
            raise Misfit(f"{excerpt(twice)} is listed twice")
        return items if items or self.may_be_empty else None


@dataclass(frozen=True)
class Named(Kind):
    """A mapping from names that the user chooses to values."""

    value: Kind
    noun: str
    name: Kind = Text()

    @property
    def expected(self) -> str:
        return f"a mapping from names to {self.noun}"

    def takes(self, value: Any) -> bool:
        return isinstance(value, Mapping)

    def parsed(self, value: Any) -> Any:
        return {k: self.value.parsed(v) for k, v in value.items()} if self.takes(value) else value

    def _plain(self, value: Any) -> dict[str, Any]:
        plain = {}
        for name, item in value.items():
            name = self.name.checked(name)
            with at_key(name):
                plain[name] = self.value.checked(item)
        return plain


class Either(Kind):
    """A union of kinds. A value is checked by the first kind that accepts its type."""

    def __init__(self, *kinds: Kind, expected: str = "") -> None:
        self.kinds, self._expected = kinds, expected

    @property
    def expected(self) -> str:
        return self._expected or ", or ".join(kind.expected for kind in self.kinds)

    def takes(self, value: Any) -> bool:
        return any(kind.takes(value) for kind in self.kinds)

    def parsed(self, value: Any) -> Any:
        readings = (kind.parsed(value) for kind in self.kinds)
        return next((each for each in readings if each != value), value)

    def _plain(self, value: Any) -> Any:
        return next(kind for kind in self.kinds if kind.takes(value)).checked(value)


PATH = FilePath()
PATHS = ListOf(PATH, may_be_empty=False)


def path_argument(name: str, value: Any) -> Path:
    """Check a function's argument that names a file or a folder."""
    with at_key(name):
        return Path(PATH.checked(value)).expanduser()
