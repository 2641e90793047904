"""Rewrites a pattern, where it must, so that every engine finds the same pieces by it."""

import re
from contextlib import suppress
from types import UnionType

from bpestage.errors import excerpt, warn
from bpestage.patterns.parser import OURS, TOKENIZERS, parse
from bpestage.patterns.tree import (
    Ahead,
    Atomic,
    Behind,
    Character,
    Choice,
    Node,
    Repeat,
    Row,
    Unsupported,
    may_be_empty,
)
from bpestage.unicode.sets import CodeSet

_SURROGATES = CodeSet((0xD800, 0xE000))  # They stand for the bytes that are not UTF-8.
_SPECIAL = re.compile(r"[\\.^$|?*+()\[\]{}]|[\x00-\x1f\x7f]")
_SET_OPERATORS = re.compile(r"--|~~|&&|\\[<>]")  # tiktoken's engine gives these a meaning.
_DIFFERENT = re.compile(r"(?<!\\[pP])\{\d[\d,]*\}\+|(?<![\\\[])[$^]|\\[hHZwWbB]|\(\?[a-z]*[ims]")


def from_tokenizers(pattern: str) -> str:
    """A pattern of ours that means what this one does in a tokenizer.json."""
    try:
        tree = parse(pattern, TOKENIZERS)
    except Unsupported:
        return _as_it_is(pattern)
    if may_be_empty(tree):  # After an empty match, we alone would look for a longer one.
        return written(tree if isinstance(tree, Atomic) else Atomic(tree))
    return pattern if _means(pattern, OURS, tree) else written(tree)


def for_others(pattern: str) -> str:
    """Our pattern, as tokenizers and tiktoken must be given it."""
    try:
        tree = parse(pattern, OURS)
    except Unsupported:
        return _as_it_is(pattern)
    if may_be_empty(tree) and not isinstance(tree, Atomic):
        warn(f"the split {excerpt(pattern)} can match nothing, after which tokenizers skips ahead")
    is_shared = _means(pattern, TOKENIZERS, tree) and not _SET_OPERATORS.search(pattern)
    return pattern if is_shared else written(tree)


def written(node: Node) -> str:
    """In the syntax that all engines share."""
    match node:
        case Character(codes, source):
            is_shared = all(_means(source, dialect, node) for dialect in (OURS, TOKENIZERS))
            return source if is_shared and not _SET_OPERATORS.search(source) else _class(codes)
        case Row(items):
            return "".join(_grouped(item, Choice | Row) for item in items)
        case Choice(branches):
            return "|".join(_grouped(branch, Choice) for branch in branches)
        case Repeat(item, least, most, is_lazy):
            count = f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}"
            count = {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(count, count)
            return (
                _grouped(item, Choice | Row | Repeat | Ahead | Behind)
                + count
                + ("?" if is_lazy else "")
            )
        case Atomic(item):
            return f"(?>{written(item)})"
        case Ahead(item, is_wanted):
            return f"(?{'=' if is_wanted else '!'}{written(item)})"
        case Behind(item, is_wanted):
            return f"(?<{'=' if is_wanted else '!'}{written(item)})"


def escape(literal: str) -> str:
    """Only escapes that every engine reads alike."""
    return _SPECIAL.sub(
        lambda m: "\\" + (m[0] if m[0].isprintable() else f"x{ord(m[0]):02x}"), literal
    )


def _as_it_is(pattern: str) -> str:
    if found := _DIFFERENT.search(pattern):
        warn(f"the split's {found[0]!r} may match differently in Hugging Face's tokenizers")
    return pattern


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
