"""Computes the coordinates of the report's charts, in percent, so that they fit any width."""

import math
from collections.abc import Callable, Sequence
from typing import Any

Point = tuple[float, float]
Ticks = Sequence[tuple[float, str]]  # Each is a value on an axis, with its label.

COLOURS = [
    *("#2a62c9", "#d9822b", "#2f9e77", "#a855b5", "#c94a4a", "#6b7280"),
    *("#1fa5c4", "#9a8a12", "#e06aa8", "#7a4b2a", "#74b53a", "#27306b"),
]


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def colours_of(owners: list[str], names: list[str]) -> Callable[[int], str]:
    """Colour each curve like its owner, which is one of the tokenizers' `names`."""
    return lambda curve: colour_of(names.index(owners[curve]))


def size_chart(rows: list[dict[str, Any]], column: str) -> dict[str, Any]:
    """A point for each row of a leaderboard, over its vocabulary's size on a logarithmic axis."""
    powers = [math.log2(row["vocab_size"]) for row in rows]
    ticks = _size_ticks(math.ceil(min(powers)) - 1, math.floor(max(powers)) + 1)
    return _ranked(rows, powers, column, ticks)


def embedding_chart(rows: list[dict[str, Any]], column: str) -> dict[str, Any]:
    shares = [row["embedding_share"] for row in rows]
    ticks = [(tick, f"{100 * tick:g}%") for tick in _ticks([0, *shares])]
    return _ranked(rows, shares, column, ticks)


def learning_chart(curves: list[list[Point]]) -> dict[str, Any]:
    return _chart(curves, [(tick, f"{tick:.0%}") for tick in _ticks([0, 1])])


def compression_chart(tokenizers: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The chart of bytes per token against the vocabulary's size, on a logarithmic axis."""
    curves = [
        each["compression_by_size"] or [(each["vocab_size"], each["bytes_per_token"]["overall"])]
        for each in tokenizers
    ]
    points = [(size, rate) for curve in curves for size, rate in curve if rate]
    if not points:
        return None
    sizes, rates = zip(*points, strict=True)
    low = min(sizes).bit_length() - 1
    high = max((max(sizes) - 1).bit_length(), low + 1)
    step = _round_step(max(rates))
    return _plotted(
        [[(math.log2(size), rate) for size, rate in curve if rate] for curve in curves],
        _size_ticks(low, high),
        [(i * step, f"{i * step:g}") for i in range(math.ceil(max(rates) / step) + 1)],
    )


def gain_chart(curves: list[list[tuple[int, float | None]]]) -> dict[str, Any] | None:
    """The chart of an extension's gain over its base, against the number of tokens learned."""
    percents = [[(n, 100 * (gain - 1)) for n, gain in curve if gain] for curve in curves]
    counts, gains = ([point[axis] for curve in percents for point in curve] for axis in (0, 1))
    if not any(counts):
        return None
    step = _round_step(max(max(0, *gains) - min(0, *gains), 1))
    low, high = math.floor(min(0, *gains) / step), math.ceil(max(step, *gains) / step)
    x_ticks = range(0, int(max(counts)) + 1, max(int(_round_step(max(counts))), 1))
    return _plotted(
        percents,
        [(n, f"{n:,}") for n in x_ticks],
        [(i * step, f"{i * step:g}%") for i in range(low, high + 1)],
        right=max(counts),
    )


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

    ticks = range(0, end, max(int(_round_step(end)), 1))
    return {
        "ticks": [(round(100 * tick / end, 2), f"{tick:,}") for tick in ticks],
        "rows": [(b["name"], bars(b["token_ranges"]), bars(b["reserved_ranges"])) for b in bands],
    }


def _ranked(
    rows: list[dict[str, Any]], places: list[float], column: str, ticks: Ticks
) -> dict[str, Any]:
    points = [
        [(x, row[column])] if row[column] else [] for x, row in zip(places, rows, strict=True)
    ]
    return _chart(points, ticks) | {"labels": [row["rank"] or "-" for row in rows]}


def _chart(curves: list[list[Point]], x_ticks: Ticks) -> dict[str, Any]:
    """A chart whose vertical axis covers only the values, so that small differences show."""
    y_ticks = _ticks([y for curve in curves for _, y in curve] or [1])
    return _plotted(curves, x_ticks, [(tick, f"{tick:.4g}") for tick in y_ticks])


def _plotted(
    curves: Sequence[Sequence[Point]], x_ticks: Ticks, y_ticks: Ticks, right: float | None = None
) -> dict[str, Any]:
    """Turn values into percents. The axes span their ticks, or the x axis ends at `right`."""
    left, bottom, top = x_ticks[0][0], y_ticks[0][0], y_ticks[-1][0]
    width = (x_ticks[-1][0] if right is None else right) - left

    def x(value: float) -> float:
        return round(100 * (value - left) / width, 2)

    def y(value: float) -> float:
        return round(100 * (top - value) / (top - bottom), 2)

    return {
        "x_ticks": [(x(tick), label) for tick, label in x_ticks],
        "y_ticks": [(y(tick), label) for tick, label in y_ticks],
        "curves": [[(x(a), y(b)) for a, b in curve] for curve in curves],
    }


def _ticks(values: list[float]) -> list[float]:
    """Two or more round values, evenly spaced, that enclose all the values."""
    step = _round_step(max(max(values) - min(values), max(values) / 100))
    low = math.floor(min(values) / step)
    return [i * step for i in range(low, max(math.ceil(max(values) / step), low + 1) + 1)]


def _size_ticks(low: int, high: int) -> Ticks:
    """The ticks of a logarithmic axis of sizes, from 2^low to 2^high."""
    return [(n, f"{1 << n - 10}K" if n >= 10 else str(1 << n)) for n in range(low, high + 1)]


def _round_step(extent: float) -> float:
    """A round step for ticks, which divides an axis into at most five intervals."""
    unit = 10.0 ** math.floor(math.log10(extent / 5))
    return next(unit * factor for factor in (1, 2, 5, 10, 20) if 5 * unit * factor >= extent)
