"""Counts the pre-tokens of batches of documents, on threads and within a memory budget."""

from collections.abc import Iterable
from itertools import chain, islice

from bpestage.core.budget import Budget
from bpestage.core.errors import InputError, excerpt
from bpestage.core.parallel import Pool
from bpestage.corpus.batches import Batch
from bpestage.text.counts.counter import Counter, Counts
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.splitting.splitter import Splitter


class Counting:
    """Counts the pre-tokens of batches. Threads may `add` at once: each fills its own counter."""

    def __init__(self, pipeline: Pipeline, budget: Budget) -> None:
        self.splitter = Splitter(pipeline)
        self._separators = [token.content.encode() for token in pipeline.added]
        self._budget = budget
        self._counters: list[Counter] = []
        self._pool = Pool(self._new_worker)

    def add(self, batch: Batch) -> None:
        with self._pool.borrow() as (counter, workspace):
            if batch.counts is None:
                documents, resumes = batch.to_learn_from
                counter.add(self.splitter.pretokens(documents, workspace, resumes))
            else:
                self._check_split(batch)
                counter.add_counts(Counts(batch.documents, batch.counts))
            self._check_budget(counter)

    def add_pretokens(self, pretokens: Pretokens) -> None:
        with self._pool.borrow() as (counter, _):
            counter.add(pretokens)
            self._check_budget(counter)

    def finish(self) -> Counts:
        self._pool.idle.clear()
        total = self._counters.pop() if self._counters else Counter()
        while self._counters:
            total.add_counts(self._counters.pop().counts())
            self._check_budget(total)
        return total.counts().without(self._separators)

    def _new_worker(self) -> tuple[Counter, Workspace]:
        counter = Counter()
        self._counters.append(counter)
        return counter, Workspace()

    def _check_budget(self, counter: Counter) -> None:
        memory = sum(each.memory for each in {counter, *self._counters})
        self._budget.check_counting(memory, counter.distinct + counter.distinct_bytes)

    def _check_split(self, batch: Batch) -> None:
        pipeline, other = self.splitter.pipeline, batch.counted_with
        if other not in (None, pipeline.signature):
            label = Split.of_pattern(other).label if other and other[:2] != '["' else excerpt(other)
            raise InputError(
                f"{batch.sources[0]}: it was counted with the split {label},"
                f" not {pipeline.label}; set `split`, `normalize` and `layout` to match"
            )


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
