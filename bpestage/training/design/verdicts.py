"""Which proposed tokens deserve a fixed ID."""

import re

DUNDER, SCREAMING, API_PREFIX, COMPOUND = "__dunder__", "SCREAMING_CASE", "API prefix", "compound"
GENERIC, SYMBOL = "generic word", "symbol"

_VERBS = "get|set|is|has|to|on|add|make|create|read|write|find"  # They begin names in any library.


def shape_of(token: str) -> str:
    word = token.strip(" ").removesuffix("::")
    if not word.isidentifier():
        return SYMBOL
    if word.startswith("__"):
        return DUNDER
    if word.isupper() and len(word) > 1:
        return SCREAMING
    if word.isalpha() and word[1:] == word[1:].lower():
        return COMPOUND if token.endswith("::") else GENERIC
    return API_PREFIX if re.match(rf"(?!(?:{_VERBS})[A-Z])[a-z]+[A-Z]", word) else COMPOUND


def verdict_on(token: str, count: int, *, prune: bool) -> tuple[str, str]:
    """Return the verdict on a proposed token, `keep` or `drop`, and the reason."""
    if not prune:
        return "keep", "its band is not pruned"
    if not count:
        return "drop", "it does not occur"
    if shape_of(token) == GENERIC:
        return "drop", "it is an ordinary word, which merges learn where it pays"
    return "keep", "it is distinctive and occurs"
