"""Cuts text wherever no merge could join it, so that its parts recur and can be cached."""

from typing import NamedTuple

from bpestage.arrays import Bytes, Int32s, Int64s
from bpestage.jit import kernel
from bpestage.jit.utf8 import is_continuation
from bpestage.split.pieces import Pieces, Workspace, is_added


class Seams(NamedTuple):
    joined: Bytes  # By two bytes: whether any merge joins tokens there.

    def cut(self, pieces: Pieces, workspace: Workspace) -> Pieces:
        bounds, moved = workspace.room_for(self, pieces)
        _cut(self.joined, pieces, bounds, moved)
        return pieces.refined(bounds, moved)


@kernel
def _cut(joined: Bytes, pieces: Pieces, bounds: Int32s, moved: Int64s) -> None:
    text, old = pieces.text, pieces.bounds
    n = passed = moved[0] = 0
    for piece in range(len(old) - 1):
        bounds[n] = old[piece]
        if is_added(pieces, passed, piece):
            n, passed = n + 1, passed + 1
        elif old[piece] < old[piece + 1]:
            n += 1
            for at in range(old[piece] + 1, old[piece + 1]):
                bounds[n] = at
                n += (joined[(text[at - 1] << 8) | text[at]] | is_continuation(text[at])) == 0
        moved[piece + 1] = n
    bounds[n] = old[len(old) - 1]
