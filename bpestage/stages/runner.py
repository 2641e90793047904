"""What every stage shares: its job, its log, atomic outputs and errors without tracebacks."""

import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bpestage.corpus.paths import reading_of
from bpestage.corpus.sources import Reading, Source
from bpestage.errors import InputError, describe
from bpestage.store.job import Job
from bpestage.store.store import Store


@dataclass(frozen=True)
class Stage:
    settings: dict[str, Any]
    hints: dict[str, Any]
    inputs: dict[str, list[Path]]
    folder: Path  # Where the outputs go.
    threads: int

    def input(self, name: str) -> Path:
        (path,) = self.inputs[name]
        return path

    @property
    def paths(self) -> list[str]:
        """The files of the job's shard."""
        return [path for path, _, _ in self.hints["sources"]]

    @property
    def reading(self) -> Reading:
        return reading_of(**self.settings["reading"])

    def check_sources(self, found: list[Source]) -> None:
        for (path, _, planned), source in zip(self.hints["sources"], found, strict=True):
            check_unchanged(path, planned, source.digest)


def check_unchanged(path: str, planned: str, found: str) -> None:
    """The job's key promises a content, so any other must not be stored under it."""
    if planned != found:
        raise InputError(f"{path}: it changed during the run; run again")


def main(run: Callable[[Stage], None]) -> None:
    def build(store: Store, job: Job, threads: int) -> None:
        inputs = {name: [store.root / file for file in files] for name, files in job.inputs.items()}
        with store.building(job) as folder:
            run(Stage(job.settings, job.hints, inputs, folder, threads))

    execute(build)


def execute(work: Callable[[Store, Job, int], None]) -> None:
    """Run the job whose log is the first argument, on as many threads as the second says."""
    log, threads = Path(sys.argv[1]), int(sys.argv[2])
    store, started = Store(log.parents[2]), time.monotonic()
    lines: list[str] = []

    def tell(message: str) -> None:
        lines.append(message)
        print(f"bpestage: {message}", file=sys.stderr)

    warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 0
    try:
        store.lock()
        work(store, store.load(f"{log.parent.name}/{log.stem}"), threads)
        lines.append(f"done in {time.monotonic() - started:.2f} s on {threads} thread(s)")
    except (InputError, OSError, MemoryError) as error:
        message = describe(error)
        is_damage = message.startswith(str(store.root)) and "run again" not in message
        tell(message + "; run again to rebuild it" * is_damage)
        status = 2
    except KeyboardInterrupt:
        lines.append("interrupted")
        status = 130
    except Exception:
        tell(traceback.format_exc())
        status = 1
    try:
        log.write_text("\n".join(lines) + "\n", "utf-8", errors="backslashreplace")
    except OSError as error:
        tell(describe(error))
    sys.exit(status)
