"""Cuts text wherever no merge could join it, so that the fragments recur and can be cached."""

from typing import NamedTuple

from bpestage.core.arrays import Bytes, Int32s, Int64s
from bpestage.core.jit import kernel
from bpestage.core.jit.utf8 import is_continuation
from bpestage.text.splitting.pretokens import Pretokens, Workspace, is_added


class Seams(NamedTuple):
    joined: Bytes  # For each pair of bytes, whether any merge joins two tokens between them.

    def cut(self, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
        bounds, moved = workspace.room_for(self, pretokens)
        _cut(self.joined, pretokens, bounds, moved)
        return pretokens.refined(bounds, moved)


@kernel
def _cut(joined: Bytes, pretokens: Pretokens, bounds: Int32s, moved: Int64s) -> None:
    text, old = pretokens.text, pretokens.bounds
    n = passed = moved[0] = 0
    for pretoken in range(len(old) - 1):
        bounds[n] = old[pretoken]
        if is_added(pretokens, passed, pretoken):
            n, passed = n + 1, passed + 1
        elif old[pretoken] < old[pretoken + 1]:
            n += 1
            for at in range(old[pretoken] + 1, old[pretoken + 1]):
                bounds[n] = at
                n += (joined[(text[at - 1] << 8) | text[at]] | is_continuation(text[at])) == 0
        moved[pretoken + 1] = n
    bounds[n] = old[len(old) - 1]
