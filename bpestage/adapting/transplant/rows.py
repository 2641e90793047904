"""Decides where each row of the new model comes from, and computes the rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpestage.adapting.id_map import NONE, IdMap
from bpestage.adapting.transplant.layers import BIAS, INPUT, OUTPUT, TIED, Layer
from bpestage.adapting.transplant.safetensors import as_numbers, as_stored
from bpestage.core.arrays import Array
from bpestage.core.errors import InputError
from bpestage.exchange.settings_files import roles_of

# For each `init` and each use of a layer: the weight of a piece, over that of the piece before it.
# A model goes on from a token's last piece, but predicts a token by its first.
_STEPS = {
    "weighted": {INPUT: 3.0, TIED: 1.0, OUTPUT: 0.5, BIAS: 0.5},
    "mean": {INPUT: 1.0, TIED: 1.0, OUTPUT: 1.0, BIAS: 1.0},
    "first": {INPUT: 1.0, TIED: 0.0, OUTPUT: 0.0, BIAS: 0.0},
}
_LARGEST_MULTIPLE = 128  # Vocabularies are padded to a multiple of up to this, for speed on GPUs.
_PORTION_ROWS = 1 << 9


class Sources(NamedTuple):
    spellings: list[list[int]]  # For each new row, the old rows that it is made from.
    spare: range  # The old rows whose mean fills a row that has no spelling.


def sources_of(ids: IdMap, n_old_rows: int) -> Sources:
    n_old, n_new = len(ids.old), len(ids.new)
    if ids.old.is_ordinary[n_old_rows:].any():
        raise InputError(
            f"its tokenizer has {n_old:,} IDs and its weights only {n_old_rows:,} rows, so the"
            " weights were trained with another tokenizer"
        )
    spellings, old_roles = ids.spellings(), roles_of(ids.old.pipeline)
    # A new `</s>` should start as the old end token, and not as the characters of its name.
    for role, name in reversed(roles_of(ids.new.pipeline).items()):
        i, before = ids.new.id_of(name), ids.old.id_of(old_roles.get(role, ""))
        if role in old_roles and min(i, before) >= 0 and ids.old_ids[i] == NONE:
            spellings[i] = [before]
    padding = range(n_old, n_old_rows)
    n_rows = n_new
    if padding:
        multiple = math.gcd(n_old_rows, _LARGEST_MULTIPLE)
        n_rows = n_old_rows if n_old <= n_new <= n_old_rows else n_new + -n_new % multiple
    spellings += [[i] if i in padding else [] for i in range(n_new, n_rows)]
    known = [[i for i in each if i < n_old_rows] for each in spellings]
    # The model has learned never to predict its padding, which suits the IDs that spell nothing.
    return Sources(known, padding or range(n_old_rows))


def new_rows(layer: Layer, sources: Sources, init: str) -> Iterator[Array]:
    """Yield a layer's new rows in portions. A row with a single source is copied bit for bit."""
    old, step = layer.rows(), _STEPS[init][layer.use]
    spare = old[sources.spare.start : sources.spare.stop]
    portions = (spare[at : at + _PORTION_ROWS] for at in range(0, len(spare), _PORTION_ROWS))
    filler = np.sum([as_numbers(each).sum(axis=0) for each in portions], axis=0) / len(spare)
    for at in range(0, len(sources.spellings), _PORTION_ROWS):
        spellings = sources.spellings[at : at + _PORTION_ROWS]
        rows = old[[each[0] if each else 0 for each in spellings]]
        for i, pieces in enumerate(spellings):
            if len(pieces) != 1:
                mixed = _mixed(as_numbers(old[pieces]), step) if pieces else filler
                rows[i] = as_stored(mixed, old.dtype)
        yield rows


def _mixed(rows: Array, step: float) -> Array:
    """The weighted mean of the rows, where each row weighs `step` times the row before it."""
    places = np.arange(len(rows)) - (len(rows) - 1 if step > 1 else 0)
    return np.average(rows, axis=0, weights=step ** places.astype(np.float64))
