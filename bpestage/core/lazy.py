"""Work that is done on first use, in a process that may fork while another thread is doing it."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

# A fork waits for this lock. Hold it while importing or compiling: a child forked then would
# inherit their locks, held by a thread that does not exist in the child.
no_fork = threading.RLock()
os.register_at_fork(
    before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release
)


class cached_property(Generic[Value]):
    """Like `functools.cached_property`, without the lock that it takes before Python 3.12."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, _: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
