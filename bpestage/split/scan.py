"""The kernel that cuts documents into pieces."""

from typing import NamedTuple

from bpestage.arrays import Bytes, Int32s, Int64s
from bpestage.jit import inline, kernel
from bpestage.jit.intrinsics import count_ones, shift_right, trailing_zeros, wrapping_add
from bpestage.split import by_character, by_mask
from bpestage.split.literals import Literals, find, longest_at, possible_starts

_GPT2, _CL100K, _CODE, _LINES, _NONE = range(5)
KINDS = {"gpt2": _GPT2, "cl100k": _CL100K, "code": _CODE, "lines": _LINES, "none": _NONE}
SPARE_BOUNDS = 16  # Bounds are written eight at a time, so a few land past the last one.


class Scanner(NamedTuple):
    kind: int
    classes: Bytes
    literals: Literals
    separators: Literals  # Found first, anywhere. Each is a piece, and ends the text before it.


@inline
def scan_documents(
    scanner: Scanner, text: Bytes, offsets: Int64s, bounds: Int32s, firsts: Int64s
) -> None:
    """Piece i runs from bounds[i] to bounds[i + 1]. Document d begins with piece firsts[d]."""
    n = bounds[0] = firsts[0] = 0
    for document in range(len(offsets) - 1):
        end = offsets[document + 1]
        while bounds[n] < end:
            stop, size = find(scanner.separators, scanner.classes, text, bounds[n], end)
            n = _scan_stretch(scanner, text, stop, bounds, n)
            if size:
                n += 1
                bounds[n] = stop + size
        firsts[document + 1] = n


scan = kernel(scan_documents)


@inline
def _scan_stretch(scanner: Scanner, text: Bytes, end: int, bounds: Int32s, n: int) -> int:
    """Go on from bounds[n] to `end`, by mask where that works. Returns the new n."""
    at = bounds[n]
    masks_resume = at if scanner.kind < _LINES else end
    has_literals = len(scanner.literals.prefixes) > 0
    while at < end:
        starts = 0
        if masks_resume <= at < end - 64:
            starts, unsure = _window(scanner.kind, text, at)
            clear = trailing_zeros(unsure)
            starts &= shift_right(-1, 65 - max(clear, 2)) & ~1
            if clear < 32:  # Another window would soon meet the same obstacle.
                masks_resume = at + clear + 1
        if starts:
            first, n = n, _append_starts(bounds, n, at, starts)
            if has_literals and possible_starts(scanner.literals, text, at) & (starts | 1):
                n = _stop_at_literal(scanner, text, end, bounds, first, n)
        else:
            size = (
                longest_at(scanner.literals, scanner.classes, text, at, end) if has_literals else 0
            )
            n += 1
            bounds[n] = at + size if size else _piece_end(scanner, text, at, end)
        at = bounds[n]
    return n


@inline
def _window(kind: int, text: Bytes, at: int) -> tuple[int, int]:
    if kind == _GPT2:
        return by_mask.gpt2_starts(text, at)
    if kind == _CL100K:
        return by_mask.cl100k_starts(text, at)
    return by_mask.code_starts(text, at)


@inline
def _piece_end(scanner: Scanner, text: Bytes, at: int, end: int) -> int:
    if scanner.kind == _GPT2:
        return by_character.gpt2_end(scanner.classes, text, at, end)
    if scanner.kind == _CL100K:
        return by_character.cl100k_end(scanner.classes, text, at, end)
    if scanner.kind == _CODE:
        return by_character.code_end(scanner.classes, text, at, end)
    return by_character.line_end(text, at, end) if scanner.kind == _LINES else end


@inline
def _append_starts(bounds: Int32s, n: int, at: int, starts: int) -> int:
    total = n + count_ones(starts)
    while n < total:
        for i in range(1, 9):
            bounds[n + i] = at + trailing_zeros(starts)
            starts &= wrapping_add(starts, -1)
        n += 8
    return total


@inline
def _stop_at_literal(
    scanner: Scanner, text: Bytes, end: int, bounds: Int32s, first: int, n: int
) -> int:
    """A literal at the start of one of the new pieces replaces it, and voids those after it."""
    for i in range(first, n):
        size = longest_at(scanner.literals, scanner.classes, text, bounds[i], end)
        if size:
            bounds[i + 1] = bounds[i] + size
            return i + 1
    return n
