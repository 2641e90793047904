"""The syntax tree of a pattern, which is the same for both dialects."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bpestage.text.unicode.sets import CodeSet


class Unsupported(Exception):
    """A regex construct that we cannot run or translate. The message names the construct."""


@dataclass(frozen=True)
class Character:
    codes: CodeSet
    source: str = field(default="", compare=False)  # How it was written, which may read better.


@dataclass(frozen=True)
class Row:
    items: "tuple[Node, ...]"


@dataclass(frozen=True)
class Choice:
    branches: "tuple[Node, ...]"  # The first branch that leads to a match is taken.


@dataclass(frozen=True)
class Repeat:
    item: "Node"
    least: int
    most: int | None
    is_lazy: bool = False


@dataclass(frozen=True)
class Atomic:
    item: "Node"  # Once it has matched, no other way to match it is tried.


@dataclass(frozen=True)
class Ahead:
    item: "Node"
    is_wanted: bool


@dataclass(frozen=True)
class Behind:
    item: "Node"  # Single characters in a row, or a choice of such rows.
    is_wanted: bool


@dataclass(frozen=True)
class Captured:
    item: "Node"  # Only a pattern with a backreference keeps its groups.


@dataclass(frozen=True)
class Again:
    """A backreference."""

    number: int
    group: Captured


Node = Character | Row | Choice | Repeat | Atomic | Ahead | Behind | Captured | Again


def may_be_empty(node: Node) -> bool:
    match node:
        case Character():
            return False
        case Row(items):
            return all(map(may_be_empty, items))
        case Choice(branches):
            return any(map(may_be_empty, branches))
        case Repeat(item, least):
            return not least or may_be_empty(item)
        case Atomic(item) | Captured(item) | Again(_, item):
            return may_be_empty(item)
    return True


def walk(node: Node) -> Iterator[Node]:
    """The node and all nodes within it."""
    yield node
    match node:
        case Row(items) | Choice(items):
            for item in items:
                yield from walk(item)
        case Repeat(item) | Atomic(item) | Ahead(item) | Behind(item) | Captured(item):
            yield from walk(item)
