"""Normalizers that replace a pattern's matches, or that change the ends of a text.

Each stretch of a document between added tokens counts as a text.
"""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Bytes, Int32s
from bpestage.core.jit import kernel, utf8
from bpestage.corpus.batches import Cuts
from bpestage.text.normalize.edits import Edits, cuts_through
from bpestage.text.patterns.parser import parse
from bpestage.text.patterns.tables import tables_of
from bpestage.text.patterns.tree import Character, walk
from bpestage.text.splits import REGEX, Split
from bpestage.text.splitting.by_table import Machine
from bpestage.text.splitting.characters import table_of_set
from bpestage.text.splitting.cuts import unnoticed_by
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.unicode.sets import CodeSet

_ASCII = {byte: bytes([byte]) for byte in range(128)}


class Replace:
    def __init__(self, pattern: str, content: bytes) -> None:
        self._pattern, self._content = pattern, content
        self._machine = Machine.of(tables_of(pattern))

    def edits(self, pretokens: Pretokens, workspace: Workspace) -> Edits:
        parts, is_match = self._machine.matches(pretokens, workspace)
        is_match[parts.added] = False
        return Edits.alike(parts.bounds[:-1][is_match], parts.bounds[1:][is_match], self._content)

    def cuts_before(self, cuts: Cuts) -> Cuts:
        """A match may start at a cut, and must not end there."""
        sets = [node.codes for node in walk(parse(self._pattern)) if isinstance(node, Character)]
        outside = {b: own for b, own in _ASCII.items() if not any(b in each for each in sets)}
        if_matched = {byte: outside.get(byte, self._content) for byte in _ASCII}
        either_way = cuts_through(cuts, outside, _ASCII) & cuts_through(cuts, outside, if_matched)
        return either_way & unnoticed_by(Split(REGEX, self._pattern))


class Strip(NamedTuple):
    """Drops the characters of one set from a text's start, and those of another from its end."""

    leading: Bytes
    trailing: Bytes

    @classmethod
    def of(cls, leading: CodeSet, trailing: CodeSet) -> "Strip":
        return cls(table_of_set(leading), table_of_set(trailing))

    def edits(self, pretokens: Pretokens, workspace: Workspace) -> Edits:
        starts, stops = pretokens.texts()
        firsts, lasts = starts.copy(), stops.copy()
        _strip(self, pretokens.text, firsts, lasts, workspace.resumes)
        starts, stops = (
            np.column_stack(each).ravel() for each in ((starts, lasts), (firsts, stops))
        )
        return Edits.alike(starts[starts < stops], stops[starts < stops], b"")

    def cuts_before(self, cuts: Cuts) -> Cuts:
        kept = {b: own for b, own in _ASCII.items() if not (self.leading[b] or self.trailing[b])}
        return cuts_through(cuts, kept, _ASCII)


@kernel
def _strip(strip: Strip, text: Bytes, starts: Int32s, stops: Int32s, resumes: bool) -> None:
    for i in range(len(starts)):
        while starts[i] < stops[i] and not (resumes and starts[i] == 0):
            code, after = utf8.decode(text, starts[i], stops[i])
            if not strip.leading[code]:
                break
            starts[i] = after
        while starts[i] < stops[i]:
            code, before = utf8.decode_before(text, starts[i], stops[i])
            if not strip.trailing[code]:
                break
            stops[i] = before


class Prepend(NamedTuple):
    content: bytes

    def edits(self, pretokens: Pretokens, workspace: Workspace) -> Edits:
        starts, _ = pretokens.texts()
        starts = starts[starts > 0] if workspace.resumes else starts
        return Edits.alike(starts, starts, self.content)

    def cuts_before(self, cuts: Cuts) -> Cuts:
        return cuts


class AppendSpace:
    def edits(self, pretokens: Pretokens, _: Workspace) -> Edits:
        # Text that is inserted at a bound would go to the next text, so the last byte is replaced.
        _starts, stops = pretokens.texts()
        edits = Edits.alike(stops - 1, stops, b"  ")
        edits.texts.values[::2] = pretokens.text[stops - 1]
        return edits

    def cuts_before(self, cuts: Cuts) -> Cuts:
        return np.zeros_like(cuts)
