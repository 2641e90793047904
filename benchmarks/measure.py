"""Timing processes and calls, and printing the comparison."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
DATA = Path(os.environ.get("BENCH_DATA", HERE / "data")).absolute()
REPEATS = int(os.environ.get("BENCH_REPEATS", 3))
BRIEF_REPEATS = 5 * REPEATS  # For work under a second, which one noisy moment can double.
THREADS = 2
BPESTAGE = [sys.executable, "-P", "-m", "bpestage"]
PEERS_PYTHON = HERE.parent / ".venv-peers/bin/python"  # Has tokenizers 1.0.

os.environ["RAYON_NUM_THREADS"] = str(THREADS)


@dataclass
class Run:
    seconds: float
    peak_mib: float = 0  # Of the largest process.
    output: str = ""
    errors: str = ""


def process(command: list, cwd: Path | None = None, stdin: Path | None = None, **env: str) -> Run:
    """Run a command from a small launcher, so that it inherits none of our peak memory."""
    with tempfile.NamedTemporaryFile("r") as usage, open(stdin or os.devnull) as source:
        launcher = [sys.executable, "-S", HERE / "launch.py", usage.name]
        done = subprocess.run(
            list(map(str, launcher + command)),
            cwd=cwd,
            stdin=source,
            capture_output=True,
            text=True,
            env=os.environ | env,
        )
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        seconds, peak_kib = map(float, usage.read().split())
    return Run(seconds, peak_kib / 1024, done.stdout.strip(), done.stderr)


def call(function: Callable[[], object]) -> Run:
    started = time.perf_counter()
    result = function()
    seconds = time.perf_counter() - started
    del result  # Freeing it is not part of the work.
    return Run(seconds)


def side_by_side(*contenders: Callable[[], Run], repeats: int = REPEATS) -> list[Run]:
    """Take turns, so that the machine's moods hit all alike. Gives median time and highest peak."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [
        Run(
            statistics.median(run.seconds for run in runs),
            max(run.peak_mib for run in runs),
            runs[-1].output,
            runs[-1].errors,
        )
        for runs in zip(*rounds, strict=True)
    ]


def workflow(folder: Path, *targets: str, **env: str) -> Run:
    return process([*BPESTAGE, "run", *targets, "--cores", THREADS], cwd=folder, **env)


def fresh_project(config: str) -> Path:
    folder = DATA / "project"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "config").mkdir(parents=True)
    (folder / "config/config.yaml").write_text(config)
    return folder


def corpus(name: str) -> Path:
    subprocess.run([HERE / "corpora.sh", DATA], check=True)
    return DATA / name


def require_equal(ours: object, theirs: object, what: str) -> None:
    if ours != theirs:
        raise SystemExit(f"the results differ: {what}")


def heading(title: str) -> None:
    print(f"\n## {title}\n\n| Work | bpestage | Peer | Peer's | Ratio of times |")
    print("|---|---|---|---|---|", flush=True)


def row(work: str, ours: Run, peer: str = "", theirs: Run | None = None) -> None:
    compared = f"{_figure(theirs)} | {ours.seconds / theirs.seconds:.2f}" if theirs else " | "
    print(f"| {work} | {_figure(ours)} | {peer} | {compared} |", flush=True)


def _figure(run: Run) -> str:
    scale, unit = (
        (1, "s") if run.seconds > 0.1 else (1e3, "ms") if run.seconds > 1e-4 else (1e6, "µs")
    )
    return f"{run.seconds * scale:.3g} {unit}" + f", {run.peak_mib:,.0f} MiB" * bool(run.peak_mib)


def peer(task: str, *arguments: object, python: object = sys.executable) -> Run:
    """Run a function of peers.py in a process of its own."""
    return process([python, "-P", HERE / "peers.py", task, *arguments])


def inside(run: Run) -> Run:
    """For a task that prints its own seconds, and then a digest of its result."""
    seconds, _, digest = run.output.partition(" ")
    return Run(float(seconds), output=digest)
