"""The report's charts, as SVG to put inline."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLOURS = ["#2a62c9", "#d9822b", "#2f9e77", "#a855b5", "#c94a4a", "#6b7280"]

_MUTED, _GRID = "#5b6472", "#e3e7ed"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bpestage",  # The same data gives the same file.
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.edgecolor": _GRID,
    "axes.labelcolor": _MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
}


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def compression_chart(tokenizers: list[dict[str, Any]]) -> str:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((9, 3.3))
        axes = figure.add_axes((0.06, 0.15, 0.92, 0.82))
        sizes = set()
        for i, tokenizer in enumerate(tokenizers):
            alone = [(tokenizer["vocab_size"], tokenizer["bytes_per_token"]["overall"])]
            x, y = zip(*(tokenizer["compression_by_size"] or alone), strict=True)
            axes.plot(
                x, y, "o-", color=colour_of(i), markersize=4 if len(x) > 1 else 8, zorder=9 - i
            )
            sizes |= set(x)
        ticks = [
            1 << power
            for power in range(8, (max(sizes) - 1).bit_length() + 1)
            if 2 << power > min(sizes)
        ]
        axes.set_xscale("log", base=2)
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.set(xlabel="Vocabulary size", ylabel="Bytes per token")
        axes.minorticks_off()
        axes.grid(color=_GRID)
        return _svg(figure)


def layout_chart(bands: list[dict[str, Any]]) -> str:
    """A row for each band, on an axis that ends a little after the last fixed ID."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        height = 0.55 + 0.22 * len(bands)
        figure = Figure((9, height))
        axes = figure.add_axes((0.14, 0.45 / height, 0.84, 1 - 0.5 / height))
        for row, band in enumerate(bands):
            for key, colour in [("reserved_ranges", _GRID), ("token_ranges", COLOURS[0])]:
                spans = [(first, last - first + 1) for first, last in band[key]]
                axes.broken_barh(spans, (row - 0.31, 0.62), color=colour, linewidth=0.3)
        fixed = [band["last"] for band in bands if band["in_layout"]]
        end = max(band["last"] for band in bands) + 1
        axes.set_yticks(range(len(bands)), [band["name"][:18] for band in bands])
        axes.set(
            xlabel="ID",
            xlim=(0, min(end, 1.15 * max(fixed) + 300) if fixed else end),
            ylim=(len(bands) - 0.4, -0.6),
        )
        axes.tick_params(left=False)
        return _svg(figure)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text,
        format="svg",
        transparent=True,
        metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    )
    return text.getvalue()[text.getvalue().index("<svg") :]
