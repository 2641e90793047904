"""report.html: one file that needs no network."""

from pathlib import Path
from typing import Any

import jinja2

from bpestage.core.display import counted, printable
from bpestage.core.errors import shortened
from bpestage.training.report import charts, figures, leaderboard, summaries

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
        "whole": figures.whole,
        "decimal": figures.decimal,
        "percent": figures.percent,
        "change": figures.change,
        "counted": counted,
        "shortened": shortened,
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
        tables=summaries,
        leaderboard=leaderboard,
        charts=charts,
    )
