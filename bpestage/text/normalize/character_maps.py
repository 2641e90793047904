"""Normalizers that replace or drop single characters, such as lower-casing and BERT's cleaning."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged
from bpestage.core.jit import kernel, utf8
from bpestage.core.jit.bits import copy_short
from bpestage.core.jit.intrinsics import bytes_between, trailing_zeros
from bpestage.corpus.batches import Cuts
from bpestage.text.normalize.edits import Edits, Found, add_edit, cuts_through
from bpestage.text.splitting.characters import SPACE
from bpestage.text.splitting.pretokens import Pretokens, Workspace, is_added
from bpestage.text.unicode.sets import N_CODES, CodeSet

_KEPT, _PADDED, _DROPPED, _BLANKED, _FIRST_REPLACED = range(5)


class CharacterMap(NamedTuple):
    fates: Int32s  # By code point: what happens to it, which is also the row of its replacement.
    texts: Bytes
    offsets: Int64s
    calm: Int64s  # The lowest and the highest byte of two ranges of ASCII that are kept.

    @classmethod
    def of(
        cls,
        replaced: Mapping[int, str] = {},
        padded: Sequence[CodeSet] = (),
        blanked: Sequence[CodeSet] = (),
        dropped: Sequence[CodeSet] = (),
    ) -> "CharacterMap":
        """A `padded` character gets a space on each side, and a `blanked` one becomes a space."""
        fates = np.zeros(N_CODES, np.int32)
        fates[list(replaced)] = _FIRST_REPLACED + np.arange(len(replaced))
        for fate, sets in [(_PADDED, padded), (_BLANKED, blanked), (_DROPPED, dropped)]:
            for first, stop in CodeSet.union(sets).ranges():
                fates[first:stop] = fate
        texts = Ragged.of_bytes(
            [b"", b"", b"", b" ", *(each.encode() for each in replaced.values())]
        )
        edges = np.flatnonzero(np.diff(fates[:128] == _KEPT, prepend=False, append=False))
        runs = edges.reshape(-1, 2)
        longest = runs[np.argsort(np.diff(runs).ravel())[-2:]] - [0, 1]
        return cls(fates, texts.values, texts.offsets, np.resize(longest, 4))

    def edits(self, pretokens: Pretokens, workspace: Workspace) -> Edits:
        found = workspace.room_for_edits(len(pretokens.text), 3 * len(pretokens.text))
        return found.edits(_find_edits(self, pretokens, found))

    def cuts_before(self, cuts: Cuts) -> Cuts:
        texts = Ragged(self.texts, self.offsets).to_bytes()
        fates = enumerate(self.fates[:128].tolist())
        images = {byte: texts[fate] if fate else bytes([byte]) for byte, fate in fates}
        return cuts_through(cuts, images, images)


@kernel
def _find_edits(mapping: CharacterMap, pretokens: Pretokens, found: Found) -> int:
    text, calm, n, passed = pretokens.text, mapping.calm, 0, 0
    for row in range(len(pretokens.bounds) - 1):
        if is_added(pretokens, passed, row):
            passed += 1
            continue
        at, end = pretokens.bounds[row], pretokens.bounds[row + 1]
        while at < end:
            if text[at] < 0x80 and at + 64 <= len(text):
                kept = bytes_between(text, at, calm[0], calm[1])
                kept |= bytes_between(text, at, calm[2], calm[3])
                at = min(at + trailing_zeros(~kept), end - 1)
            code, after = utf8.decode(text, at, end)
            fate = mapping.fates[code]
            if fate == _PADDED:
                first, last = found.offsets[n], found.offsets[n] + 1 + after - at
                copy_short(found.new, first + 1, text, at, after - at)
                found.new[first] = found.new[last] = SPACE
                found.starts[n], found.stops[n], found.offsets[n + 1] = at, after, last + 1
                n += 1
            elif fate != _KEPT:
                first, stop = mapping.offsets[fate], mapping.offsets[fate + 1]
                n = add_edit(found, n, at, after, mapping.texts, first, stop - first)
            at = after
    return n
