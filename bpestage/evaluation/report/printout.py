"""A comparison's leaderboard as lines that fit a terminal. The details are left to the page."""

import textwrap
from collections.abc import Iterator

from bpestage.core.display import WIDEST_COLUMN, aligned, counted
from bpestage.core.errors import escaped
from bpestage.evaluation.report import leaderboard, summaries
from bpestage.evaluation.report.summaries import Metrics

HEIGHT, WIDTH = 40, 120

_MOST_NOTICES = 3
_MAIN_COLUMNS = 5  # The rank, the name, the size, the quality and the gap to the leader.


def lines(metrics: Metrics, details: str, shows_all: bool = False) -> Iterator[str]:
    """The lines of the leaderboard. `details` is a last line that says where to find more."""
    notices = [*summaries.shortfalls(metrics), *summaries.cautions(metrics)]
    if len(notices) > _MOST_NOTICES and not shows_all:
        notices[_MOST_NOTICES:] = [f"The page has {len(notices) - _MOST_NOTICES} more warnings."]
    text = metrics["text"]
    measured = (
        f"Measured on {counted(text['bytes'], 'byte')} in {counted(text['documents'], 'document')}."
        f" {leaderboard.intervals_note(metrics)}"
    )
    above = [*_wrapped([*notices, leaderboard.verdict(metrics)]), ""]
    below = ["", *_wrapped([*leaderboard.basis(metrics), measured, details])]
    heading, *rows = _table(metrics)
    room = max(HEIGHT - len(above) - len(below) - 1, 3)
    if len(rows) > room and not shows_all:
        rows[room - 1 :] = [f"… {len(rows) - room + 1:,} more"]
    yield from (*above, heading, *rows, *below)


def _table(metrics: Metrics) -> list[str]:
    """The table's lines, without the last columns if they do not fit."""
    table, places = leaderboard.table(metrics), metrics["ranking"]["places"]
    rows = [["", table.title, *(_short(title, 24) for title in table.columns)]]
    for place, (name, cells) in zip(places, table.rows, strict=True):
        texts = [f"{cell.text} ({cell.detail})" if cell.detail else cell.text for cell in cells]
        rows.append([str(place["rank"] or "-"), _short(name, WIDEST_COLUMN), *texts])
    count = len(rows[0])
    while True:
        right = {0, *range(2, count)} - {_MAIN_COLUMNS - 1}
        found = list(aligned([row[:count] for row in rows], right))
        if count == _MAIN_COLUMNS or max(map(len, found)) <= WIDTH:
            return found
        count -= 1


def _short(name: str, limit: int) -> str:
    """Shorten a long name. A sweep's names are fields that end in their values, so keep those."""
    fields = escaped(name).split("-")
    for longest in range(limit, 4, -1):
        ends = (each if len(each) <= longest else f"…{each[1 - longest :]}" for each in fields)
        if len(short := "-".join(ends)) <= limit:
            return short
    return f"…{short[1 - limit :]}"


def _wrapped(sentences: list[str]) -> Iterator[str]:
    for sentence in sentences:
        yield from textwrap.wrap(escaped(sentence), WIDTH, break_on_hyphens=False)
