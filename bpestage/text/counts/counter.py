"""Counts pre-tokens in a table that grows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged, power_of_two, reserve
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.intrinsics import copy_bytes, likely, prefetch, shift_right
from bpestage.text.counts import pretoken_table as pt
from bpestage.text.counts.pretoken_table import (
    ARENA_BYTES,
    BLOCK,
    ENTRIES,
    HIGH,
    LOW,
    PLACE,
    VALUE,
    WIDTH,
    PretokenTable,
)
from bpestage.text.splitting.pretokens import Pretokens

_ONE_EACH = np.zeros(0, np.int64)
_PORTION_BYTES = 1 << 24
_PART_MIX = (
    0x1B873593CC9E2D51  # Not the table's own mix, or a part would crowd into a corner of it.
)


class Counts(NamedTuple):
    """Distinct pre-tokens, in no particular order, and how often each occurs."""

    pretokens: Ragged
    counts: Int64s

    @property
    def total(self) -> int:
        """The total length of all occurrences. It is exact up to 2^53."""
        return int(np.sum(self.pretokens.lengths * self.counts.astype(float)))

    @property
    def cells(self) -> int:
        """The number of cells that the merge engine needs to hold these pre-tokens."""
        return len(self.pretokens.values) + len(self.pretokens)

    def where(self, wanted: np.ndarray) -> "Counts":
        return self if wanted.all() else Counts(self.pretokens.where(wanted), self.counts[wanted])

    def first_cells(self, limit: int) -> "Counts":
        """The first pre-tokens, as many as fit this many cells of the engine."""
        cells = self.pretokens.offsets + np.arange(len(self.pretokens.offsets))
        n = int(np.searchsorted(cells, limit, "right")) - 1
        return Counts(self.pretokens.rows(0, n), self.counts[:n])

    def without(self, strings: list[bytes]) -> "Counts":
        pretokens, unwanted = self.pretokens, set(strings)
        wanted, lengths = np.ones(len(self.counts), bool), pretokens.lengths
        firsts = pretokens.values[pretokens.offsets[:-1]].astype(np.int64)
        is_like = np.isin(
            (lengths << 8) | firsts, [(len(each) << 8) | each[0] for each in unwanted]
        )
        for row in np.flatnonzero(is_like).tolist():
            wanted[row] = pretokens[row].tobytes() not in unwanted
        return self.where(wanted)


class Counter:
    def __init__(self, expected: int = 0) -> None:
        self.table = pt.new_table(power_of_two(2 * (expected + 2 * BLOCK)), 1 << 16)

    @property
    def distinct(self) -> int:
        return int(self.table.used[ENTRIES])

    @property
    def distinct_bytes(self) -> int:
        return int(self.table.used[ARENA_BYTES])

    @property
    def memory(self) -> int:
        return self.table.words.nbytes + self.distinct_bytes

    def add(self, pretokens: Pretokens, counts: Int64s = _ONE_EACH) -> None:
        done, total = 0, len(pretokens.bounds) - 1
        while (
            done := _count(self.table, pretokens, counts, done, _passed(pretokens, done))
        ) < total:
            self._grow(len(pretokens.text))

    def add_counts(self, other: Counts) -> None:
        # Grow first: pre-tokens in another table's hash order would pile up in a smaller table.
        if len(other.counts) * WIDTH > len(self.table.words) // 2:
            self.table = resized(self.table, power_of_two(2 * len(other.counts)))
        done = 0
        for portion in other.pretokens.portions(_PORTION_BYTES):
            self.add(Pretokens.of_rows(portion), other.counts[done : done + len(portion)])
            done += len(portion)

    def would_outgrow(self, limit: int) -> bool:
        """Whether growing and exporting the table could soon take more than `limit` bytes."""
        is_crowded = 5 * self.distinct * WIDTH > 2 * len(self.table.words)
        table = self.table.words.nbytes * (3 if is_crowded else 1)  # The old and the doubled one.
        return table + 3 * self.distinct_bytes + 32 * self.distinct > limit

    def clear(self) -> None:
        self.table.words[:] = self.table.used[:] = 0

    def counts(self) -> Counts:
        return self.partitions(1)[0]

    def partitions(self, n: int) -> list[Counts]:
        """The counts in n parts, where n is a power of two. A pre-token's hash decides its part."""
        rows, places = np.zeros((2, n + 1), np.int64)
        if n > 1:
            _measure(self.table, n - 1, rows[1:], places[1:])
            rows, places = np.cumsum(rows), np.cumsum(places)
        edges = [*rows[:-1].tolist(), self.distinct]
        data = np.empty(self.distinct_bytes, np.uint8)
        offsets, counts = np.zeros(self.distinct + 1, np.int64), np.empty(self.distinct, np.int64)
        _export(self.table, n - 1, rows, places, data, offsets, counts)
        pretokens = Ragged(data, offsets)
        return [Counts(pretokens.rows(a, b), counts[a:b]) for a, b in pairwise(edges)]

    def _grow(self, incoming_bytes: int) -> None:
        slots, used = len(self.table.words) // WIDTH, self.distinct_bytes
        if used + incoming_bytes > len(self.table.arena):
            arena = reserve(8 * (used + incoming_bytes), np.uint8)
            arena[:used] = self.table.arena[:used]
            self.table = self.table._replace(arena=arena)
        if 2 * (self.distinct + BLOCK) > slots:
            self.table = resized(self.table, slots * (4 if slots < 1 << 19 else 2))


def resized(table: PretokenTable, slots: int) -> PretokenTable:
    larger = pt.new_table(slots, 0)._replace(arena=table.arena, used=table.used)
    _rehash(table, larger)
    return larger


def table_of(strings: Ragged, values: Int64s) -> PretokenTable:
    """A table that holds a value for each of the distinct strings."""
    counter = Counter(len(strings))
    counter.add_counts(Counts(strings, values))
    return counter.table


def values_of(table: PretokenTable, strings: Ragged) -> Int64s:
    """Look up each string's value in the table. A missing string gives -1."""
    values = np.empty(len(strings), np.int64)
    _look_up(table, strings.values, strings.offsets.astype(np.int32), values)
    return values


def _passed(pretokens: Pretokens, pretoken: int) -> int:
    return int(np.searchsorted(pretokens.added, pretoken))


@kernel
def _count(
    table: PretokenTable, pretokens: Pretokens, counts: Int64s, first: int, passed: int
) -> int:
    """Count from pre-token `first` on, until the table is full. Returns where it stopped."""
    text, bounds, words, total = (
        pretokens.text,
        pretokens.bounds,
        table.words,
        len(pretokens.bounds) - 1,
    )
    while first < total:
        stop = min(
            first + BLOCK, pretokens.added[passed] if passed < len(pretokens.added) else total
        )
        if stop == first:  # Nothing is learned from an added token.
            first, passed = first + 1, passed + 1
            continue
        if not pt.has_room(table, BLOCK, bounds[stop] - bounds[first]):
            return first
        pt.prepare_block(table, text, bounds, first, stop)
        for i in range(stop - first):
            entry = pt.home_in_block(table, i)
            if not likely(pt.is_at_home(table, i)):
                low, high = pt.key_in_block(table, i)
                entry = pt.find(table, low, high, entry, text, bounds[first + i])
                if not words[entry + HIGH]:
                    pt.insert(table, entry, low, high, text, bounds[first + i])
                entry = _promoted(words, entry, pt.home_in_block(table, i))
            words[entry + VALUE] += counts[first + i] if len(counts) else 1
        first = stop
    return total


@inline
def _promoted(words: Int64s, entry: int, home: int) -> int:
    """Swap an entry into its home if it is commoner than the one there. Returns its place."""
    if words[entry + VALUE] <= words[home + VALUE]:
        return entry
    for word in range(WIDTH):
        words[entry + word], words[home + word] = words[home + word], words[entry + word]
    return home


@kernel
def _look_up(table: PretokenTable, text: Bytes, bounds: Int32s, values: Int64s) -> None:
    for first in range(0, len(values), BLOCK):
        stop = min(first + BLOCK, len(values))
        pt.prepare_block(table, text, bounds, first, stop)
        for i in range(stop - first):
            low, high = pt.key_in_block(table, i)
            values[first + i] = pt.value_of(table, low, high, text, bounds[first + i])


@kernel
def _rehash(old: PretokenTable, new: PretokenTable) -> None:
    for entry in range(0, len(old.words), WIDTH):
        if old.words[entry + HIGH]:
            target = pt.home_of(new, old.words[entry + LOW], old.words[entry + HIGH])
            while new.words[target + HIGH]:
                target = (target + WIDTH) & (len(new.words) - 1)
            copy_bytes(new.words, 8 * target, old.words, 8 * entry, 8 * WIDTH)


@inline
def _part_of(words: Int64s, entry: int, mask: int) -> int:
    return shift_right(pt.hash_of(words[entry + LOW], words[entry + HIGH], _PART_MIX), 56) & mask


@kernel
def _measure(table: PretokenTable, mask: int, n_rows: Int64s, n_bytes: Int64s) -> None:
    words = table.words
    for entry in range(0, len(words), WIDTH):
        part = _part_of(words, entry, mask)
        n_rows[part] += words[entry + HIGH] != 0
        n_bytes[part] += pt.size_of(words[entry + HIGH])


@kernel
def _export(
    table: PretokenTable,
    mask: int,
    rows: Int64s,
    places: Int64s,
    data: Bytes,
    offsets: Int64s,
    counts: Int64s,
) -> None:
    """Copy out each entry. `rows` and `places` say where each part's next pre-token goes."""
    words = table.words
    for entry in range(0, len(words), WIDTH):
        prefetch(table.arena, words[((entry + 32 * WIDTH) & (len(words) - 1)) + PLACE])
        if words[entry + HIGH]:
            part, size = _part_of(words, entry, mask), pt.size_of(words[entry + HIGH])
            copy_bytes(data, places[part], table.arena, words[entry + PLACE], size)
            counts[rows[part]] = words[entry + VALUE]
            places[part] += size
            rows[part] += 1
            offsets[rows[part]] = places[part]
