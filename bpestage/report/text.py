"""What an evaluation wants to know of its text, whatever the tokenizer."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bpestage.arrays import Array
from bpestage.corpus.batches import Batch
from bpestage.counts.counter import Counts
from bpestage.counts.counting import Counting
from bpestage.design.comments import Lexer
from bpestage.design.identifiers import commonest, identifiers_in
from bpestage.inputs.budget import Budget
from bpestage.inputs.pipeline import Pipeline
from bpestage.inputs.splits import Split

_NUMBER = re.compile(rb"\d(?<!\w\d)\w*(?:[.']\d\w*)*")
_IDENTIFIERS = 3000
_EXCERPTS, _EXCERPT_LINES, _EXCERPT_BYTES = 3, 16, 1200


class Text(NamedTuple):
    batch: Batch
    regions: dict[str, Array]  # Start and end of each stretch, in the joined documents.
    identifiers: list[tuple[str, int]]
    excerpts: list[tuple[str, bytes]]

    @classmethod
    def of(cls, batch: Batch) -> "Text":
        documents, starts = batch.documents.to_bytes(), batch.documents.offsets.tolist()
        placed = list(zip(starts, documents, strict=False))
        numbers = [
            start + at
            for start, data in placed
            for match in _NUMBER.finditer(data)
            for at in match.span()
        ]
        std_lines = [start + at for start, data in placed for at in _std_lines(data)]
        comments = Lexer().comments(batch)
        regions = {
            "comments": comments,
            "numbers": np.reshape(numbers, (-1, 2)),
            "std": np.reshape(std_lines, (-1, 2)),
        }
        identifiers = commonest(
            identifiers_in(pieces_of(batch, Pipeline(split=Split("code")))), _IDENTIFIERS
        )
        return cls(batch, regions, identifiers, _excerpts(batch, documents, comments))


def pieces_of(batch: Batch, pipeline: Pipeline) -> Counts:
    counting = Counting(pipeline, Budget(1 << 30))  # The sample's size is the limit.
    counting.add(batch)
    return counting.finish()


def _std_lines(data: bytes) -> list[int]:
    bounds: list[int] = []
    end = 0
    while (at := data.find(b"std::", end)) >= 0:
        end = data.find(b"\n", at) + 1 or len(data)
        bounds += data.rfind(b"\n", 0, at) + 1, end
    return bounds


def _excerpts(batch: Batch, documents: list[bytes], comments: Array) -> list[tuple[str, bytes]]:
    """From the middle of documents, past their licences; those that are mostly code come first."""
    commented = np.append(0, np.cumsum(np.diff(comments)))[
        np.searchsorted(comments[:, 0], batch.documents.offsets)
    ]
    is_poor = [
        len(data) < 2 * _EXCERPT_BYTES or 2 * (after - before) > len(data)
        for data, (before, after) in zip(documents, pairwise(commented), strict=True)
    ]
    excerpts = []
    for i in sorted(range(len(documents)), key=is_poor.__getitem__)[:_EXCERPTS]:
        data = documents[i]
        start = data.rfind(b"\n", 0, len(data) // 2) + 1 if len(data) > _EXCERPT_BYTES else 0
        lines = data[start : start + _EXCERPT_BYTES].splitlines(keepends=True)
        excerpts.append((batch.sources[i], b"".join(lines[:_EXCERPT_LINES])))
    return excerpts
