"""Computes the coordinates of the report's charts, in percent, so that they fit any width."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from bpestage.evaluation.report.figures import change, decimal, percent

Ticks = Sequence[tuple[float, str]]  # Each is a value on an axis, with its label.

# Each can be read on a light page and on a dark one.
COLOURS = [
    *("#3b76e0", "#d9822b", "#2f9e77", "#b062c0", "#d65555", "#808896"),
    *("#1fa5c4", "#a39418", "#e06aa8", "#a06a45", "#6aab32", "#7a72e8"),
]

_DOT_PIXELS = 9
_PLOT_PIXELS = [(150, 230), (300, 230), (800, 230)]  # A plot's size, on narrow and wide screens.


class Point(NamedTuple):
    x: float
    y: float
    tooltip: str
    shift: int = 0  # The pixels by which its dot steps aside, so as not to hide another.


class Series(NamedTuple):
    """One name and colour in a chart, with a line for each of its runs."""

    name: str
    colour: str
    lines: list[list[Point]]


class Chart(NamedTuple):
    x_ticks: Ticks
    y_ticks: Ticks
    series: list[Series]  # From the one that ends highest.


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def design_of(tokenizer: Mapping[str, Any]) -> str:
    """A tokenizer's name without its size: `cpp-code` for `cpp-code-8192`."""
    return tokenizer["name"].removesuffix(f"-{tokenizer['wanted_size'] or tokenizer['vocab_size']}")


class Charts:
    """The charts of one page. Tokenizers that differ only in size are one design, in one colour."""

    def __init__(self, tokenizers: Sequence[Mapping[str, Any]]) -> None:
        self._tokenizers = tokenizers
        self._designs = {each["name"]: design_of(each) for each in tokenizers}
        designs = list(dict.fromkeys(self._designs.values()))
        self.colours = {name: colour_of(designs.index(d)) for name, d in self._designs.items()}

    def by_size(self, rows: list[dict[str, Any]], column: str) -> Chart | None:
        """A leaderboard's column over the vocabulary's size, on a logarithmic axis."""
        return _chart(self._ranked(rows, column, lambda row: math.log2(row["vocab_size"])), _sizes)

    def by_embeddings(self, rows: list[dict[str, Any]], column: str) -> Chart | None:
        return _chart(self._ranked(rows, column, lambda row: row["embedding_share"]), _shares)

    def learning(self, curves: Mapping[str, list[Any]]) -> Chart | None:
        """`curves` has, for each tokenizer, each seed's pairs of the share done and the bits."""
        series = []
        for name, seeds in curves.items():
            lines = [
                [Point(x, y, f"{name}: {decimal(y)} after {percent(x)}") for x, y in curve]
                for curve in seeds
            ]
            series.append(Series(name, self.colours[name], lines))
        return _chart(series, _shares)

    def compression(self, lossy: Container[str]) -> Chart | None:
        """Bytes per token over the vocabulary's size, had each training stopped there."""
        series = []
        first, *others = self._tokenizers
        for each in [first, *(other for other in others if other["name"] not in lossy)]:
            name, whole = each["name"], [(each["vocab_size"], each["bytes_per_token"]["overall"])]
            line = [
                Point(math.log2(size), rate, f"{name}: {decimal(rate)} with {size:,} IDs")
                for size, rate in each["compression_by_size"] or whole
                if rate
            ]
            series.append(Series(name, self.colours[name], [line]))
        return _chart(series, _sizes)

    def _ranked(
        self, rows: list[dict[str, Any]], column: str, place: Callable[[dict[str, Any]], float]
    ) -> list[Series]:
        series: dict[str, Series] = {}
        for row in sorted(rows, key=place):
            name, design = row["name"], self._designs[row["name"]]
            (line,) = series.setdefault(design, Series(design, self.colours[name], [[]])).lines
            if row[column] and row["rank"]:
                rank = f"rank {row['rank']}"
                tooltip = f"{name}: {decimal(row[column])} with {row['vocab_size']:,} IDs, {rank}"
                line.append(Point(place(row), row[column], tooltip))
        return list(series.values())


def gain_chart(curves: Mapping[str, list[tuple[int, float | None]]]) -> Chart | None:
    """An extension's gain over its base on each part, over the number of tokens learned."""
    series = []
    for i, (part, curve) in enumerate(curves.items()):
        line = [
            Point(n, 100 * (gain - 1), f"{part}: {change(gain)} with {n:,} tokens")
            for n, gain in curve
            if gain
        ]
        series.append(Series(part, colour_of(i), [line] if line[1:] else []))
    return _chart(series, lambda counts: _labelled(_ticks(counts, 1), "{:,.0f}"), "{:g}%")


def layout_chart(bands: list[dict[str, Any]]) -> dict[str, Any]:
    """A row for each band, on an axis that ends a little after the last fixed ID."""
    fixed = [band["last"] for band in bands if band["in_layout"]]
    end = max(band["last"] for band in bands) + 1
    end = min(end, int(1.15 * max(fixed)) + 300) if fixed else end

    def bars(ranges: list[list[int]]) -> list[tuple[float, float]]:
        return [
            (round(100 * first / end, 3), round(100 * (min(last + 1, end) - first) / end, 3))
            for first, last in ranges
            if first < end
        ]

    ticks = _labelled([tick for tick in _ticks([0, end], 1) if tick < end], "{:,.0f}")
    return {
        "ticks": [(round(100 * tick / end, 2), label) for tick, label in ticks],
        "rows": [(b["name"], bars(b["token_ranges"]), bars(b["reserved_ranges"])) for b in bands],
    }


def _chart(
    series: list[Series], x_ticks_of: Callable[[list[float]], Ticks], y_form: str = "{:.4g}"
) -> Chart | None:
    """Turn values into percents. The vertical axis covers only the values, to show small gaps."""
    points = [point for each in series for line in each.lines for point in line]
    if not points:
        return None
    x_ticks = x_ticks_of([point.x for point in points])
    y_ticks = _labelled(_ticks([point.y for point in points]), y_form)
    x, y = _scale(x_ticks[0][0], x_ticks[-1][0]), _scale(y_ticks[-1][0], y_ticks[0][0])
    dots: list[Point] = []

    def placed(point: Point) -> Point:
        shifts = (sign * step * _DOT_PIXELS for step in count() for sign in (1, -1))
        tries = (Point(x(point.x), y(point.y), point.tooltip, shift) for shift in shifts)
        dots.append(next(each for each in tries if not any(_touch(each, dot) for dot in dots)))
        return dots[-1]

    drawn = [
        each._replace(lines=[list(map(placed, line)) for line in each.lines if line])
        for each in series
        if any(each.lines)
    ]
    return Chart(
        [(x(tick), label) for tick, label in x_ticks],
        [(y(tick), label) for tick, label in y_ticks],
        sorted(drawn, key=lambda each: each.lines[0][-1].y),
    )


def _touch(a: Point, b: Point) -> bool:
    """Whether two dots overlap on some screen. A dot steps aside no more than three times."""
    return abs(a.shift) <= 3 * _DOT_PIXELS and any(
        math.hypot((a.x - b.x) * width / 100 + a.shift - b.shift, (a.y - b.y) * height / 100)
        < _DOT_PIXELS
        for width, height in _PLOT_PIXELS
    )


def _scale(start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(100 * (value - start) / (end - start), 2)


def _sizes(powers: list[float]) -> Ticks:
    """The ticks of a logarithmic axis of sizes, given their logarithms."""
    ticks = map(round, _ticks(powers, 1))
    return [(n, f"{1 << n - 10}K" if n >= 10 else str(1 << n)) for n in ticks]


def _shares(shares: list[float]) -> Ticks:
    return [(tick, f"{100 * tick:g}%") for tick in _ticks([0, *shares])]


def _labelled(ticks: list[float], form: str) -> Ticks:
    return [(tick, form.format(tick)) for tick in ticks]


def _ticks(values: list[float], least_step: float = 0) -> list[float]:
    """Two to seven round values, evenly spaced, that enclose all the values."""
    extent = max(max(values) - min(values), abs(max(values)) / 100, 5 * least_step) or 1
    unit = 10.0 ** math.floor(math.log10(extent / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if 5 * unit * factor >= extent)
    low = math.floor(min(values) / step)
    return [i * step for i in range(low, max(math.ceil(max(values) / step), low + 1) + 1)]
