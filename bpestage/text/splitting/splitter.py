"""Runs a pipeline's steps, to turn documents into pre-tokens."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bpestage.core.arrays import Ragged
from bpestage.core.errors import excerpt, warn
from bpestage.core.jit import prepacked
from bpestage.core.lazy import cached_property, no_fork
from bpestage.corpus.batches import Cuts
from bpestage.text.model_settings import MARKED, METASPACE
from bpestage.text.normalize.edits import Edits
from bpestage.text.patterns.tables import tables_of
from bpestage.text.patterns.tree import Unsupported
from bpestage.text.pipeline import EVERY, FIRST, AddedToken, Pipeline
from bpestage.text.splits import REGEX, Split
from bpestage.text.splitting.by_seams import Seams
from bpestage.text.splitting.characters import SPACE
from bpestage.text.splitting.cuts import cuts_by_seams, cuts_of, sparing
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.splitting.scan import Scanner

if TYPE_CHECKING:
    from bpestage.text.normalize.steps import Normalizer

Step = Callable[[Pretokens, Workspace], Pretokens]
Sought = dict[bytes, tuple[int, AddedToken]]  # By spelling: a token's number, and the token.


class Splitter:
    """A pipeline, compiled into steps.

    The order is that of the tokenizers library: added tokens, the normalizers, normalized added
    tokens, and then the splits.
    """

    def __init__(self, pipeline: Pipeline, seams: Seams | None = None) -> None:
        self.pipeline, self._seams = pipeline, seams
        early, late = _around_the_prefix(pipeline)
        marking = _marking(pipeline)
        self._late_marking = marking if pipeline.marks_spaces_late else []
        self._normalizers = _normalizers(pipeline) + ([] if self._late_marking else marking)
        self._sought = [self._spellings(is_normalized) for is_normalized in (False, True)]
        self.steps: list[Step] = [
            *self._finder(self._sought[0]),
            *(partial(_normalized, normalizer) for normalizer in self._normalizers),
            *self._prefixing(pipeline.prefix == EVERY),
            *self._finder(self._sought[1]),
            *map(_step_of, early),
            *(partial(_normalized, normalizer) for normalizer in self._late_marking),
            *self._prefixing(pipeline.prefix not in ("", EVERY)),
            *map(_step_of, late),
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
        workspace.document_starts = documents.offsets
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
        pipeline, (early, _) = self.pipeline, _around_the_prefix(self.pipeline)
        added = [(text, token) for each in self._sought for text, (_, token) in each.items()]
        spared = sparing(added, starts_matter=bool(pipeline.prefix or pipeline.rewrites))
        with no_fork:
            if self._seams and pipeline.split == Split("none"):
                cuts = cuts_by_seams(self._seams.joined.reshape(256, 256) > 0)
            else:  # A cut must not fall where the prefix could go between an early split's parts.
                cuts = cuts_of(Split.chained(early) if early else pipeline.split)
            for normalizer in reversed(self._normalizers + self._late_marking):
                cuts = normalizer.cuts_before(cuts & spared)
        return cuts & spared

    def _spellings(self, is_normalized: bool) -> Sought:
        return {text: row for text, row in self.as_sought(is_normalized) if text}

    def as_sought(self, is_normalized: bool) -> Iterator[tuple[bytes, tuple[int, AddedToken]]]:
        """Yield the spelling of each added token that has this flag, with its number and itself."""
        pipeline = self.pipeline
        rows = [row for row in enumerate(pipeline.added) if row[1].normalized == is_normalized]
        texts = Pretokens.of_rows(Ragged.of_bytes([token.content.encode() for _, token in rows]))
        steps: list[Step] = []
        if is_normalized and pipeline.model.follows_sentencepiece:
            steps = [
                partial(_normalized, each) for each in _marking(pipeline) if not self._late_marking
            ]
        elif is_normalized:
            steps = [partial(_normalized, each) for each in self._normalizers]
            steps += self._prefixing(pipeline.prefix == EVERY)
        for step in steps if rows else ():
            texts = step(texts, Workspace())
        return zip(texts.rows().to_bytes(), rows, strict=True)

    def _finder(self, sought: Sought) -> Iterator[Step]:
        if sought:
            from bpestage.text.splitting.added_tokens import Finder

            yield prepacked(Finder.of(sought)).cut

    def _prefixing(self, is_wanted: bool) -> list[Step]:
        return [partial(_prefixed, self.pipeline)] if is_wanted else []


def _around_the_prefix(pipeline: Pipeline) -> tuple[list[Split], list[Split]]:
    """The split's steps before the prefix, and those after it."""
    steps, n_early = pipeline.split.steps, pipeline.early_splits
    return (steps[:n_early], steps[n_early:]) if n_early else ([], pipeline.split.scanned)


def _normalizers(pipeline: Pipeline) -> list["Normalizer"]:
    if not pipeline.normalizers:
        return []
    from bpestage.text.normalize.steps import compiled

    *steps, last = pipeline.normalizers
    is_seen = pipeline.early_splits or any(token.normalized for token in pipeline.added)
    if pipeline.model.spelling == MARKED and last.get("content") == METASPACE and not is_seen:
        last = {**last, "content": " "}  # The same in the end, but a text can be cut at spaces.
    return [each for step in (*steps, last) for each in compiled(step)]


def _marking(pipeline: Pipeline) -> list["Normalizer"]:
    """The step that makes a metaspace in the text equal to a space, as it is in the tokens."""
    if pipeline.model.spelling != MARKED:
        return []
    from bpestage.text.normalize.forms import replacer

    return [replacer(METASPACE, " ")]


def _normalized(normalizer: "Normalizer", pretokens: Pretokens, workspace: Workspace) -> Pretokens:
    return workspace.edit(pretokens, normalizer.edits(pretokens, workspace))


def _prefixed(pipeline: Pipeline, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
    """Put a space before stretches of text, as if a word had come before."""
    at, _ = pretokens.texts()
    if pipeline.prefix == FIRST:
        spans = np.column_stack([at, at + 1]).astype(np.int64)
        workspace.trace_back(spans)
        at = at[np.isin(spans[:, 0], workspace.document_starts[int(workspace.resumes) :])]
    elif workspace.resumes and not pipeline.early_splits:
        at = at[at > 0]
    at = at if pipeline.prefix == EVERY else at[pretokens.text.take(at) != SPACE]
    return workspace.edit(pretokens, Edits.alike(at, at, b" "))


def _step_of(split: Split) -> Step:
    if split.name != REGEX:
        return Scanner.of(split).cut
    from bpestage.text.splitting.by_regex import RegexCutter
    from bpestage.text.splitting.by_table import Machine

    try:
        machine = Machine.of(tables_of(split.pattern), split.over_bytes)
        return machine.cut_without_gaps if split.drops_gaps else machine.cut
    except Unsupported as construct:
        warn(
            f"the split {excerpt(split.regex)} has {construct}, so it runs through the `regex`"
            " package: on one core, and tens of times slower"
        )
        return RegexCutter(split).cut
