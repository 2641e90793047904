"""The callback by which long work reports its progress."""

from collections.abc import Callable

Advance = Callable[[int], object]


def ignore(_: int) -> None:
    pass
