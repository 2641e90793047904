"""From a census to the audit: the corpus's figures, and a row for each proposed token."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bpestage.text.counts.counter import Counts
from bpestage.training.design.census import Figures
from bpestage.training.design.identifiers import commonest, identifiers_in, namespaces_in, stems_in
from bpestage.training.design.layout import Layout
from bpestage.training.design.verdicts import GENERIC, shape_of, verdict_on
from bpestage.training.design.whitespace import describe_whitespace

_LISTED = 30
_CANDIDATES = 2000  # Suggestions come from this many of the commonest identifiers.


class Row(NamedTuple):
    token: str
    band: str
    count: int  # type: ignore[assignment]
    documents: int
    shape: str
    learned_anyway: bool
    verdict: str
    reason: str


def audit(
    layout: Layout, census: Figures, pretokens: Counts, plain_has: Callable[[bytes], bool]
) -> tuple[dict[str, Any], list[Row]]:
    """Return the corpus's figures, and a row for each proposed token.

    `plain_has` tells whether plain BPE of the same size has a given token.
    """

    def learned_anyway(token: str) -> bool:
        return plain_has(token.encode()) or plain_has(b" " + token.encode())

    bands = [band for band in layout.bands if not band.special for _ in band.proposed]
    rows = [
        Row(
            token,
            band.name,
            count,
            documents,
            shape_of(token),
            learned_anyway(token),
            *verdict_on(token, count, prune=band.prune),
        )
        for token, band, count, documents in zip(
            layout.audited, bands, census["token_counts"], census["token_documents"], strict=True
        )
    ]
    identifiers = identifiers_in(pretokens)
    stems = stems_in(identifiers)
    seeded = (
        stems.counts.sum()
        - stems.without([seed.lower().encode() for seed in layout.morphemes]).counts.sum()
    )
    suggestions = [
        {
            "token": name,
            "count": count,
            "shape": shape_of(name),
            "learned_anyway": learned_anyway(name),
        }
        for name, count in commonest(identifiers, _CANDIDATES)
        if name not in layout.fixed and shape_of(name) != GENERIC
    ]
    figures: dict[str, Any] = {
        **{
            key: census[key]
            for key in ("documents", "bytes", "lines", "comment_bytes", "comment_lines")
        },
        **describe_whitespace(census["whitespace"]),
        "identifiers": int(identifiers.counts.sum()),
        "distinct_identifiers": len(identifiers.counts),
        "namespaces": dict(commonest(namespaces_in(pretokens), _LISTED)),
        "stems": dict(commonest(stems.where(stems.pretokens.lengths > 2), _LISTED)),
        "proposed_tokens": len(rows),
        "occurring_tokens": sum(row.count > 0 for row in rows),
        "stem_hits": int(seeded),
        "domain_hits": sum(row.count for row, band in zip(rows, bands, strict=True) if band.prune),
        "suggestions": suggestions[:_LISTED],
    }
    for share, part, whole in [
        ("comment_share_by_bytes", "comment_bytes", "bytes"),
        ("comment_share_by_lines", "comment_lines", "lines"),
        ("non_ascii_share", "non_ascii_bytes", "bytes"),
        ("occurring_share", "occurring_tokens", "proposed_tokens"),
    ]:
        figures[share] = figures[part] / max(figures[whole], 1)
    return figures, rows
