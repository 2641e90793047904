"""Counts the pre-tokens of batches of documents, on all cores and within a memory budget.

Each core fills a small counter of its own, and hands it over to the total when it is full. The
total is divided by hash, so that several threads can add to it at once.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from bpestage.core.arrays import Ragged
from bpestage.core.budget import Budget
from bpestage.core.errors import InputError, excerpt
from bpestage.core.parallel import Item, Pool, ordered_map
from bpestage.corpus.batches import Batch, Cuts
from bpestage.text.counts.counter import Counter, Counts
from bpestage.text.counts.drawing import Draw, Drawn, Sampler
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.splitting.splitter import Splitter

Taker = Callable[[Batch], None]

_PARTITIONS = 16
_ADDING_THREADS = 4  # No more partitions than this double their tables at the same time.


class Counting:
    """Counts pre-tokens. `cores` says how many threads or workers may `add` at once."""

    def __init__(self, pipeline: Pipeline, budget: Budget, cores: int = 1) -> None:
        self.splitter, self.cores = Splitter(pipeline), budget.counting_cores(cores)
        self._separators = [token.content.encode() for token in pipeline.added]
        self.budget, self._pool = budget, Pool(lambda: (Counter(), Workspace()))
        self._total: list[Counter] = []
        self._adding = threading.Lock()
        # What a full counter's partitions are given to. In a worker, it sends them to the parent.
        self.hand_over: Callable[[list[Counts]], None] = self._add_to_total

    def add(self, batch: Batch) -> None:
        with self._pool.borrow() as (counter, workspace):
            if batch.counts is None:
                documents, resumes = batch.to_learn_from
                counter.add(self.splitter.pretokens(documents, workspace, resumes))
            else:
                self._check_split(batch)
                counter.add_counts(Counts(batch.documents, batch.counts))
            self._make_room(counter)

    def add_pretokens(self, pretokens: Pretokens) -> None:
        with self._pool.borrow() as (counter, _):
            counter.add(pretokens)
            self._make_room(counter)

    def add_batches(
        self, batches: Iterable[Batch], sampler: Sampler, threads: int, also: Sequence[Taker] = ()
    ) -> int:
        """Count on threads, and give each batch to `also`. Returns the skipped records."""

        def add(batch: Batch) -> int:
            for take in (self.add, *also):
                take(batch)
            return len(batch.skipped)

        return sum(ordered_map(add, sampler.marking(batches), threads))

    def add_drawn(self, drawn: Drawn) -> None:
        list(ordered_map(self.add, drawn.batches, self.cores))

    def cuts_for(self, sampler: Sampler) -> Cuts:
        """Where documents may be cut. A draw makes its own cuts, so for a draw anywhere."""
        return np.ones((256, 256), bool) if isinstance(sampler, Draw) else self.splitter.cuts

    def finish(self) -> Counts:
        if 1 <= len(self._pool.idle) <= 2 and not self._total:  # One counter can be the total.
            first = self._pool.idle.pop()[0]
            for other, _ in _emptying(self._pool.idle):
                first.add_counts(other.counts())
            self._check_budget([first])
            return first.counts().without(self._separators)
        self.empty_counters()
        total, self._total = self._total or [Counter()], []
        parts = list(ordered_map(Counter.counts, _emptying(total), self.cores))
        counts = np.concatenate([part.counts for part in parts])
        joined = Counts(Ragged.joined([part.pretokens for part in parts]), counts)
        return joined.without(self._separators)

    @property
    def total_bytes(self) -> int:
        return sum(each.memory for each in self._total)

    def load_kernels(self) -> None:
        """Load the kernels now, so that workers need not each do so."""
        counter = Counter()
        counter.add(self.splitter.pretokens(Ragged.of_bytes([b"a b"]), Workspace()))
        counter.partitions(_PARTITIONS)

    def _make_room(self, counter: Counter) -> None:
        self._check_budget([counter])
        if counter.would_outgrow(self.budget.counter_bytes(self.cores)):
            self.hand_over(counter.partitions(_PARTITIONS))
            counter.clear()

    def empty_counters(self) -> None:
        for counter, _ in _emptying(self._pool.idle):
            self.hand_over(counter.partitions(_PARTITIONS))

    def _add_to_total(self, partitions: list[Counts]) -> None:
        def add(number: int) -> None:
            self._total[number].add_counts(partitions[number])

        with self._adding:
            self._total = self._total or [Counter() for _ in partitions]
            list(ordered_map(add, range(_PARTITIONS), min(self.cores, _ADDING_THREADS)))
            self._check_budget(self._total)

    def _check_budget(self, counters: list[Counter]) -> None:
        cells = sum(each.distinct + each.distinct_bytes for each in counters)
        self.budget.check_counting(sum(each.memory for each in counters), cells)

    def _check_split(self, batch: Batch) -> None:
        pipeline, other = self.splitter.pipeline, batch.counted_with
        if other not in (None, pipeline.signature):
            label = Split.of_pattern(other).label if other and other[:2] != '["' else excerpt(other)
            raise InputError(
                f"{batch.sources[0]}: it was counted with the split {label},"
                f" not {pipeline.label}; set `split`, `normalize` and `layout` to match"
            )


def _emptying(items: list[Item]) -> Iterator[Item]:
    """Take the items out of a list one by one, so that each is freed once it is used."""
    while items:
        yield items.pop()


def add_up(parts: Iterable[Counts], budget: Budget) -> Counts:
    parts = iter(parts)
    head = list(islice(parts, 2))
    if len(head) == 1:
        return head[0]
    total = Counter()
    for part in chain(head, parts):
        total.add_counts(part)
        budget.check_counting(total.memory, total.distinct + total.distinct_bytes)
    return total.counts()
