"""Rewrites a pattern where needed, so that every regex engine finds the same pre-tokens."""

import re
from contextlib import suppress
from dataclasses import replace
from types import UnionType

from bpestage.text.patterns.parser import OURS, TOKENIZERS, parse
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
    may_be_empty,
    walk,
)
from bpestage.text.unicode.sets import CodeSet

_SURROGATES = CodeSet((0xD800, 0xE000))  # Surrogates stand for bytes that are not UTF-8.
_SPECIAL = re.compile(r"[\\.^$|?*+()\[\]{}]|[\x00-\x1f\x7f]")
_SET_OPERATORS = re.compile(r"--|~~|&&|\\[<>]")  # tiktoken treats these as operators.
_MAX_WAYS = 200


def from_tokenizers(pattern: str) -> str:
    """Translate a pattern from a tokenizer.json into our dialect.

    Raises `Unsupported` for a construct that we cannot be sure to read as tokenizers does.
    """
    tree = parse(pattern, TOKENIZERS)
    if may_be_empty(tree):  # After an empty match, only our engine would look for a longer one.
        return written(tree if isinstance(tree, Atomic) else Atomic(tree))
    return pattern if _means(pattern, OURS, tree) else written(tree)


def for_others(pattern: str) -> str:
    """Translate our pattern for tokenizers and tiktoken. Raises `Unsupported` if that fails."""
    tree = parse(pattern, OURS)
    if may_be_empty(tree) and not isinstance(tree, Atomic):
        # After an empty match we look for a longer one at the same place, but other engines move
        # on.
        ways = sorted(_ways(tree), key=may_be_empty)
        if any(isinstance(node, Captured) for node in walk(tree)):
            raise Unsupported("a backreference, and may match nothing")
        return written(Choice(tuple(ways)))
    rewritten = written(tree)
    is_shared = _means(pattern, TOKENIZERS, tree) and not _SET_OPERATORS.search(pattern)
    return pattern if is_shared and not any(map(_repeats_nothing, walk(tree))) else rewritten


def _repeats_nothing(node: Node) -> bool:
    return isinstance(node, Repeat) and may_be_empty(node.item)


def _ways(node: Node) -> list[Node]:
    """Rewrite the node as ordered alternatives, each of which is always empty or never empty."""
    if not may_be_empty(node):
        return [node]
    match node:
        case Choice(branches):
            ways = [way for branch in branches for way in _ways(branch)]
        case Row((first, *others)):
            ways, rest = [], Row(tuple(others))
            for way in _ways(first):
                endings = _ways(rest) if may_be_empty(way) else [rest]
                ways += [Row((way, ending)) for ending in endings]
        case Repeat(item, _, most) if _repeats_nothing(node) or most == 0:
            ways = _ways(_unrepeated(node))
        case Repeat():
            some = replace(node, least=1)
            ways = [Row(()), some] if node.is_lazy else [some, Row(())]
        case Atomic(item):
            inner = _ways(item)
            ways = [
                Row((*(Ahead(earlier, False) for earlier in inner[:k]), Atomic(way)))
                for k, way in enumerate(inner)
            ]
        case _:
            ways = [node]
    if len(ways) > _MAX_WAYS:
        raise Unsupported("too many ways to match nothing")
    return ways


def _unrepeated(node: Repeat) -> Node:
    """Rewrite an optional item that may be empty as a choice.

    Oniguruma refuses to repeat an anchor, and engines end an empty loop in different ways.
    """
    if node.most is None or node.most > 1:
        raise Unsupported("a repeat of something that may be empty")
    branches = [node.item] * node.most + [Row(())] * (1 - node.least)
    return Choice(tuple(branches[:: -1 if node.is_lazy else 1]))


def written(node: Node) -> str:
    """Write the tree as a pattern, in the syntax that all engines share."""
    match node:
        case Character(codes, source):
            is_shared = all(_means(source, dialect, node) for dialect in (OURS, TOKENIZERS))
            return source if is_shared and not _SET_OPERATORS.search(source) else _class(codes)
        case Row(items):
            return "".join(_grouped(item, Choice | Row) for item in items)
        case Choice(branches):
            return "|".join(_grouped(branch, Choice) for branch in branches)
        case Repeat() if _repeats_nothing(node):
            return f"(?:{written(_unrepeated(node))})"
        case Captured(item):
            return f"({written(item)})"
        case Again(number):
            return rf"(?:\{number})"
        case Repeat(item, least, most, is_lazy):
            count = f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}"
            count = {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(count, count)
            return (
                _grouped(item, Choice | Row | Repeat | Ahead | Behind)
                + count
                + ("?" if is_lazy and least != most else "")
            )
        case Atomic(item):
            return f"(?>{written(item)})"
        case Ahead(item, is_wanted):
            return f"(?{'=' if is_wanted else '!'}{written(item)})"
        case Behind(item, is_wanted):
            return f"(?<{'=' if is_wanted else '!'}{written(item)})"


def escape(literal: str) -> str:
    """Escape a literal for a pattern, using only escapes that every engine reads alike."""
    return _SPECIAL.sub(
        lambda m: "\\" + (m[0] if m[0].isprintable() else f"x{ord(m[0]):02x}"), literal
    )


def _means(pattern: str, dialect: str, tree: Node) -> bool:
    with suppress(Unsupported):
        return parse(pattern, dialect) == tree
    return False


def _grouped(node: Node, kinds: UnionType | type) -> str:
    return f"(?:{written(node)})" if isinstance(node, kinds) else written(node)


def _class(codes: CodeSet) -> str:
    def member(code: int) -> str:
        return chr(code) if code > 0x7F or chr(code).isalnum() else f"\\x{code:02x}"

    is_negated = 0xDC80 in codes
    listed = (~codes if is_negated else codes) & ~_SURROGATES
    if not listed:
        return r"[\s\S]" if is_negated else r"[^\s\S]"
    ranges = (
        member(a) if a == b - 1 else f"{member(a)}-{member(b - 1)}" for a, b in listed.ranges()
    )
    return f"[{'^' if is_negated else ''}{''.join(ranges)}]"
