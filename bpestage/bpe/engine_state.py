"""The merge engine's memory.

All sequences lie in one row of cells, with an edge cell between them. A token covers one cell for
each symbol that it was made of. Its ID is written in its first and its last cell, so both
neighbours can be found from its length. The first cell also holds the number of the pair that the
token forms with the previous token, and that cell is the pair's position.

A merge creates only pairs that hold the new token. So all of a pair's positions are known at once,
in order, and are stored once as a slice of `positions`. After that its count only falls.
"""

from typing import Annotated, NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Int32s, Int64s

NO_PAIR = 0  # Stands for every pair that can never be merged.
BYTE_PAIRS = 1 << 16
BLOCK = 512  # Cells that are indexed together.

CELL = np.dtype([("pair", "i4"), ("token", "i4")])
PAIR = np.dtype([("count", "i8"), ("left", "i4"), ("right", "i4"), ("begin", "i4"), ("end", "i4")])
# One token beside the merged pair, on one side: how often it stood there, and its new pair.
NEIGHBOUR = np.dtype([("weight", "i8"), ("sightings", "i4"), ("pair", "i4")])
SEEN = np.dtype([("neighbour", "i4"), ("pair", "i4")])  # `pair`: the old pair, then the new.
SIGHTING = np.dtype([("position", "i4"), ("pair", "i4")])
CANDIDATE = np.dtype([("count", "i8"), ("order", "i8"), ("pair", "i8")])
USED = np.dtype(
    [(name, "i8") for name in ("tokens", "pairs", "positions", "visits", "heap", "floor")]
)

Cells = Annotated[Array, CELL]
Heap = Annotated[Array, CANDIDATE]


class State(NamedTuple):
    cells: Cells
    edge: int  # The token in edge cells. It is higher than every real ID.
    weights: Int64s  # Cell i counts `weights[i >> weight_shift]` times.
    weight_shift: int
    spans: Int32s  # Cells per token.
    sizes: Int64s  # Bytes per token.
    max_size: int
    min_count: int
    pairs: Annotated[Array, PAIR]
    # Looks up the pairs that exist before any merge: a slot per byte pair, then a hash table.
    pair_table: Int32s
    positions: Int32s  # NO_PAIR's positions all go to index 0, and are never read.
    neighbours: Annotated[Array, NEIGHBOUR]  # Token t is 2t on the left, and 2t + 1 on the right.
    seen: Annotated[Array, SEEN]  # The neighbours of the current merge.
    sightings: Annotated[Array, SIGHTING]
    # For replay: each token's linked list of the expected pairs in which it is the newer token.
    first_expected: Int32s
    next_expected: Int32s
    heap: Heap
    used: Annotated[Array, USED]  # One record: how much of each array is in use.
