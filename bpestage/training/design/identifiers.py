"""Identifiers, namespaces and stems, counted from the pre-tokens of the `code` split."""

import numpy as np

from bpestage.core.arrays import Bytes, Int64s, Ragged, reserve
from bpestage.core.jit import inline, kernel
from bpestage.text.counts.counter import Counter, Counts
from bpestage.text.splitting.characters import COLON, NUMBER, WORD, character, class_table, run_end
from bpestage.text.splitting.pretokens import Pretokens

_IDENTIFIERS, _NAMESPACES, _STEMS = range(3)
_LOWER_CASE = 0x20


def identifiers_in(pretokens: Counts) -> Counts:
    """Runs of letters, digits and underscores that do not begin with a digit."""
    return _extract(pretokens, _IDENTIFIERS)


def namespaces_in(pretokens: Counts) -> Counts:
    """The identifiers that `::` follows."""
    return _extract(pretokens, _NAMESPACES)


def stems_in(identifiers: Counts) -> Counts:
    """The identifiers' ASCII words, lowered: `readHTTPHeader_v2` has read, http, header and v."""
    return _extract(identifiers, _STEMS)


def commonest(counts: Counts, n: int) -> list[tuple[str, int]]:
    """The `n` commonest texts with their counts. Ties are sorted by text."""
    if len(counts.counts) > n:
        counts = counts.where(counts.counts >= np.partition(counts.counts, -n)[-n])
    rows = zip(counts.pretokens.to_bytes(), counts.counts.tolist(), strict=True)
    return [(text.decode(), count) for text, count in sorted(rows, key=lambda r: (-r[1], r[0]))[:n]]


def _extract(source: Counts, what: int) -> Counts:
    text, offsets = source.pretokens.values, source.pretokens.offsets
    data, bounds, counts = (
        reserve(len(text), np.uint8),
        reserve(len(text) + 1, np.int64),
        reserve(len(text), np.int64),
    )
    n = _copy_parts(what, class_table(), text, offsets, source.counts, data, bounds, counts)
    counter = Counter()
    counter.add(Pretokens.of_rows(Ragged(data[: bounds[n]], bounds[: n + 1])), counts[:n])
    return counter.counts()


@kernel
def _copy_parts(
    what: int,
    classes: Bytes,
    text: Bytes,
    offsets: Int64s,
    weights: Int64s,
    data: Bytes,
    bounds: Int64s,
    counts: Int64s,
) -> int:
    n = 0
    for row in range(len(weights)):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            stop, is_wanted = (
                _stem(text, at, end) if what == _STEMS else _word(what, classes, text, at, end)
            )
            if is_wanted:
                for i in range(stop - at):
                    data[bounds[n] + i] = text[at + i] | (_LOWER_CASE if what == _STEMS else 0)
                bounds[n + 1], counts[n] = bounds[n] + stop - at, weights[row]
                n += 1
            at = stop
    return n


@inline
def _word(what: int, classes: Bytes, text: Bytes, at: int, end: int) -> tuple[int, bool]:
    kind, stop = character(classes, text, at, end)
    if not kind & WORD:
        return stop, False
    stop = run_end(classes, text, stop, end, WORD)
    is_qualifier = stop + 2 <= end and text[stop] == COLON and text[stop + 1] == COLON
    return stop, kind != NUMBER and (what == _IDENTIFIERS or is_qualifier)


@inline
def _stem(text: Bytes, at: int, end: int) -> tuple[int, bool]:
    stop = at
    while stop < end and 0x41 <= text[stop] <= 0x5A:
        stop += 1
    if stop - at > 1:  # The last capital of a run begins the next word, if one follows.
        return stop - (stop < end and 0x61 <= text[stop] <= 0x7A), True
    while stop < end and 0x61 <= text[stop] <= 0x7A:
        stop += 1
    return max(stop, at + 1), stop > at
