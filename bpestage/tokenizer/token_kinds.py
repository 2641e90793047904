"""The kinds of token in a vocabulary."""

BYTE, LEARNED, FIXED = ORDINARY = "byte", "learned", "fixed"  # Merges work on these.
# An added token is found in any text, a special one on request, and a reserved one never.
ADDED, SPECIAL, RESERVED = NAMED = "added", "special", "reserved"
FALLBACK = "fallback"  # One byte of a character that has no token.
KINDS = (*ORDINARY, *NAMED, FALLBACK)


def placeholder(token_id: int) -> bytes:
    """What a reserved ID spells. The space keeps byte-level tools from ever producing it."""
    return b"<|reserved %d|>" % token_id
