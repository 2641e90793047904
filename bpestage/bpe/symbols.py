"""Turns a pre-token's bytes into the initial tokens that merging starts from."""

from bpestage.bpe.ranks import NO_TOKEN, Alphabet
from bpestage.core.arrays import Bytes, Int32s
from bpestage.core.jit import inline
from bpestage.core.jit.utf8 import decode


@inline
def is_plain(alphabet: Alphabet, text: Bytes, start: int, end: int) -> bool:
    """Whether the text's initial tokens are simply its bytes, one token for each."""
    lowest = 0
    for at in range(start, end if alphabet.lacks_bytes else start):
        lowest = min(lowest, alphabet.byte_ids[text[at]])
    return lowest != NO_TOKEN and not len(alphabet.character_ids) and len(alphabet.byte_ids) == 256


@inline
def put_symbols(alphabet: Alphabet, text: Bytes, at: int, end: int, symbols: Int32s, n: int) -> int:
    """Write the text's initial tokens from symbols[n] on. Returns the new n.

    Each character becomes its own token, or else its bytes' tokens, or else the unknown token.
    """
    start, was_unknown, has_affixes = at, False, len(alphabet.byte_ids) > 256
    while at < end:
        token, code, after = NO_TOKEN, 0, at + 1
        if len(alphabet.character_ids):
            code, after = decode(text, at, end)
        part = (at > start) + 2 * (after == end) if has_affixes else 0
        if len(alphabet.character_ids):
            token = alphabet.character_ids[part * (len(alphabet.character_ids) >> 2) + code] - 1
        is_unknown = False
        for i in range(after - at if token == NO_TOKEN else 1):
            byte = 256 * part + text[at + i]
            symbols[n + i] = alphabet.byte_ids[byte] if token == NO_TOKEN else token
            is_unknown |= symbols[n + i] == NO_TOKEN
        if not is_unknown:
            n += after - at if token == NO_TOKEN else 1
        elif alphabet.unknown != NO_TOKEN and not (was_unknown and alphabet.fuses_unknown):
            symbols[n] = alphabet.unknown
            n += 1
        at, was_unknown = after, is_unknown
    return n
