"""The properties of an evaluation's text that do not depend on the tokenizer."""

import re
from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Ragged
from bpestage.core.budget import Budget
from bpestage.corpus.batches import Batch
from bpestage.evaluation.report.identifiers import Identifiers
from bpestage.evaluation.report.intervals import Bootstrap
from bpestage.text.counts.counter import Counts
from bpestage.text.counts.counting import Counting
from bpestage.text.pipeline import Pipeline
from bpestage.training.design.comments import Lexer

_NUMBER = re.compile(rb"\d(?<!\w\d)\w*(?:[.']\d\w*)*")
_CODE_LINE = re.compile(rb"[;{]\r?$|^#(?:include|define|endif)\b", re.MULTILINE)
_CODE_SHARE = 0.1
_EXCERPTS, _EXCERPT_LINES, _EXCERPT_BYTES = 3, 16, 1200
_PASSAGE_CHARACTERS = 60


class Part(NamedTuple):
    documents: slice  # This part's range among the whole text's documents.
    sizes: Array  # The number of bytes in each document.
    words: Array  # The number of words in each document.
    bootstrap: Bootstrap
    excerpts: list[tuple[str, bytes]]

    @property
    def passage(self) -> bytes:
        """The start of the first excerpt, short enough for one line of a terminal."""
        start = self.excerpts[0][1].lstrip() if self.excerpts else b""
        text = start.decode(errors="surrogateescape")[:_PASSAGE_CHARACTERS]
        return text.encode(errors="surrogateescape")


class Text(NamedTuple):
    batch: Batch
    parts: dict[str, Part]
    regions: dict[str, Array]  # Start and end of each stretch, in the joined documents.
    identifiers: Identifiers

    @property
    def excerpts(self) -> list[tuple[str, str, bytes]]:
        """All excerpts, each as (part name, source, text)."""
        return [(name, *each) for name, part in self.parts.items() for each in part.excerpts]

    @classmethod
    def of(cls, samples: Mapping[str, Batch], may_quote: bool) -> "Text":
        """Analyze the samples.

        Excerpts and identifiers are collected only under `may_quote`. People share reports, so a
        report must not quote a training corpus, which may hold secrets.
        """
        batch = Batch(
            Ragged.joined([each.documents for each in samples.values()]),
            [source for each in samples.values() for source in each.sources],
        )
        documents, starts = batch.documents.to_bytes(), batch.documents.offsets.tolist()
        placed = list(zip(starts, documents, strict=False))
        numbers = [
            start + at
            for start, data in placed
            for match in _NUMBER.finditer(data)
            for at in match.span()
        ]
        is_code = np.repeat(
            [_is_code(each.documents) for each in samples.values()],
            [len(each.documents) for each in samples.values()],
        )
        std_lines = [
            start + at for start, data in compress(placed, is_code) for at in _std_lines(data)
        ]
        comments = Lexer().comments(batch)
        comments = comments[is_code[np.searchsorted(starts, comments[:, 0], "right") - 1]]
        regions = {
            "comments": comments,
            "numbers": np.reshape(numbers, (-1, 2)),
            "std": np.reshape(std_lines, (-1, 2)),
        }
        is_searched = np.repeat(is_code & may_quote, batch.documents.lengths)
        for start, end in comments.tolist() if may_quote else ():  # Their words are prose.
            is_searched[start:end] = False
        identifiers = Identifiers.of(batch.documents, is_searched)
        is_poor, words = _are_poor_examples(batch, comments), _words(batch.documents)
        parts, first, n_excerpts = {}, 0, max(_EXCERPTS // len(samples), 1) if may_quote else 0
        for name, sample in samples.items():
            own = slice(first, first + len(sample.documents))
            shown = first + np.argsort(is_poor[own], kind="stable")[:n_excerpts]
            excerpts = [(batch.sources[i], _excerpt(documents[i])) for i in shown]
            sizes = sample.documents.lengths
            parts[name] = Part(own, sizes, words[own], Bootstrap(len(sizes)), excerpts)
            first = own.stop
        return cls(batch, parts, regions, identifiers)


def pretokens_of(batch: Batch, pipeline: Pipeline) -> Counts:
    counting = Counting(pipeline, Budget(1 << 30))  # The sample's size is the limit.
    counting.add(batch)
    return counting.finish()


def _is_code(documents: Ragged) -> bool:
    """Whether enough lines of the text look like C or a relative, whose comments we recognize."""
    data = documents.values.tobytes()
    return len(_CODE_LINE.findall(data)) >= _CODE_SHARE * (data.count(b"\n") + 1)


def _std_lines(data: bytes) -> list[int]:
    bounds: list[int] = []
    end = 0
    while (at := data.find(b"std::", end)) >= 0:
        end = data.find(b"\n", at) + 1 or len(data)
        bounds += data.rfind(b"\n", 0, at) + 1, end
    return bounds


def _words(documents: Ragged) -> Array:
    """The number of words in each document, where ASCII whitespace separates words."""
    data = documents.values
    is_space = (data == ord(" ")) | ((data >= ord("\t")) & (data <= ord("\r")))
    may_start = np.append(True, is_space)
    may_start[documents.offsets] = True
    starts = np.flatnonzero(may_start[:-1] & ~is_space)
    return np.diff(np.searchsorted(starts, documents.offsets))


def _are_poor_examples(batch: Batch, comments: Array) -> Array:
    """The documents that are short, or mostly comments."""
    commented = np.append(0, np.cumsum(np.diff(comments)))[
        np.searchsorted(comments[:, 0], batch.documents.offsets)
    ]
    sizes = batch.documents.lengths
    return (sizes < 2 * _EXCERPT_BYTES) | (2 * np.diff(commented) > sizes)


def _excerpt(data: bytes) -> bytes:
    """A few lines from the middle of a document, past its licence. No character is cut."""
    start = data.rfind(b"\n", 0, len(data) // 2) + 1 if len(data) > _EXCERPT_BYTES else 0
    stop = start + _EXCERPT_BYTES
    while start + _EXCERPT_BYTES - 3 < stop < len(data) and data[stop] & 0xC0 == 0x80:
        stop -= 1
    return b"".join(data[start:stop].splitlines(keepends=True)[:_EXCERPT_LINES])
