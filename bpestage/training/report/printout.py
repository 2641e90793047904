"""Metrics as lines for a terminal."""

from collections.abc import Iterator

from bpestage.core.display import aligned, counted
from bpestage.core.errors import escaped, shortened
from bpestage.training.report import summaries
from bpestage.training.report.summaries import Metrics, Table

_EXAMPLES, _EXAMPLE_WIDTH = 4, 20


def lines(metrics: Metrics) -> Iterator[str]:
    tokenizers = metrics["tokenizers"]
    yield from map(escaped, [*summaries.shortfalls(metrics), *summaries.cautions(metrics)])
    for name, part in metrics["text"]["parts"].items():
        sizes = counted(part["bytes"], "byte"), counted(part["documents"], "document")
        yield f"{escaped(name)}: {' in '.join(sizes)}"
    yield escaped(summaries.intervals_note(metrics))
    for table in (
        *summaries.by_part(metrics),
        summaries.summary(metrics),
        *summaries.overlap(metrics),
        *summaries.mixtures(metrics),
        summaries.health(metrics),
    ):
        yield from _table(table)
    for key, label in {**summaries.FINDINGS, "long": "The longest"}.items():
        yield from _listing(label, {e["name"]: _examples(e["health"][key]) for e in tokenizers})
    for part in metrics["text"]["parts"]:
        cuts = {each["name"]: "|".join(each["parts"][part]["passage"]) for each in tokenizers}
        yield from _listing(f"A passage of {part}", cuts)
    yield from ("", summaries.NO_MODEL)


def _table(table: Table) -> Iterator[str]:
    rows = [[table.title, *(text for name in table.columns for text in (name, ""))]]
    for label, cells in table.rows:
        pairs = [(cell.text, cell.detail and f"({cell.detail})") for cell in cells]
        rows.append([f"  {label}", *(text for pair in pairs for text in pair)])
    yield ""
    yield from aligned([list(map(escaped, row)) for row in rows], range(1, len(rows[0]), 2))
    if table.note:
        yield f"  {table.note}"


def _examples(finding: Metrics) -> str:
    if "cuts" in finding:
        return "   ".join("|".join(cut) for cut in finding["cuts"])
    tokens = (shortened(each["token"], _EXAMPLE_WIDTH) for each in finding["examples"][:_EXAMPLES])
    return "  ".join(f'"{token}"' for token in tokens)


def _listing(title: str, texts: dict[str, str]) -> Iterator[str]:
    if rows := [[f"  {escaped(name)}", text] for name, text in texts.items() if text]:
        yield from ("", escaped(title), *aligned(rows))
