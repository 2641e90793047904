"""Decides the final ID of each token of a layout."""

from collections.abc import Sequence
from dataclasses import replace

from bpestage.core.errors import InputError, excerpt
from bpestage.tokenizer.token_kinds import RESERVED
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.design.layout import Band, Layout
from bpestage.training.design.verdicts import verdict_on


def locked_layout(
    layout: Layout, token_counts: Sequence[int] | None, base: Vocabulary | None
) -> Layout:
    """Lock a layout: prune it by the counts of `layout.audited`, and fit it to the base.

    A band that the base has stays where it is, and its new tokens take its reserved IDs. The other
    bands move above the base's IDs, and lose the tokens that the base has.
    """
    counted = zip(layout.audited, token_counts, strict=True) if token_counts is not None else ()
    pruned = {token for token, n in counted if verdict_on(token, n, prune=True)[0] == "drop"}
    if base is None:
        return layout.locked(pruned)
    ids = {token: i for i, token in enumerate(base.tokens)}
    staying = [band for band in layout.bands if _is_in_place(band, base)]
    moving = [band for band in layout.bands if band not in staying]
    taken = {token for band in moving for token, _ in band.tokens if token.encode() in ids}
    for band in staying:
        for token, i in band.tokens:
            if ids.get(token.encode()) == i:
                pruned.discard(token)
            elif fault := _why_not(token, i, ids, base):
                if not band.prune:
                    raise InputError(
                        f"layout: band {band.name!r}: {excerpt(token)} cannot take the ID {i}:"
                        f" {fault}. To add to the base's bands, give new tokens reserved IDs in its"
                        " layout.lock.yaml; to add another band, give that band another name"
                    )
                taken.add(token)
    floor = max([len(base), *(band.last + 1 for band in staying)])
    shift = max(floor - moving[0].first, 0) if moving else 0
    bands = [*staying, *(band.moved(shift) for band in moving)]
    return replace(layout, bands=bands).locked(pruned, taken)


def _is_in_place(band: Band, base: Vocabulary) -> bool:
    """Whether the base has this band at the same IDs.

    Only our own tables name the bands. Otherwise each ID must be reserved, or hold its own token.
    """
    if band.name in base.bands[band.first : band.last + 1]:
        return True
    listed, freed = {i: token.encode() for token, i in band.tokens}, set(band.freed)
    return band.last < len(base) and all(
        i in freed or base.kinds[i] == RESERVED or base.tokens[i] == listed.get(i)
        for i in range(band.first, band.last + 1)
    )


def _why_not(token: str, i: int, ids: dict[bytes, int], base: Vocabulary) -> str | None:
    if token.encode() in ids:
        return f"the base has this token already, at the ID {ids[token.encode()]}"
    if i < len(base) and base.kinds[i] != RESERVED:
        return f"the base has {excerpt(base.tokens[i].decode(errors='backslashreplace'))} there"
    return None
