"""Ten times Linux, many files, and how soon Ctrl-C stops a run. Needs 40 GB of disk."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.datasets import renamed_linux
from benchmarks.measure import (
    BPESTAGE,
    DATA,
    REPEATS,
    Run,
    corpus,
    fresh_project,
    heading,
    process,
    require_equal,
    row,
    side_by_side,
    workflow,
)

COPIES = 10
SETTLE_SECONDS = 2.1  # Younger files are digested again on each run.


def run() -> None:
    heading("Scale")
    _many_files()
    _a_million_files()
    _interruption()
    for copies in (1, 3, COPIES):
        _large(copies)


def _config(sources: list[Path], **options: object) -> str:
    paths = list(map(str, sources))
    tokenizer = {
        "corpus": paths,
        "vocab_size": 65536,
        "special_tokens": ["<|endoftext|>"],
        **options,
    }
    dataset = {"tokenizer": "t", "sources": paths, "end_of_text": "<|endoftext|>"}
    dataset |= {key: options[key] for key in options.keys() & {"include"}}
    return json.dumps({"tokenizers": {"t": tokenizer}, "datasets": {"d": dataset}})


def _many_files() -> None:
    empty = DATA / "empty-project"
    (empty / "config").mkdir(parents=True, exist_ok=True)
    (empty / "config/config.yaml").write_text("problems: []")
    extra = DATA / "edited.c"
    extra.write_text("int one;")
    project = fresh_project(_config([corpus("linux"), extra], include=["*.c", "*.h"]))
    row("The whole workflow on linux/'s 55,000 sources", workflow(project))
    time.sleep(SETTLE_SECONDS)
    workflow(project)
    idle, nothing = side_by_side(
        partial(workflow, project), partial(workflow, empty), repeats=max(REPEATS, 3)
    )
    row("The same with nothing to do", idle, "an empty workflow", nothing)
    extra.write_text("int two;")
    plan = workflow(project, "-n")
    require_equal(
        re.search(r"(?m)^count +(\d+)", plan.output + plan.errors)[1], "1", "recounted shards"
    )


def _a_million_files() -> None:
    folder = DATA / "million"
    if not (folder / "999/999.txt").exists():
        with open(corpus("linux.txt"), "rb") as text:
            for i in range(10**6):
                if not i % 1000:
                    (folder / f"{i // 1000:03}").mkdir(parents=True, exist_ok=True)
                (folder / f"{i // 1000:03}/{i % 1000:03}.txt").write_bytes(text.read(500))
    project = fresh_project(_config([folder]))
    time.sleep(SETTLE_SECONDS)
    row("Planning a million small files, reading each", workflow(project, "-n"))
    looking = "import os; [0 for d in os.scandir() for f in os.scandir(d) if not f.stat()]"
    again, floor = side_by_side(
        partial(workflow, project, "-n"), partial(process, [sys.executable, "-c", looking], folder)
    )
    row("Planning them again", again, "`scandir` and `stat`", floor)


def _large(copies: int) -> None:
    project = fresh_project(_config([renamed_linux(copy) for copy in range(copies)]))
    result = workflow(project)
    manifest = json.loads((project / "results/datasets/d/manifest.json").read_text())
    pretokens = pq.read_metadata(project / "results/tokenizers/t/counts.parquet").num_rows
    row(
        f"The whole workflow on {manifest['bytes'] / 1e9:.1f} GB,"
        f" {pretokens:,} distinct pre-tokens",
        result,
    )
    shutil.rmtree(project)


def _interruption() -> None:
    """The longest wait, over moments spread through a run."""
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    waits = []
    for delay in (0.5, 1.5, 2.2, 3, 4, 5, 7, 9):
        project = fresh_project(_config([corpus("linux.txt")]))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            [*BPESTAGE, "run"], cwd=project, start_new_session=True, **quiet
        ) as running:
            time.sleep(delay)
            os.killpg(running.pid, signal.SIGINT)
            started = time.perf_counter()
        waits.append(time.perf_counter() - started)
    row("From Ctrl-C to the exit, at worst of 8 moments", Run(max(waits)))
