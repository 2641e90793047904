"""UTF-8 in kernels."""

from bpestage.core.arrays import Bytes
from bpestage.core.jit import inline

STRAY = 0xDC00  # Added to a byte that is not UTF-8, as in Python's `surrogateescape`.


@inline
def decode(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at `at`, and where it ends."""
    lead = text[at]
    if lead < 0x80:
        return lead, at + 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or at + size > end:
        return STRAY + lead, at + 1
    code, tails = ((lead & (0x7F >> size)) << 6) | (text[at + 1] & 0x3F), text[at + 1] ^ 0x80
    if size > 2:
        code, tails = (code << 6) | (text[at + 2] & 0x3F), tails | (text[at + 2] ^ 0x80)
        if size > 3:
            code, tails = (code << 6) | (text[at + 3] & 0x3F), tails | (text[at + 3] ^ 0x80)
        is_overlong = code < 1 << (5 * size - 4)
        if is_overlong or code > 0x10FFFF or (code >> 11) == 0xD800 >> 11:
            return STRAY + lead, at + 1
    if tails > 0x3F:
        return STRAY + lead, at + 1
    return code, at + size


@inline
def decode_before(text: Bytes, start: int, at: int) -> tuple[int, int]:
    """The code point that ends at `at`, and where it starts."""
    lead = at - 1
    while lead > max(start, at - 4) and is_continuation(text[lead]):
        lead -= 1
    code, end = decode(text, lead, at)
    return (code, lead) if end == at else (STRAY + text[at - 1], at - 1)


@inline
def is_continuation(byte: int) -> bool:
    return (byte & 0xC0) == 0x80


@inline
def encode(code: int, out: Bytes, at: int) -> int:
    """Write a code point, or a stray byte, and return where it ends."""
    if code < 0x80 or (code >> 8) == STRAY >> 8:
        out[at] = code
        return at + 1
    size = 2 + (code >= 0x800) + (code >= 0x10000)
    out[at] = (0xFF00 >> size) | (code >> (6 * (size - 1)))
    for i in range(1, size):
        out[at + i] = 0x80 | ((code >> (6 * (size - 1 - i))) & 0x3F)
    return at + size
