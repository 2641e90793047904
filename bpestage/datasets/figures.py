"""What a piece adds to a dataset's figures, and the sum of all pieces."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bpestage.datasets.encoded import TOTALS, Encoded

_MOST_UNUSED_FIELDS = 100  # A manifest lists no more, since every record may have keys of its own.
_BY_KIND = ("skipped_chats", "ignored")


def noting(encoded: Iterable[Encoded], figures: dict[str, Any]) -> Iterator[Encoded]:
    """Pass a piece's batches on, and fill `figures`. Each batch is counted after it has passed."""
    figures["totals"] = Counter(dict.fromkeys(TOTALS, 0))
    figures |= {"chats": 0, "unused_fields": [], **{key: Counter() for key in _BY_KIND}}
    for each in encoded:
        yield each
        figures["totals"].update(each.totals)
        if chats := each.chats:
            figures["chats"] += int(np.count_nonzero(chats.row_numbers == 0))
            figures["skipped_chats"].update(skip.cause for skip in each.batch.skipped)
            figures["ignored"].update(chats.ignored)
            figures["unused_fields"] = _first_fields(figures["unused_fields"], chats.unused_fields)


def added_up(pieces: Sequence[Mapping[str, Any]], has_chats: bool) -> dict[str, Any]:
    """The figures of all pieces together, under the manifest's keys."""
    totals = {key: sum(each["totals"][key] for each in pieces) for key in TOTALS}
    if not has_chats:
        return totals
    return {
        **totals,
        "chats": sum(each["chats"] for each in pieces),
        **{key: sum_by_kind(each[key] for each in pieces) for key in _BY_KIND},
        "unused_fields": _first_fields(*(each["unused_fields"] for each in pieces)),
    }


def sum_by_kind(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, counts), Counter[str]()).items()))


def _first_fields(*names: Iterable[str]) -> list[str]:
    return sorted(set().union(*names))[:_MOST_UNUSED_FIELDS]
