"""Estimates a command's time on many cores from its threads' CPU times. It needs Linux."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 0.005
_SAMPLES_PER_SECOND = 200


@dataclass
class Thread:
    process: int
    first_seen: float
    last_seen: float = 0
    seconds: float = 0


def watch(command: list, **env: str) -> list[Thread]:
    """Run a command, and return its threads and those of its descendants. The first is its own."""
    threads: dict[str, Thread] = {}
    words = list(map(str, command))
    with subprocess.Popen(words, env=os.environ | env, stdout=subprocess.DEVNULL) as running:
        while running.poll() is None:
            _look_at(running.pid, threads, time.monotonic())
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    if running.returncode:
        raise SystemExit(f"{words} failed")
    return list(threads.values())


def _look_at(process: int, threads: dict[str, Thread], now: float) -> None:
    with suppress(OSError):  # It may end at any moment.
        for name in sorted(os.listdir(f"/proc/{process}/task"), key=int):
            task = Path(f"/proc/{process}/task/{name}")
            seconds = int((task / "schedstat").read_text().split()[0]) / 1e9
            thread = threads.setdefault(name, Thread(process, now))
            thread.seconds, thread.last_seen = seconds, now
            for child in (task / "children").read_text().split():
                _look_at(int(child), threads, now)


def estimate(threads: list[Thread]) -> float:
    """The first thread's seconds, plus those of the busiest other thread in each phase.

    Threads are of one phase if their lives overlap.
    """
    phases, end = [threads[0].seconds], 0.0
    for thread in sorted(threads[1:], key=lambda each: each.first_seen):
        if thread.first_seen > end:
            phases.append(0)
        phases[-1], end = max(phases[-1], thread.seconds), max(end, thread.last_seen)
    return sum(phases)


def lock_shares(command: list) -> tuple[float, float | None]:
    """The share of CPU time in which Python's lock is held: by the parent, and by its workers."""
    with tempfile.NamedTemporaryFile("r") as samples:
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
        spy += ["--subprocesses", "--format=raw", f"--rate={_SAMPLES_PER_SECOND}"]
        threads = watch([*spy, f"--output={samples.name}", "--", *command])
        locked = Counter()
        for stack, _, n in (line.rpartition(" ") for line in samples):
            locked[stack.count("process ") > 1] += int(n) / _SAMPLES_PER_SECOND
    parent = next(each.process for each in threads if each.process != threads[0].process)
    busy = Counter()
    for thread in threads:
        busy[thread.process != parent] += thread.seconds * (thread.process != threads[0].process)
    return locked[False] / busy[False], locked[True] / busy[True] if busy[True] else None
