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
    return lowest != NO_TOKEN and not len(alphabet.character_ids)


@inline
def put_symbols(alphabet: Alphabet, text: Bytes, at: int, end: int, symbols: Int32s, n: int) -> int:
    """Write the text's initial tokens from symbols[n] on. Returns the new n.

    Each character becomes its own token, or else its bytes' tokens, or else the unknown token.
    """
    was_unknown = False
    while at < end:
        token, after = NO_TOKEN, at + 1
        if len(alphabet.character_ids):
            code, after = decode(text, at, end)
            token = alphabet.character_ids[code] - 1
        is_unknown = False
        for i in range(after - at if token == NO_TOKEN else 1):
            symbols[n + i] = alphabet.byte_ids[text[at + i]] if token == NO_TOKEN else token
            is_unknown |= symbols[n + i] == NO_TOKEN
        if not is_unknown:
            n += after - at if token == NO_TOKEN else 1
        elif alphabet.unknown != NO_TOKEN and not (was_unknown and alphabet.fuses_unknown):
            symbols[n] = alphabet.unknown
            n += 1
        at, was_unknown = after, is_unknown
    return n
