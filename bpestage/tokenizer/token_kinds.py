"""The kinds of token in a vocabulary."""

import re

BYTE, LEARNED, FIXED = ORDINARY = "byte", "learned", "fixed"  # Merges work on these.
# An added token is found in any text, a special one on request, and a reserved one never.
ADDED, SPECIAL, RESERVED = NAMED = "added", "special", "reserved"
FALLBACK = "fallback"  # One byte of a character that has no token.
KINDS = (*ORDINARY, *NAMED, FALLBACK)

# The names of spare tokens, which are kept for later use: our `<|reserved_special_token_0|>`, and
# publishers' `<|extra_0|>`, `<SPECIAL_14>`, `[unused0]` and so on.
SPARE_NAME = re.compile(
    r"\W+(?:\w*reserved[a-z_]*|unused|extra_|SPECIAL_|control_|dummy_|place.?holder\D*)\d+\W+"
)


def placeholder(token_id: int) -> bytes:
    """What a reserved ID spells. The space keeps byte-level tools from ever producing it."""
    return b"<|reserved %d|>" % token_id
