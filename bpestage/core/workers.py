"""Worker processes, for work that holds Python's lock.

Workers are forked, so they inherit the work and its data, and a user's script needs no `__main__`
guard. `multiprocessing` cannot start them: it refuses inside a daemon, such as a worker of
PyTorch's `DataLoader`.
"""

import gc
import mmap
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NoReturn, TypeVar

from bpestage.core.errors import InputError
from bpestage.core.lazy import no_fork

Item = TypeVar("Item")
Result = TypeVar("Result")

Connection = Any  # Of `multiprocessing.connection`, which is imported only when workers start.

# What a worker's message holds.
_RESULT, _ERROR, _CALL, _DONE = range(4)
_TICKET_BYTES = 8
_SECONDS_BETWEEN_LOOKS = 0.1


class Workers:
    """Up to `count` processes, which exist only during a call of `map`.

    With a count of 1, or a single item, the work runs in the calling process.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._parents_functions: list[Callable[[Any], object]] = []
        self._to_parent: Connection = None  # Set only within a worker.
        self._sending = threading.Lock()
        self._wanted = memoryview(mmap.mmap(-1, 8)).cast("q")  # The workers share this memory.
        self._wanted[0] = count

    def reduce_to(self, count: int) -> None:
        """Let all but `count` workers end after their current items. One always stays."""
        self._wanted[0] = min(self._wanted[0], max(count, 1))

    def in_parent(self, function: Callable[[Item], object]) -> Callable[[Item], None]:
        """Wrap a function so that a worker's calls of it are carried out by the parent."""
        number = len(self._parents_functions)
        self._parents_functions.append(function)

        def call(argument: Item) -> None:
            if self._to_parent:
                self._send(_CALL, number, argument)
            else:
                function(argument)

        return call

    def map(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        take: Callable[[Result], object] = lambda _: None,
        at_exit: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """Return `work(item)` for each item, or raise the error of the first item that fails.

        The parent passes each result to `take` as soon as those before it have arrived. A forked
        worker calls `at_exit` after its last item, to hand over what it has gathered.
        """
        results = []
        with ExitStack() as cleanup:
            arriving = map(work, items)
            if (count := min(self.count, len(items))) > 1:
                life = partial(self._work_through, work, items, at_exit, _Tickets(cleanup))
                started = [self._fork(partial(life, rank), cleanup) for rank in range(count)]
                arriving = self._results(dict(started))  # type: ignore[assignment]
            for result in arriving:
                take(result)
                results.append(result)
        return results

    def _fork(self, life: Callable[[], None], cleanup: ExitStack) -> tuple[Connection, "_Process"]:
        from multiprocessing.connection import Pipe

        parent = os.getpid()
        # Under `no_fork`, no other child gets the writer, so the pipe closes if this worker dies.
        with no_fork, ExitStack() as restore, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # About forking beside threads.
            reader, writer = Pipe(duplex=False)
            cleanup.enter_context(reader)
            restore.enter_context(writer)
            # Workers never see Ctrl-C. The parent does, and ends them.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            if not (pid := os.fork()):
                no_fork.release()
                self._to_parent = writer
                _live_and_exit(life, parent)
            cleanup.callback((process := _Process(pid)).end)
        return reader, process

    def _work_through(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        at_exit: Callable[[], object],
        tickets: "_Tickets",
        rank: int,
    ) -> None:
        try:
            while rank < self._wanted[0] and (number := tickets.draw()) < len(items):
                self._send(_RESULT, number, work(items[number]))
            number = len(items)
            at_exit()
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
            self._send(_ERROR, number, error)
        self._send(_DONE, 0, None)

    def _send(self, kind: int, number: int, value: object) -> None:
        with self._sending:
            self._to_parent.send((kind, number, value))

    def _results(self, running: dict[Connection, "_Process"]) -> Iterator[Any]:
        from multiprocessing.connection import wait

        early: dict[int, tuple[int, Any]] = {}  # Outcomes that came before their turn.
        due = 0
        while running:
            ready: list[Connection] = wait(list(running))
            for reader in ready:
                try:
                    kind, number, value = reader.recv()
                except (EOFError, OSError):
                    raise running[reader].loss() from None
                if kind == _DONE:
                    del running[reader]
                elif kind == _CALL:
                    self._parents_functions[number](value)
                else:
                    early[number] = kind, value
            while due in early:
                kind, value = early.pop(due)
                if kind == _ERROR:
                    raise value
                yield value
                due += 1


class _Tickets:
    """Deals out the numbers 0, 1, 2, ... among processes. A pipe holds the next one."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._reader, self._writer = os.pipe()
        cleanup.callback(os.close, self._reader)
        cleanup.callback(os.close, self._writer)
        os.write(self._writer, bytes(_TICKET_BYTES))

    def draw(self) -> int:
        number = int.from_bytes(os.read(self._reader, _TICKET_BYTES))
        os.write(self._writer, (number + 1).to_bytes(_TICKET_BYTES))
        return number


class _Process:
    def __init__(self, pid: int) -> None:
        self._pid, self._status = pid, 0

    def end(self) -> None:
        if pid := self._pid:
            # A program that ignores SIGCHLD has no children to wait for.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                self._status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            self._pid = 0

    def loss(self) -> ChildProcessError:
        """The error for a worker that has ended before its work did."""
        self.end()
        cause = f" by {signal.strsignal(-self._status)!r}" if self._status < 0 else ""
        return ChildProcessError(
            f"a worker process was ended{cause}; if memory ran out, use fewer threads"
        )


def _live_and_exit(life: Callable[[], None], parent: int) -> NoReturn:
    """Run a worker. It never returns into the parent's code, and runs none of its clean-ups."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    try:
        gc.freeze()  # The parent's garbage may own files or GPU memory, which it will free itself.
        threading.Thread(target=exit_with_parent, daemon=True).start()
        life()
    finally:
        os._exit(0)
