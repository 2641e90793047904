"""Computes the coordinates of the report's charts, in percent, so that they fit any width."""

import math
from typing import Any

COLOURS = ["#2a62c9", "#d9822b", "#2f9e77", "#a855b5", "#c94a4a", "#6b7280"]


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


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
    top = step * math.ceil(max(rates) / step)

    def x(size: int) -> float:
        return round(100 * (math.log2(size) - low) / (high - low), 2)

    def y(rate: float) -> float:
        return round(100 - 100 * rate / top, 2)

    powers = [1 << power for power in range(low, high + 1)]
    return {
        "x_ticks": [(x(n), f"{n >> 10}K" if n >> 10 else str(n)) for n in powers],
        "y_ticks": [(y(i * step), f"{i * step:g}") for i in range(round(top / step) + 1)],
        "curves": [[(x(size), y(rate)) for size, rate in curve if rate] for curve in curves],
    }


def gain_chart(curves: list[list[tuple[int, float | None]]]) -> dict[str, Any] | None:
    """The chart of an extension's gain over its base, against the number of tokens learned."""
    percents = [[(n, 100 * (gain - 1)) for n, gain in curve if gain] for curve in curves]
    counts, gains = ([point[axis] for curve in percents for point in curve] for axis in (0, 1))
    if not any(counts):
        return None
    step = _round_step(max(max(0, *gains) - min(0, *gains), 1))
    low, high = math.floor(min(0, *gains) / step), math.ceil(max(step, *gains) / step)

    def x(n: float) -> float:
        return round(100 * n / max(counts), 2)

    def y(gain: float) -> float:
        return round(100 * (high - gain / step) / (high - low), 2)

    x_ticks = range(0, int(max(counts)) + 1, max(int(_round_step(max(counts))), 1))
    return {
        "x_ticks": [(x(n), f"{n:,}") for n in x_ticks],
        "y_ticks": [(y(i * step), f"{i * step:g}%") for i in range(low, high + 1)],
        "curves": [[(x(n), y(gain)) for n, gain in curve] for curve in percents],
    }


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


def _round_step(extent: float) -> float:
    """A round step for ticks, which divides an axis into at most five intervals."""
    unit = 10.0 ** math.floor(math.log10(extent / 5))
    return next(unit * factor for factor in (1, 2, 5, 10, 20) if 5 * unit * factor >= extent)
