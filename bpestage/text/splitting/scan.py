"""Runs the built-in splits: with `by_mask` where that works, and otherwise `by_character`."""

from typing import NamedTuple

from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline, kernel, prepacked
from bpestage.core.jit.bits import append_ones
from bpestage.core.jit.intrinsics import leading_zeros, shift_right, trailing_zeros
from bpestage.text.splits import DEEPSEEK, Split
from bpestage.text.splitting import by_character, by_mask
from bpestage.text.splitting.characters import cased_class_table, class_table, deepseek_class_table
from bpestage.text.splitting.literals import Literals, build_literals, longest_at, possible_starts
from bpestage.text.splitting.pretokens import Pretokens, Workspace, is_added

# The kinds up to _CODE have mask scanners.
_GPT2, _CL100K, _O200K, _DEEPSEEK, _CODE, _CODE_LINES, _LINES, _NONE = range(8)
_KINDS = ("gpt2", "cl100k", "o200k", DEEPSEEK, "code", "code_lines", "lines", "none")
_CLASSES = {"o200k": cased_class_table, DEEPSEEK: deepseek_class_table}
_FEW_BYTES = 8  # So few are split sooner one character at a time.


class Scanner(NamedTuple):
    kind: int
    digits: int  # The most digits in one pre-token. Under gpt2 there is no limit, unless this is 1.
    contractions: bool
    classes: Bytes
    literals: Literals

    @classmethod
    def of(cls, split: Split) -> "Scanner":
        classes = _CLASSES.get(split.name, class_table)()
        kind, literals = _KINDS.index(split.name), build_literals(split.literals)
        return prepacked(cls(kind, split.digits, split.contractions, classes, literals))

    def cut(self, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
        bounds, moved = workspace.room_for(self, pretokens)
        _scan(self, pretokens, bounds, moved)
        return pretokens.refined(bounds, moved)


@kernel
def _scan(scanner: Scanner, pretokens: Pretokens, bounds: Int32s, moved: Int64s) -> None:
    n = passed = bounds[0] = moved[0] = 0
    for pretoken in range(len(pretokens.bounds) - 1):
        if is_added(pretokens, passed, pretoken):
            n, passed = n + 1, passed + 1
            bounds[n] = pretokens.bounds[pretoken + 1]
        else:
            n = scan_stretch(scanner, pretokens.text, pretokens.bounds[pretoken + 1], bounds, n)
        moved[pretoken + 1] = n


@inline
def scan_stretch(scanner: Scanner, text: Bytes, end: int, bounds: Int32s, n: int) -> int:
    """Split the text from bounds[n] to `end`, and append the new bounds. Returns the new n."""
    at = bounds[n]
    masks_resume = at if scanner.kind <= _CODE else end
    has_literals = len(scanner.literals.prefixes) > 0
    while at < end:
        starts = 0
        if masks_resume <= at < min(end - _FEW_BYTES, len(text) - 64):
            starts, unsure = _starts(scanner, (text, at, shift_right(-1, max(at + 64 - end, 0))))
            clear = trailing_zeros(unsure)
            starts &= shift_right(-1, 65 - max(clear, 2)) & ~1
            if clear < 32 or at + clear >= end:  # Another window would soon meet the same obstacle.
                masks_resume = at + clear + 1
        if starts:
            first, n = n, append_ones(bounds, n + 1, at, starts) - 1
            if has_literals and possible_starts(scanner.literals, text, at) & (starts | 1):
                n = _stop_at_literal(scanner, text, end, bounds, first, n)
                at = bounds[n]
            else:  # The same as bounds[n], but known sooner.
                at += 63 - leading_zeros(starts)
        else:
            size = (
                longest_at(scanner.literals, scanner.classes, text, at, end) if has_literals else 0
            )
            n += 1
            at = bounds[n] = at + size if size else _pretoken_end(scanner, text, at, end)
    return n


@inline
def _starts(scanner: Scanner, window: by_mask.Window) -> tuple[int, int]:
    if scanner.kind == _GPT2:
        return by_mask.gpt2_starts(window, scanner.digits == 1)
    if scanner.kind == _CODE:
        return by_mask.code_starts(window)
    kind = scanner.kind
    return by_mask.cl100k_starts(window, scanner.digits, kind == _O200K, kind == _DEEPSEEK)


@inline
def _pretoken_end(scanner: Scanner, text: Bytes, at: int, end: int) -> int:
    classes, digits = scanner.classes, scanner.digits
    if scanner.kind == _GPT2:
        return by_character.gpt2_end(classes, text, at, end, digits == 1)
    if scanner.kind == _CL100K:
        return by_character.cl100k_end(classes, text, at, end, digits)
    if scanner.kind == _O200K:
        return by_character.o200k_end(classes, text, at, end, digits, scanner.contractions)
    if scanner.kind == _DEEPSEEK:
        return by_character.deepseek_end(classes, text, at, end)
    if scanner.kind == _CODE:
        return by_character.code_end(classes, text, at, end)
    if scanner.kind == _CODE_LINES:
        return by_character.code_lines_end(classes, text, at, end)
    return by_character.line_end(text, at, end) if scanner.kind == _LINES else end


@inline
def _stop_at_literal(
    scanner: Scanner, text: Bytes, end: int, bounds: Int32s, first: int, n: int
) -> int:
    """End the new pre-tokens at the first one that starts with a literal.

    Returns the new n. The literal replaces that pre-token, and the later ones are dropped to be
    scanned again.
    """
    for i in range(first, n):
        size = longest_at(scanner.literals, scanner.classes, text, bounds[i], end)
        if size:
            bounds[i + 1] = bounds[i] + size
            return i + 1
    return n
