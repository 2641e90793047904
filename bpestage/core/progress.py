"""Progress bars, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]


def ignore(_: int) -> None:
    pass


@contextmanager
def bar(label: str, total: int | None, unit: str) -> Iterator[Advance]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield ignore
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False) as progress:
        yield progress.update
