"""report.html: one file that needs no network."""

from pathlib import Path
from typing import Any

import jinja2

from bpestage.display import printable
from bpestage.report import charts

_TEMPLATES = Path(__file__).with_name("templates")


def render(
    metrics: dict[str, Any], audit: dict[str, Any] | None, rows: list[dict[str, Any]]
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "whole": lambda value: _shown(value, ",.0f"),
        "decimal": lambda value: _shown(value, ".3f"),
        "percent": lambda value: _shown(value, ".1%"),
        "change": lambda value: _shown(value, "+.1%"),
        "printable": lambda text: printable(text.encode()),
    }
    tokenizers = metrics["tokenizers"]
    return environment.get_template("page.html").render(
        metrics=metrics,
        text=metrics["text"],
        tokenizers=tokenizers,
        ours=tokenizers[0],
        audit=audit,
        rows=sorted(rows, key=lambda row: -row["count"]),
        colour_of=charts.colour_of,
        compression_chart=charts.compression_chart(tokenizers),
        layout_chart=charts.layout_chart(tokenizers[0]["bands"]),
    )


def _shown(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)
