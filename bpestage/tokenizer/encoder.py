"""The pre-token encoder: text to IDs, for any vocabulary, from any number of threads."""

import re
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from bpestage.bpe.ranks import NO_TOKEN
from bpestage.core.arrays import Array, Int32s, Ragged, Scratch
from bpestage.core.jit.ids import ids_of
from bpestage.core.lazy import cached_property
from bpestage.core.parallel import Pool
from bpestage.corpus.batches import Batch, Cuts
from bpestage.text.model_settings import UNIGRAM, WORDPIECE
from bpestage.text.splitting.by_seams import Seams
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.splitting.splitter import Splitter
from bpestage.tokenizer.models.bpe import SHORT_TEXT_BYTES, Bpe
from bpestage.tokenizer.pretoken_cache import COPIED_BYTES
from bpestage.tokenizer.pretoken_encoding import Worker
from bpestage.tokenizer.vocabulary import Vocabulary


class Model(Protocol):
    """Turns pre-tokens into IDs. All threads share a model, and each has a worker of its own."""

    @property
    def seams(self) -> Seams | None:
        """Where a pre-token can be cut without changing its IDs, if the model knows."""

    def new_worker(self) -> Worker: ...


def model_of(vocabulary: Vocabulary) -> Model:
    if vocabulary.pipeline.model.algorithm == UNIGRAM:
        from bpestage.tokenizer.models.unigram import Unigram

        return Unigram(vocabulary)
    if vocabulary.pipeline.model.algorithm == WORDPIECE:
        from bpestage.tokenizer.models.wordpiece import WordPiece

        return WordPiece(vocabulary)
    return Bpe(vocabulary)


class Encoder:
    """Encodes batches of documents with one vocabulary, and by default with its own model."""

    def __init__(
        self, vocabulary: Vocabulary, *, allow_special: bool = False, model: Model | None = None
    ) -> None:
        pipeline = vocabulary.pipeline if allow_special else vocabulary.pipeline.without_specials()
        own = model or model_of(vocabulary)
        self.splitter = Splitter(pipeline, own.seams)
        self._vocabulary, self.dtype = vocabulary, vocabulary.dtype
        self._added_ids = np.array(
            [vocabulary.added_ids[t.content] for t in pipeline.added], np.int32
        )
        self._workers = Pool(lambda: (own.new_worker(), Scratch(vocabulary.dtype)))
        self.workspaces = Pool(Workspace)

        # The fast path: functions that encode one short, plain document in a single call.
        self.short_bytes = -1
        self.short_encoders: Pool[Callable[[bytes], Array]]
        if isinstance(own, Bpe) and not own.has_two_levels and pipeline.is_one_scan:
            self.short_bytes = SHORT_TEXT_BYTES
            self.short_encoders = Pool(partial(own.short_encoder, *pipeline.split.scanned))
        signs = {re.escape(each[:2]) for each in self.splitter.sought}
        signs |= {rb"[\x80-\xff]"} if pipeline.normalizers or pipeline.model.characters else set()
        self.needs_more_steps = re.compile(b"|".join(signs)).search if signs else None

    @cached_property
    def cuts(self) -> Cuts:
        return self.splitter.cuts

    def encode(self, batch: Batch) -> Ragged:
        with self.workspaces.borrow() as workspace:
            return self._encode(self.pretokens(batch, workspace))

    def pretokens(self, batch: Batch, workspace: Workspace) -> Pretokens:
        resumes = batch.resumes_at > 0
        return self.splitter.pretokens(batch.documents, workspace, resumes, batch.look_alikes)

    def encode_each(self, pretokens: Pretokens) -> Ragged:
        """The IDs of each pre-token."""
        return self._encode(pretokens.apart())

    def encode_pretokens(self, pretokens: Ragged) -> Ragged:
        """Encode rows that are pre-tokens already."""
        portions = map(Pretokens.of_rows, pretokens.portions(1 << 22))
        return Ragged.joined(list(map(self.encode_each, portions)))

    def sizes(self, pretokens: Pretokens, ids: Ragged) -> Int32s:
        """How many bytes each ID from `encode_each` spells. The unknown token spells none."""
        vocabulary, model = self._vocabulary, self._vocabulary.pipeline.model
        sizes, added, bounds = vocabulary.sizes.take(ids.values), pretokens.added, pretokens.bounds
        if model.has_affixes:
            is_filled = ids.lengths > 0
            sizes -= len(model.prefix_bytes)
            sizes[ids.offsets[:-1][is_filled]] += len(model.prefix_bytes)
            sizes[ids.offsets[1:][is_filled] - 1] -= len(model.suffix_bytes)
            np.maximum(sizes, 0, out=sizes)
        if model.unknown:
            sizes[ids.values == vocabulary.unknown_id] = 0
        sizes[ids.offsets[added]] = bounds[added + 1] - bounds[added]
        return sizes

    def lost_bytes(self, batch: Batch, ids: Array) -> int:
        """Count the bytes that have no token, and so are dropped or became the unknown token."""
        vocabulary, model = self._vocabulary, self._vocabulary.pipeline.model
        if not vocabulary.lacks_bytes or (model.unknown and vocabulary.unknown_id not in ids):
            return 0
        if not (model.characters or model.has_affixes or model.unknown):
            present = bytes(np.flatnonzero(vocabulary.byte_ids != NO_TOKEN).tolist())
            if not batch.documents.values.tobytes().translate(None, present):
                return 0
        with self.workspaces.borrow() as workspace:
            pretokens = self.pretokens(batch, workspace)
            return len(pretokens.text) - int(
                self.sizes(pretokens, self.encode_each(pretokens)).sum()
            )

    def _encode(self, pretokens: Pretokens) -> Ragged:
        room = len(pretokens.text) + len(pretokens.added) + COPIED_BYTES
        offsets = np.empty(len(pretokens.firsts), np.int64)
        with self._workers.borrow() as (encode, scratch):
            out = scratch.at_least(room)
            encode(pretokens, self._added_ids, ids_of(out), offsets)
            return Ragged(out[: offsets[-1]].copy(), offsets)
