"""The normal forms. Bit masks and a table skip text that is already normal, as nearly all is."""

from functools import cache
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline, kernel, utf8
from bpestage.core.jit.intrinsics import bytes_between, trailing_zeros, wrapping_add
from bpestage.corpus.batches import Cuts
from bpestage.text.normalize import segments
from bpestage.text.normalize.edits import Edits, Found
from bpestage.text.normalize.segments import CHANGES, CONTINUES, JOINS, ORDER, Form
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.unicode.normal_forms import NormalForm, normal_form

_MOST_CODES, _MOST_BYTES = 6, 11  # The most code points and bytes that one byte can become.


class Normalizer(NamedTuple):
    form: Form
    suspects: Bytes  # By its first two bytes, whether a character may need normalizing.
    lowest_lead: int
    calm_cyrillic: int  # All ones if the form leaves the commonest Cyrillic as it is.

    @classmethod
    def of(cls, data: NormalForm) -> "Normalizer":
        form = Form.of(data)
        marked = np.flatnonzero(form.traits[:0x30000] & (ORDER | CHANGES | JOINS))
        starts = sorted({int.from_bytes(chr(code).encode()[:2]) for code in marked.tolist()})
        suspects = np.zeros(1 << 16, np.uint8)
        suspects[starts] = 1
        spares_cyrillic = not (suspects[0xD000:0xD200].any())
        return cls(form, suspects, starts[0] >> 8, -spares_cyrillic)

    def edits(self, pretokens: Pretokens, workspace: Workspace) -> Edits:
        text, bounds, skipped = pretokens.text, pretokens.bounds, pretokens.added
        size = len(text) if _has_doubt(self, text) else 0  # Checking is cheaper than allocating.
        found = workspace.room_for_edits(size, _MOST_BYTES * size)
        codes = workspace.buffer(self, "codes", _MOST_CODES * size, np.int64, sparse=True)
        takes = workspace.buffer(self, "takes", _MOST_BYTES * size, np.uint8, sparse=True)
        n = _find_edits(self, text, bounds, skipped, found, codes, takes) if size else 0
        # A copy, because a pipeline may use one form twice.
        return found.edits(n)._replace(takes=takes[: found.offsets[n]].copy())

    def cuts_before(self, cuts: Cuts) -> Cuts:
        """What follows a cut must not change, not even by joining the mark after it."""
        is_fixed = np.array(
            [not (bytes([b]).isalpha() or b in b"<=>" or b > 127) for b in range(256)]
        )
        is_fixed[0xE4:0xEA] = True
        return cuts & (np.arange(256) < 128)[:, None] & is_fixed


@cache
def normalizer(name: str) -> Normalizer:
    return Normalizer.of(normal_form(name))


def replacer(old: str, new: str) -> Normalizer:
    """Make a normalizer that replaces the non-ASCII character `old` with the character `new`."""
    return Normalizer.of(NormalForm({}, {ord(old): [ord(new)]}, {}, {ord(old)}, hangul=""))


@kernel
def _has_doubt(normalizer: Normalizer, text: Bytes) -> int:
    return _next_doubt(normalizer, text, 0, len(text)) < len(text)


@kernel
def _find_edits(
    normalizer: Normalizer,
    text: Bytes,
    bounds: Int32s,
    skipped: Int64s,
    found: Found,
    codes: Int64s,
    takes: Bytes,
) -> int:
    n = passed = 0
    for row in range(len(bounds) - 1):
        if passed < len(skipped) and skipped[passed] == row:
            passed += 1
            continue
        done, end = bounds[row], bounds[row + 1]
        at = _next_doubt(normalizer, text, done, end)
        while at < end:
            start, done = _segment_around(normalizer.form, text, done, at, end)
            written = found.offsets[n]
            stop = segments.normalize(
                normalizer.form, text, start, done, codes, found.new, takes, written
            )
            if _differ(text, start, done, found.new, written, stop):
                found.starts[n], found.stops[n], found.offsets[n + 1] = start, done, stop
                n += 1
            at = _next_doubt(normalizer, text, done, end)
    return n


@inline
def _next_doubt(normalizer: Normalizer, text: Bytes, at: int, end: int) -> int:
    """The first character that fails Unicode's quick check, or `end`."""
    mark_end = mark_order = 0
    while at < end - 1:
        is_block = at + 65 <= end
        leads = 1
        if is_block:  # No form ever touches the commonest Chinese.
            calm = bytes_between(text, at, 0xD0, 0xD1) & normalizer.calm_cyrillic
            calm |= bytes_between(text, at, 0xE4, 0xE9)
            leads = bytes_between(text, at, normalizer.lowest_lead, 0xFF) & ~calm
        while leads:
            lead = at + trailing_zeros(leads)
            leads &= wrapping_add(leads, -1)
            if normalizer.suspects[(text[lead] << 8) | text[lead + 1]]:
                code, after = utf8.decode(text, lead, end)
                traits = normalizer.form.traits[code]
                order = traits & ORDER
                if traits & (CHANGES | JOINS) or (lead == mark_end and 0 < order < mark_order):
                    return lead
                mark_end, mark_order = after, order
        at += 64 if is_block else 1
    return end


@inline
def _segment_around(form: Form, text: Bytes, floor: int, at: int, end: int) -> tuple[int, int]:
    """The shortest stretch around a character that can be normalized alone."""
    code, stop = utf8.decode(text, at, end)
    while at > floor and form.traits[code] & CONTINUES:
        code, at = utf8.decode_before(text, floor, at)
    while stop < end:
        code, after = utf8.decode(text, stop, end)
        if not form.traits[code] & CONTINUES:
            break
        stop = after
    return at, stop


@inline
def _differ(text: Bytes, start: int, end: int, new: Bytes, first: int, stop: int) -> bool:
    if end - start != stop - first:
        return True
    difference = 0
    for i in range(end - start):
        difference |= text[start + i] ^ new[first + i]
    return difference != 0
