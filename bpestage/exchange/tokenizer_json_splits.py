"""Translates a tokenizer.json's pre-tokenizers to our splits, and back."""

from functools import cache
from typing import Any

from bpestage.exchange.definition import unsupported
from bpestage.text.normalizer_settings import pattern_of
from bpestage.text.patterns.dialects import escape, for_others, written
from bpestage.text.patterns.parser import parse
from bpestage.text.patterns.tables import tables_of
from bpestage.text.patterns.tree import Character, Repeat, Unsupported
from bpestage.text.splits import REGEX, Split
from bpestage.text.unicode.normalizers import characters_of
from bpestage.text.unicode.sets import CodeSet, named, word_characters


def split_of(step: dict[str, Any]) -> Split:
    kind = step["type"]
    if kind == "Digits":
        return Split(REGEX, r"\p{N}" if step["individual_digits"] else r"\p{N}+")
    if kind == "Punctuation":
        return _behaving(_any_of(characters_of("punctuation")), step.get("behavior", "Isolated"))
    if kind == "CharDelimiterSplit":
        return _behaving(escape(step["delimiter"]), "Removed")
    if kind != "Split":
        if kind not in _splits_at_whitespace():
            raise unsupported(f"the pre_tokenizer {kind}")
        return _splits_at_whitespace()[kind]
    try:
        return _behaving(pattern_of(step), step["behavior"], bool(step.get("invert")))
    except Unsupported as construct:
        raise unsupported(f"a Split with {construct},") from None


def step_of(split: Split) -> dict[str, Any]:
    for kind, known in _splits_at_whitespace().items() if split.drops_gaps else ():
        if split == known:
            return {"type": kind}
    return regex_step(for_others(split.pattern), split.drops_gaps)


def regex_step(regex: str, drops_gaps: bool = False) -> dict[str, Any]:
    behavior = "Removed" if drops_gaps else "Isolated"
    return {
        "type": "Split",
        "pattern": {"Regex": regex},
        "behavior": behavior,
        "invert": drops_gaps,
    }


def over_bytes(split: Split) -> Split:
    """The split as it acts after ByteLevel, where each byte is a character of GPT-2's alphabet."""
    _check_compiles(split, "after ByteLevel")
    return Split(REGEX, split.pattern, drops_gaps=split.drops_gaps, over_bytes=True)


def check_blind_to_marks(split: Split) -> Split:
    """Refuse a split after Metaspace that tells a metaspace from a space, which we hold equal."""
    _check_compiles(split, "after Metaspace")
    tables = tables_of(split.pattern)
    if tables.class_of(" ") != tables.class_of("\u2581"):
        raise unsupported("after Metaspace, a pre_tokenizer that looks for spaces or metaspaces")
    return split


def _check_compiles(split: Split, place: str) -> None:
    try:
        tables_of(split.pattern)
    except Unsupported as construct:
        raise unsupported(f"{place}, a Split with {construct},") from None


@cache
def _splits_at_whitespace() -> dict[str, Split]:
    blanks, marks, letters = named("White_Space"), characters_of("punctuation"), word_characters()
    patterns = {
        "WhitespaceSplit": r"\S+",
        "Whitespace": f"{_any_of(letters)}+|{_any_of(~(letters | blanks))}+",
        "BertPreTokenizer": rf"{_any_of(~(marks | blanks))}+|\S",
    }
    return {kind: Split(REGEX, pattern, drops_gaps=True) for kind, pattern in patterns.items()}


def _behaving(pattern: str, behavior: str, is_inverted: bool = False) -> Split:
    """The split that does with a pattern's matches what `behavior` says."""
    if behavior in ("Isolated", "Contiguous"):
        return Split.of_pattern(pattern if behavior == "Isolated" else f"(?:{pattern})+")
    if behavior == "Removed" and is_inverted:
        has_gaps = tables_of(pattern).has_gaps
        return Split(REGEX, pattern, drops_gaps=True) if has_gaps else Split.of_pattern(pattern)
    tree = parse(pattern)
    if behavior == "Removed" and isinstance(tree, Repeat) and tree.least == 1:
        tree = tree.item
    if isinstance(tree, Character) and not is_inverted:
        others = _any_of(~tree.codes)
        if behavior == "Removed":
            return Split(REGEX, f"{others}+", drops_gaps=True)
        if behavior == "MergedWithNext":
            return Split(REGEX, f"{_any_of(tree.codes)}{others}*")
        if behavior == "MergedWithPrevious":
            return Split(REGEX, f"{others}*{_any_of(tree.codes)}")
    raise unsupported(f"this {'inverted ' if is_inverted else ''}Split with behavior {behavior}")


def _any_of(codes: CodeSet) -> str:
    return written(Character(codes))
