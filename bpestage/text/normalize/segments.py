"""Normalizes one short stretch in Unicode's three steps: decompose, sort the marks, compose."""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import inline, utf8
from bpestage.text.unicode.normal_forms import NormalForm
from bpestage.text.unicode.sets import N_CODES

# The bits of a character's traits. ORDER: its combining class. CHANGES: normalizing changes it.
# JOINS: it may compose with an earlier character. CONTINUES: no segment starts at it.
ORDER, CHANGES, JOINS, CONTINUES = 0xFF, 1 << 8, 1 << 9, 1 << 10
_SIZE_AT, _START_AT = 11, 16  # Where the traits hold the decomposition's size and start.

# Above its 21 bits, a code in the works counts the old characters that it stands for: one for the
# first code of a decomposition, none for the others, and the sum for a composition.
_CODE, _ONE = (1 << 21) - 1, 1 << 21
# Hangul: a leading consonant, a vowel and perhaps a trailing consonant make a syllable.
_LEADS, _VOWELS, _TAILS, _SYLLABLES = 0x1100, 0x1161, 0x11A7, 0xAC00
_N_LEADS, _N_VOWELS, _N_TAILS = 19, 21, 28


class Form(NamedTuple):
    traits: Int32s  # Each code point's trait bits.
    parts: Int32s  # All decompositions.
    pairs: Int64s  # Sorted: the first character, the second, and what they compose to.

    @classmethod
    def of(cls, data: NormalForm) -> "Form":
        traits, parts = np.zeros(N_CODES, np.int32), [0]
        traits[list(data.orders)] = [order | CONTINUES for order in data.orders.values()]
        traits[[second for _, second in data.compositions]] |= JOINS | CONTINUES
        if data.hangul == "decomposed":
            traits[_SYLLABLES : _SYLLABLES + _N_LEADS * _N_VOWELS * _N_TAILS] = CHANGES
        elif data.hangul:
            traits[_VOWELS : _VOWELS + _N_VOWELS] = JOINS | CONTINUES
            traits[_TAILS + 1 : _TAILS + _N_TAILS] = JOINS | CONTINUES
        traits[list(data.changing)] |= CHANGES
        places = []
        for decomposition in data.decompositions.values():
            places.append((len(parts) << _START_AT) | (len(decomposition) << _SIZE_AT))
            parts += decomposition
        firsts = [decomposition[0] for decomposition in data.decompositions.values()]
        traits[list(data.decompositions)] |= np.array(places, np.int32) | (
            traits[firsts] & CONTINUES
        )
        pairs = [(a << 42) | (b << 21) | both for (a, b), both in data.compositions.items()]
        return cls(traits, np.array(parts, np.int32), np.array(sorted(pairs), np.int64))


@inline
def normalize(
    form: Form,
    text: Bytes,
    at: int,
    end: int,
    codes: Int64s,
    out: Bytes,
    takes: Bytes,
    written: int,
) -> int:
    """Write the stretch's normal form and its `Edits.takes`, and return where they end."""
    n = _decompose(form, text, at, end, codes)
    start = 0
    for i in range(n + 1):
        if i == n or not form.traits[codes[i] & _CODE] & ORDER:
            _sort_marks(form, codes, start, i)
            start = i + 1
    for i in range(_compose(form, codes, n)):
        takes[written] = codes[i] >> 21
        written = utf8.encode(codes[i] & _CODE, out, written)
    return written


@inline
def _decompose(form: Form, text: Bytes, at: int, end: int, codes: Int64s) -> int:
    """Decompose into `codes`, and return their number.

    A form that composes leaves Hangul syllables whole, because they would only compose again.
    """
    n = 0
    while at < end:
        code, at = utf8.decode(text, at, end)
        start, size = form.traits[code] >> _START_AT, (form.traits[code] >> _SIZE_AT) & 31
        codes[n] = code
        for i in range(size):
            codes[n + i] = form.parts[start + i]
        if not size and form.traits[code] & CHANGES:
            syllable, size = code - _SYLLABLES, 2 + ((code - _SYLLABLES) % _N_TAILS > 0)
            codes[n] = _LEADS + syllable // (_N_VOWELS * _N_TAILS)
            codes[n + 1] = _VOWELS + syllable // _N_TAILS % _N_VOWELS
            codes[n + 2] = _TAILS + syllable % _N_TAILS
        codes[n] |= _ONE
        n += max(size, 1)
    return n


@inline
def _sort_marks(form: Form, codes: Int64s, start: int, stop: int) -> None:
    """Sort marks stably by combining class.

    This is a Shell sort, because a hostile text may have a million marks in a row.
    """
    for i in range(start, stop):
        codes[i] |= ((form.traits[codes[i] & _CODE] & ORDER) << 54) | (i << 22)
    gap = 1
    while 3 * gap < stop - start:
        gap = 3 * gap + 1
    while gap:
        for i in range(start + gap, stop):
            key, hole = codes[i], i
            while hole - gap >= start and codes[hole - gap] > key:
                codes[hole], hole = codes[hole - gap], hole - gap
            codes[hole] = key
        gap //= 3
    for i in range(start, stop):
        codes[i] &= _CODE | _ONE


@inline
def _compose(form: Form, codes: Int64s, n: int) -> int:
    kept, starter, last_order = 0, -1, 0
    for i in range(n):
        code, traits = codes[i] & _CODE, form.traits[codes[i] & _CODE]
        is_reachable = starter >= 0 and (starter == kept - 1 or last_order < (traits & ORDER))
        may_join = is_reachable and (traits & JOINS) != 0
        both = _composed(form, codes[starter] & _CODE, code) if may_join else 0
        if both:
            codes[starter] = both + (codes[starter] & ~_CODE) + (codes[i] & _ONE)
            continue
        last_order = traits & ORDER
        starter = starter if last_order else kept
        codes[kept] = codes[i]
        kept += 1
    return kept


@inline
def _composed(form: Form, first: int, second: int) -> int:
    """The character that the two compose to, or 0 if they do not compose."""
    if 0 <= first - _LEADS < _N_LEADS and 0 <= second - _VOWELS < _N_VOWELS:
        return _SYLLABLES + ((first - _LEADS) * _N_VOWELS + second - _VOWELS) * _N_TAILS
    syllable = first - _SYLLABLES
    if 0 <= syllable < _N_LEADS * _N_VOWELS * _N_TAILS and 0 < second - _TAILS < _N_TAILS:
        return first + second - _TAILS if syllable % _N_TAILS == 0 else 0
    wanted, low, high = (first << 21) | second, 0, len(form.pairs)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if (form.pairs[middle] >> 21) < wanted else (low, middle)
    is_found = low < len(form.pairs) and (form.pairs[low] >> 21) == wanted
    return form.pairs[low] & _CODE if is_found else 0
