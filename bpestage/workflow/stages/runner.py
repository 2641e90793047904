"""What every stage shares: its job, its log, atomic outputs and errors without tracebacks."""

import contextlib
import os
import re
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bpestage.core.code_digests import digest_code
from bpestage.core.errors import InputError, InputWarning, describe
from bpestage.corpus.options import Reading
from bpestage.corpus.sources import Source, Sources
from bpestage.workflow import stages
from bpestage.workflow.store.job import Job
from bpestage.workflow.store.store import LOGS_ARE_READ, Seal, Store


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

    def optional(self, name: str) -> Path | None:
        return self.input(name) if self.inputs.get(name) else None

    @property
    def sources(self) -> Sources:
        """The files of the job's shard."""
        return Sources(self.hints["shard"])

    @property
    def reading(self) -> Reading:
        return Reading(**self.settings["reading"])

    def check_sources(self, found: list[Source]) -> None:
        check_all_unchanged(self.sources, found)


def check_all_unchanged(planned: Sources, found: list[Source]) -> None:
    for digest, source in zip(planned.digests, found, strict=True):
        check_unchanged(source.path, digest, source.digest)


def check_unchanged(path: str, planned: str, found: str) -> None:
    """Raise if a file's digest is not the planned one, which the job's key stands for."""
    if planned != found:
        raise InputError(f"{path}: it changed during the run; run again")


def main(run: Callable[[Stage], str | None]) -> None:
    """Run a stage to build its job's folder. What `run` returns is its headline in the summary."""

    def build(store: Store, job: Job, threads: int, seal: Seal) -> None:
        inputs = {role: [store.root / path for path in paths] for role, paths in job.inputs.items()}
        with store.building(job, seal, threads) as folder:
            seal.headline = run(Stage(job.settings, job.hints, inputs, folder, threads)) or ""
            _check_code(job)  # Check again, since a stage imports some modules lazily.
            seal.seconds, seal.peak_mb = _usage()

    execute(build)


def execute(work: Callable[[Store, Job, int, Seal], None]) -> None:
    job_file, threads, log = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    store, seal = Store(job_file.parents[2]), Seal()
    # The seal keeps warnings for later runs, so this run's PYTHONWARNINGS must not hide them.
    warnings.simplefilter("default", InputWarning)
    warnings.showwarning = lambda message, *_, **__: seal.warnings.append(str(message))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        store.lock()
        job = store.load(f"{job_file.parent.name}/{job_file.stem}")
        _check_code(job)
        work(store, job, threads, seal)
        status, outcome = 0, f"done in {seal.seconds:.2f} s and {seal.peak_mb} MiB"
    except (InputError, OSError, MemoryError) as error:
        status, outcome = 2, f"bpestage: {_cause(error, store)}"
    except KeyboardInterrupt:
        status, outcome = 130, "interrupted"
    except Exception:
        status, outcome = 1, f"bpestage: {traceback.format_exc()}"
    _report([*(f"bpestage: warning: {each}" for each in seal.warnings), outcome], log)
    sys.exit(status)


def _check_code(job: Job) -> None:
    """Raise if our code has changed since the job was planned, as it may in a long queue."""
    if digest_code(f"{stages.__name__}.{job.stage}") != job.code:
        raise InputError(
            f"bpestage's code changed after the job {job.stage} was planned; run again"
        )


def _cause(error: Exception, store: Store) -> str:
    message = describe(error)
    is_damage = message.startswith(str(store.root)) and "run again" not in message
    return f"{message}; run again to rebuild it" if is_damage else message


def _report(lines: list[str], log: Path) -> None:
    """Write the lines to the log. Also print errors and warnings, unless our logger will."""
    try:
        log.write_text("\n".join(lines) + "\n", "utf-8", errors="backslashreplace")
        if os.environ.get(LOGS_ARE_READ):
            return
    except OSError as error:
        lines.append(f"bpestage: {describe(error)}")
    sys.stderr.writelines(f"{line}\n" for line in lines if line.startswith("bpestage: "))


def _usage() -> tuple[float, int]:
    """The stage's seconds and peak MiB. `ru_maxrss` would include the parent's memory on Linux."""
    with contextlib.suppress(OSError):
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return round(time.monotonic() - stages.started, 2), int(peak[1]) >> 10 if peak else 0
    return round(time.monotonic() - stages.started, 2), 0
