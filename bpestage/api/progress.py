"""Progress bars on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from bpestage.core.progress import Advance, ignore


class Progress(NamedTuple):
    is_wanted: bool | None = None  # None shows bars only on a terminal.

    def tell(self, message: str) -> None:
        if self.is_wanted is not False:
            print(f"\r{message}" if sys.stderr.isatty() else message, file=sys.stderr, flush=True)

    @contextmanager
    def bar(self, label: str, total: int | None, unit: str) -> Iterator[Advance]:
        is_terminal = sys.stderr and sys.stderr.isatty()
        if not (is_terminal if self.is_wanted is None else self.is_wanted):
            yield ignore
            return
        from tqdm import tqdm

        with tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False) as bar:
            yield bar.update
