"""Where a document can be cut without changing its pre-tokens, so that threads can share it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from bpestage.core import user_cache
from bpestage.core.arrays import Array, Ragged, as_bytes
from bpestage.core.code_digests import digest_code
from bpestage.core.digests import digest_value
from bpestage.core.jit.utf8 import STRAY
from bpestage.corpus.batches import Cuts
from bpestage.text.patterns.tables import BETWEEN, IMPOSSIBLE, IN_GAP, Tables, tables_of
from bpestage.text.patterns.tree import Unsupported
from bpestage.text.pipeline import AddedToken
from bpestage.text.splits import Split
from bpestage.text.unicode.sets import N_CODES, named

_BYTES = np.arange(256)


def cuts_of(split: Split) -> Cuts:
    return _of_chain(split) & cuts_outside([literal.encode() for literal in split.literals])


def cuts_by_seams(seams: Array) -> Cuts:
    """The cuts for an encoder with no split, where merges join only the byte pairs in `seams`."""
    return ~seams & ((_BYTES & 0xC0) != 0x80)


def unnoticed_by(step: Split) -> Cuts:
    """The places where a cut changes no match of a split's one step."""
    return _of_step(step)[1]


def sparing(added: Sequence[tuple[bytes, AddedToken]], starts_matter: bool) -> Cuts:
    """The places that no added token reaches across, with its flags.

    `starts_matter` says that the text after an added token is treated as a text's start.
    """
    cuts = cuts_outside([spelling for spelling, _ in added])
    for spelling, token in added:
        if token.rstrip or token.single_word or starts_matter:
            cuts[spelling[-1]] = False
        if token.single_word:
            cuts[:, spelling[0]] = False
    if any(token.lstrip or token.rstrip for _, token in added):
        cuts[_ends_whitespace()] = False
    return cuts


def _ends_whitespace() -> Array:
    codes = (code for first, stop in named("White_Space").ranges() for code in range(first, stop))
    return np.isin(_BYTES, [chr(code).encode()[-1] for code in codes])


def _of_chain(split: Split) -> Cuts:
    """The cuts of a chain: one step must have a boundary there, and no earlier step may notice."""
    cuts, harmless = np.zeros((256, 256), bool), np.ones((256, 256), bool)
    for step in takewhile(lambda step: not step.over_bytes, split.steps):
        try:
            sure, unnoticed = _of_step(step)
        except Unsupported:
            break
        cuts, harmless = cuts | (harmless & sure), harmless & unnoticed
    return cuts


def _of_step(step: Split) -> Array:
    """The two tables of `_of_tables` for one step.

    A layout's literals are left out of the pattern, because they could make its tables too large.
    """
    if step.literals and not step.regex:
        in_word = np.array([bytes([b]).isalnum() or b == ord("_") or b > 127 for b in range(256)])
        # A literal that ends in a word looks at the character after it.
        return _of_step(replace(step, literals=())) & ~np.outer(in_word, in_word)
    packed = user_cache.remembered(
        f"cuts-{digest_value([digest_code(__name__), step.pattern])}",
        lambda: np.packbits(_of_tables(tables_of(step.pattern))).tobytes(),
    )
    return np.unpackbits(as_bytes(packed)).view(bool).reshape(2, 256, 256)


def _of_tables(tables: Tables) -> tuple[Cuts, Cuts]:
    """Find the byte pairs between which a cut changes no match of the pattern.

    Returns two tables. The first marks the pairs where a pre-token is also sure to start. The
    second marks all pairs where the cut changes no match.
    """
    n = len(tables.contexts)
    # The axes are place, context and class.
    before = np.array(tables.backward).reshape(len(tables.backward), -1, n)
    after = np.array(tables.forward)
    sure, unnoticed = np.zeros((2, n, n), bool)
    for left in (each for each in range(n) if tables.contexts[each] == 0):
        walks = after[:, np.unique(before[0, :, left])]
        walks = np.unique(walks[walks != IMPOSSIBLE] >> 1)
        for right in range(n):
            places = np.unique(before[:, 0, right])
            if (before[places, :, left] == before[0, :, left]).all():
                steps = after[np.ix_(walks, places)]
                starts = (steps != IMPOSSIBLE) & (steps == after[BETWEEN, places])
                sure[left, right] = starts.all()
                unnoticed[left, right] = (starts | (steps == 2 * IN_GAP)).all()
    lasts, leads = _classes_by_byte(tables)
    is_boundary = (_BYTES & 0xC0) != 0x80
    return tuple(((lasts @ ~each @ leads.T) == 0) & is_boundary for each in (sure, unnoticed))


def _classes_by_byte(tables: Tables) -> tuple[Array, Array]:
    """Two tables by byte and class: whether such a character can end, or start, with that byte."""
    lasts, leads = np.zeros((2, 256, len(tables.contexts)), np.int64)
    stops = [*tables.edges[1:], N_CODES]
    for first, stop, kind in zip(tables.edges, stops, tables.classes, strict=True):
        own = [*range(first, min(stop, 128))]
        own += range(max(first - STRAY, 128), min(stop - STRAY, 256))
        lasts[own, kind] = leads[own, kind] = 1
        if stop > 128:
            first = max(first, 128)
            lasts[0x80 | (np.arange(first, min(stop, first + 64)) & 0x3F), kind] = 1
            low, high = (chr(code).encode(errors="surrogatepass")[0] for code in (first, stop - 1))
            leads[low : high + 1, kind] = 1
    return lasts, leads


def cuts_outside(strings: Sequence[bytes]) -> Cuts:
    """The places that lie inside none of the strings."""
    rows = Ragged.of_bytes(strings)
    inside = np.ones(len(rows.values) + 1, bool)
    inside[rows.offsets] = False
    at = np.flatnonzero(inside)
    cuts = np.ones((256, 256), bool)
    cuts[rows.values[at - 1], rows.values[at]] = False
    return cuts
