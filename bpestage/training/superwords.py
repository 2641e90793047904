"""Learns tokens across words, from the text as the earlier merges encode it.

Nearly every line of text is distinct, so the engine could not hold them all. But a pair's count
only falls, and a pair that grows out of it is no commoner. So the text can be cut at each pair that
is rarer than the last merge will be, which leaves short fragments that recur.

The last merge's count has to be guessed. If the guess was too high, the merges so far are still
right, and another round continues from them.
"""

import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, Ragged, power_of_two
from bpestage.core.budget import Budget
from bpestage.core.errors import InputError
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.ids import Ids, get_id, ids_of, set_id
from bpestage.core.jit.intrinsics import shift_right, wrapping_multiply
from bpestage.core.parallel import Pool, ordered_map
from bpestage.core.progress import Advance
from bpestage.corpus.batches import Batch
from bpestage.text.counts.counter import Counter, Counts
from bpestage.text.counts.sampling import Share
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.splitting.splitter import Splitter
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.models.bpe import Bpe
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.growth import Growth
from bpestage.training.learning import Learning
from bpestage.training.merging import add_merges
from bpestage.training.mixture import Mixture
from bpestage.training.superword_settings import Superwords

_PAIRS_PER_TOKEN = 3  # For each token to learn, this many of the commonest pairs stay uncut.
_SLOTS_PER_TOKEN, _MOST_SLOTS = 256, 1 << 24


def learn_superwords(
    wanted: Superwords,
    corpus: Mixture,
    learning: Learning,
    budget: Budget,
    advance: Advance,
    growth: Growth,
) -> None:
    growth.split_by(wanted.pipeline.split)
    growth.allow(wanted.n_tokens)
    rarest = 1 << 62
    while growth.room and rarest > corpus.least_count:
        vocabulary = growth.vocabulary()
        # Pairs that share a slot are overcounted. That is safe: it only leaves a pair uncut.
        tally = np.zeros(min(power_of_two(_SLOTS_PER_TOKEN * growth.room), _MOST_SLOTS), np.int64)
        with tempfile.TemporaryFile() as file:
            for weight, rows in _encoded(corpus, vocabulary, wanted):
                _count_pairs(ids_of(rows.values), rows.offsets, weight, tally)
                for array in (np.array(weight), rows.values, rows.offsets.astype(np.int32)):
                    np.save(file, array)
            place = max(len(tally) - _PAIRS_PER_TOKEN * growth.room, 0)
            guess = int(np.partition(tally, place)[place])
            rarest = max(min(guess, rarest // 2), corpus.least_count)
            fragments = _fragments(file, (tally >= rarest).view(np.uint8), budget, corpus.threads)
        values, offsets = fragments.pretokens.values, fragments.pretokens.offsets
        tokens = Ragged(values.view(vocabulary.dtype), offsets // vocabulary.dtype.itemsize)
        counts = Counts(tokens, fragments.counts)
        add_merges(growth, counts, learning, budget, advance, rarest, wanted.max_words)


def _encoded(
    corpus: Mixture, vocabulary: Vocabulary, wanted: Superwords
) -> Iterator[tuple[int, Ragged]]:
    """Yield each batch's weight, and the tokens of each of its pre-tokens."""
    encoder, workspaces = (
        Encoder(vocabulary, model=Bpe(vocabulary, two_levels=True)),
        Pool(Workspace),
    )
    splitter, share = Splitter(wanted.pipeline), Share(wanted.sample, wanted.seed)

    def encode(batch: Batch) -> Ragged:
        if batch.counts is not None:
            raise InputError(f"{batch.sources[0]}: it holds counts, and `superwords` needs text")
        with workspaces.borrow() as workspace:
            documents, resumes = batch.to_learn_from
            pretokens = splitter.pretokens(documents, workspace, resumes)
            rows = encoder.encode_each(
                Pretokens(pretokens.text, pretokens.bounds, pretokens.firsts)
            )
        if not len(pretokens.added):
            return rows
        return rows.where(~np.isin(np.arange(len(rows)), pretokens.added))

    for part, weight in zip(corpus.parts, corpus.weights, strict=True):
        for rows in ordered_map(encode, share.marking(part.read(splitter.cuts)), corpus.threads):
            yield weight, rows


def _fragments(file: IO[bytes], is_common: Bytes, budget: Budget, threads: int) -> Counts:
    """Count the distinct runs of common pairs. Each run is stored as the raw bytes of its IDs."""

    def saved() -> Iterator[list[Array]]:
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            yield [np.load(file) for _ in range(3)]

    def cut(arrays: list[Array]) -> tuple[Pretokens, Int64s]:
        weight, ids, offsets = arrays
        kept, bounds = np.empty_like(ids), np.zeros(len(ids) // 2 + 2, np.int32)
        n = _cut_at_rare_pairs(ids_of(ids), offsets, is_common, ids_of(kept), bounds)
        bounds = bounds[: n + 1] * ids.itemsize
        return Pretokens(kept.view(np.uint8)[: bounds[n]], bounds, np.array([0, n])), np.full(
            n, weight
        )

    counter = Counter()
    for pretokens, weights in ordered_map(cut, saved(), threads):
        counter.add(pretokens, weights)
        budget.check_counting(counter.memory, 0)
    return counter.counts()


@inline
def _slot(ids: Ids, at: int, n_slots: int) -> int:
    pair = (get_id(ids, at) << 21) | get_id(ids, at + 1)
    return shift_right(wrapping_multiply(pair, 0x2545F4914F6CDD1D), 36) & (n_slots - 1)


@kernel
def _count_pairs(ids: Ids, offsets: Int64s, weight: int, tally: Int64s) -> None:
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1] - 1):
            tally[_slot(ids, at, len(tally))] += weight


@kernel
def _cut_at_rare_pairs(
    ids: Ids, offsets: Int32s, is_common: Bytes, kept: Ids, bounds: Int32s
) -> int:
    """Copy the fragments of two or more tokens, and return their number."""
    n = end = 0
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            set_id(kept, end, get_id(ids, at))
            end += 1
            if at + 1 == offsets[row + 1] or not is_common[_slot(ids, at, len(is_common))]:
                if end - bounds[n] > 1:
                    n += 1
                    bounds[n] = end
                end = bounds[n]
    return n
