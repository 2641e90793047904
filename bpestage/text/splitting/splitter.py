"""Runs a pipeline's steps, to turn documents into pre-tokens."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from bpestage.core.arrays import Bytes, Int32s, Int64s, Ragged
from bpestage.core.errors import excerpt, warn
from bpestage.core.lazy import cached_property, no_fork
from bpestage.corpus.batches import Cuts
from bpestage.text.normalize.edits import Edits
from bpestage.text.patterns.tables import tables_of
from bpestage.text.patterns.tree import Unsupported
from bpestage.text.pipeline import EVERY, FIRST, METASPACE, AddedToken, Pipeline
from bpestage.text.splits import REGEX, Split
from bpestage.text.splitting.by_seams import Seams
from bpestage.text.splitting.characters import SPACE
from bpestage.text.splitting.cuts import cuts_by_seams, cuts_of
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.splitting.scan import Scanner

Step = Callable[[Pretokens, Workspace], Pretokens]
Normalizer = Callable[[Bytes, Int32s, Int64s], Edits]
Sought = dict[bytes, tuple[int, AddedToken]]  # By spelling: a token's number, and the token.


class Splitter:
    """A pipeline, compiled into steps.

    The order is that of the tokenizers library: added tokens, the normal form, normalized added
    tokens, and then the splits.
    """

    def __init__(self, pipeline: Pipeline, seams: Seams | None = None) -> None:
        self.pipeline, self._seams = pipeline, seams
        self._normalizers = _normalizers(pipeline)
        self._sought = [self._spellings(is_normalized) for is_normalized in (False, True)]
        self.steps: list[Step] = [
            *self._finder(self._sought[0]),
            *(partial(_normalized, normalizer) for normalizer in self._normalizers),
            *self._prefixing(pipeline.prefix == EVERY),
            *self._finder(self._sought[1]),
            *self._prefixing(pipeline.prefix not in ("", EVERY)),
            *map(_step_of, pipeline.split.scanned),
            *([seams.cut] if seams else []),
        ]

    def pretokens(
        self,
        documents: Ragged,
        workspace: Workspace | None = None,
        resumes: bool = False,
        look_alikes: Sequence[int] = (),
    ) -> Pretokens:
        """Split the documents.

        `resumes` says that the first one began in an earlier batch. No added token is found at the
        positions `look_alikes`.
        """
        pretokens, workspace = Pretokens.of_rows(documents), workspace or Workspace()
        workspace.resumes, workspace.edits = resumes, []
        workspace.look_alikes = np.array(look_alikes, np.int32)
        for step in self.steps:
            pretokens = step(pretokens, workspace)
        return pretokens

    @property
    def sought(self) -> list[bytes]:
        """What the added tokens look like in a text."""
        return [spelling for each in self._sought for spelling in each]

    @cached_property
    def cuts(self) -> Cuts:
        found = (row for each in self._sought for row in each.items())
        added = [(spelling, token) for spelling, (_, token) in found]
        with no_fork:
            if self._seams and self.pipeline.split == Split("none"):
                return cuts_by_seams(self.pipeline, added, self._seams.joined.reshape(256, 256) > 0)
            return cuts_of(self.pipeline, added)

    def _spellings(self, is_normalized: bool) -> Sought:
        rows = [row for row in enumerate(self.pipeline.added) if row[1].normalized == is_normalized]
        texts = Pretokens.of_rows(Ragged.of_bytes([token.content.encode() for _, token in rows]))
        if is_normalized and rows:
            for normalizer in self._normalizers:
                texts = _normalized(normalizer, texts, Workspace())
            for step in self._prefixing(self.pipeline.prefix == EVERY):
                texts = step(texts, Workspace())
        return dict(zip(texts.rows().to_bytes(), rows, strict=True))

    def _finder(self, sought: Sought) -> Iterator[Step]:
        if sought:
            from bpestage.text.splitting.added_tokens import Finder

            yield Finder.of(sought).cut

    def _prefixing(self, is_wanted: bool) -> list[Step]:
        return [partial(_prefixed, self.pipeline.prefix)] if is_wanted else []


def _normalizers(pipeline: Pipeline) -> list[Normalizer]:
    if not (pipeline.normalize or pipeline.characters):
        return []
    from bpestage.text.normalize.forms import normalizer, replacer

    found: list[Normalizer] = [normalizer(pipeline.normalize).edits] if pipeline.normalize else []
    return [*found, replacer(METASPACE, " ").edits] if pipeline.characters else found


def _normalized(normalizer: Normalizer, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
    return _edited(
        pretokens, normalizer(pretokens.text, pretokens.bounds, pretokens.added), workspace
    )


def _prefixed(scheme: str, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
    """Put a space before stretches of text, as if a word had come before."""
    starts = pretokens.bounds[:-1]
    wanted = starts < pretokens.bounds[1:]
    wanted[pretokens.added] = False
    if workspace.resumes:
        wanted &= starts > 0
    if scheme == FIRST:
        wanted &= np.isin(np.arange(len(starts)), pretokens.firsts)
    at = starts[wanted]
    at = at if scheme == EVERY else at[pretokens.text[at] != SPACE]
    spaces = Ragged(np.full(len(at), SPACE, np.uint8), np.arange(len(at) + 1))
    return _edited(pretokens, Edits(at, at, spaces), workspace)


def _edited(pretokens: Pretokens, edits: Edits, workspace: Workspace) -> Pretokens:
    if not len(edits.starts):
        return pretokens
    workspace.edits.append((pretokens.text, edits))
    if len(workspace.look_alikes):  # Each follows its byte, past any space that is put before it.
        workspace.look_alikes = edits.moved(workspace.look_alikes + 1) - 1
    return pretokens._replace(
        text=edits.applied_to(pretokens.text), bounds=edits.moved(pretokens.bounds)
    )


def _step_of(split: Split) -> Step:
    if split.name != REGEX:
        return Scanner.of(split).cut
    from bpestage.text.splitting.by_regex import RegexCutter
    from bpestage.text.splitting.by_table import Machine

    try:
        return Machine.of(tables_of(split.pattern)).cut
    except Unsupported as construct:
        warn(
            f"the split {excerpt(split.regex)} has {construct}, so it runs through the `regex`"
            " package: on one core, and tens of times slower"
        )
        return RegexCutter(split).cut
