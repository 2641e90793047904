"""Works through batches on threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from bpestage.core.errors import InputError
from bpestage.core.parallel import Result, ordered_map
from bpestage.corpus.batches import Batch, PendingBatch


def feed(
    batches: Iterable[PendingBatch], takers: Sequence[Callable[[Batch], None]], threads: int
) -> int:
    """Give every batch to each taker, in any order. Returns the number of skipped records."""

    def give(pending: PendingBatch) -> int:
        batch = pending()
        for take in takers:
            take(batch)
        return len(batch.skipped)

    return sum(ordered_map(give, batches, threads))


def encode_all(
    encode: Callable[[Batch], Result], batches: Iterable[PendingBatch], threads: int
) -> Iterator[tuple[Batch, Result]]:
    """Encode the batches on threads, and yield each batch with its result, in order."""

    def work(pending: PendingBatch) -> tuple[Batch, Result]:
        batch = pending()
        if batch.counts is not None:
            raise InputError(f"{batch.sources[0]}: it holds counts, and no documents to encode")
        return batch, encode(batch)

    return ordered_map(work, batches, threads)
