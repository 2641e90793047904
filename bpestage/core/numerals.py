"""Numbers as people type them: 32,768, 1e9, 1.5B or 50%."""

import re
from fractions import Fraction

# The patterns also go into the config's JSON Schema, so they keep to the syntax of JavaScript.
_DIGITS = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*"
NUMBER = rf"(?:(?:{_DIGITS})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,2}})?"
MULTIPLE, PERCENT = " ?[kKmMbBtT]", " ?%"
# In much of the world, 10.000 is ten thousand.
POINTED_THOUSANDS = r"[0-9]{1,3}\.000"

_POWERS_OF_TEN = {"%": -2, "": 0, "k": 3, "m": 6, "b": 9, "t": 12}
_LONGEST = 40


def read_numeral(text: object, suffix: str) -> tuple[Fraction, str] | None:
    """The exact value of a number that may end in the pattern `suffix`, and that ending.

    The result is None for anything else.
    """
    if not isinstance(text, str) or len(text) > _LONGEST:
        return None
    if not (match := re.fullmatch(f"({NUMBER})({suffix})?", text)):
        return None
    ending = (match[2] or "").strip().lower()
    return Fraction(re.sub("[,_]", "", match[1])) * Fraction(10) ** _POWERS_OF_TEN[ending], ending
