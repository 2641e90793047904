"""report.html: one file that needs no network."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from bpestage.core.display import counted, from_printable
from bpestage.evaluation.report import charts, drawing, figures, leaderboard, summaries

TEMPLATES = Path(__file__).with_name("templates")


def render(
    metrics: dict[str, Any],
    audit: dict[str, Any] | None,
    rows: list[dict[str, Any]],
    name: str = "",
) -> str:
    """The page of a trained tokenizer, or of a comparison, which may have a `name`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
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
        "tone": figures.tone,
        "counted": counted,
        "prose": _prose,
        "characters": drawing.characters,
        "token": lambda example: drawing.single((example["id"], from_printable(example["token"]))),
        "run": _run,
    }
    is_report = metrics["tokenizers"][0]["role"] == "trained"
    metrics = metrics if is_report else leaderboard.in_order_of_rank(metrics)
    tokenizers = metrics["tokenizers"]
    return environment.get_template("page.html").render(
        metrics=metrics,
        name=name,
        is_report=is_report,
        text=metrics["text"],
        tokenizers=tokenizers,
        ours=tokenizers[0],
        audit=audit,
        rows=sorted(rows, key=lambda row: -row["count"]),
        tables=summaries,
        leaderboard=leaderboard,
        charts=charts,
        plots=charts.Charts(tokenizers),
    )


def _run(tokens: Sequence[str], ids: Sequence[int]) -> Markup:
    return drawing.run_of(list(zip(ids, map(from_printable, tokens), strict=True)))


def _prose(sentence: str) -> Markup:
    """A sentence that the terminal shows too, with its `options` set as code."""
    escaped = str(escape(sentence))  # On a Markup, `re.sub` would escape the new tags too.
    return Markup(re.sub(r"`(\w+)`", r"<code>\1</code>", escaped))
