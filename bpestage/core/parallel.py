"""Threads for kernels, which release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Generic, TypeVar

from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import is_whole

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(wanted: int | None = None) -> int:
    """Return `wanted`, or if that is None, the number of cores that this process may use."""
    if wanted is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not is_whole(wanted) or wanted < 1:
        raise InputError(f"threads must be at least 1 and a whole number, not {excerpt(wanted)}")
    return wanted


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, on threads, with few items in flight.

    The threads end with the call, so a later fork does not lose any running threads.
    """
    items = iter(items)
    head = list(islice(items, 2 if threads > 1 else 0))
    if len(head) < 2:
        yield from map(work, chain(head, items))
        return
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[Result]] = deque(pool.submit(work, item) for item in head)
        head.clear()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class Pool(Generic[Item]):
    """Lends each thread its own working memory. It uses no lock, so it is safe across a fork."""

    def __init__(self, make: Callable[[], Item]) -> None:
        self._make = make
        self.idle: list[Item] = []

    def take(self) -> Item:
        """Take an idle item or make a new one. The caller puts it back into `idle`."""
        try:
            return self.idle.pop()
        except IndexError:
            return self._make()

    @contextmanager
    def borrow(self) -> Iterator[Item]:
        item = self.take()
        yield item
        self.idle.append(item)  # Skipped after an error, which may leave it half updated.
