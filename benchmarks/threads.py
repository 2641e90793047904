"""What more cores would gain: one thread beside two, and the share of work that no thread eases."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.datasets import renamed_linux
from benchmarks.measure import (
    BPESTAGE,
    DATA,
    HERE,
    THREADS,
    Run,
    corpus,
    fresh_project,
    heading,
    process,
    row,
    side_by_side,
    workflow,
)
from tests import published

MANY_CORES = 16
SAMPLES_PER_SECOND = 250
OUTPUT = DATA / "threads"


def run() -> None:
    heading("Threads")
    model, records = published.own_file("gpt2"), renamed_linux(0)
    train = ["train", corpus("linux.txt"), "--vocab-size", 65536, "--split", "gpt2"]
    one, two = side_by_side(*(partial(_command, train, n) for n in (1, 2)))
    row("Training on linux.txt with one thread", one, "two", two)

    encode = ["encode", model, records]
    config = json.dumps({"datasets": {"d": {"tokenizer": str(model), "sources": str(records)}}})
    one, two, whole = side_by_side(
        *(partial(_command, encode, n) for n in (1, 2)), lambda: workflow(fresh_project(config))
    )
    row("Encoding 1.2 GB of JSON Lines with one thread", one, "two", two)
    row("That encoding as a workflow", whole, "the command", two)

    print(f"\n| Work | Main thread | Workers with the lock | Speed-up on {MANY_CORES} cores |")
    print("|---|---|---|---|")
    _shares("Training on linux.txt", "train", corpus("linux.txt"))
    for name in ("english.txt", "multi.txt"):
        _shares(f"`encode_batch` of {name}", "batch", model, corpus(name))
    for name, source in [
        ("plain text", corpus("linux.txt")),
        ("JSON Lines", records),
        ("Parquet", _as_parquet(records)),
    ]:
        shutil.rmtree(OUTPUT, ignore_errors=True)
        _shares(f"A dataset from {name}", "dataset", model, source, OUTPUT)


def _command(arguments: list, threads: int) -> Run:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    return process([*BPESTAGE, *arguments, "--threads", threads, "-o", OUTPUT])


def _shares(work: str, task: str, *arguments: object) -> None:
    """Print the shares of CPU time that are serial. py-spy samples who holds Python's lock."""
    samples = DATA / "samples.txt"
    spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
    spy += ["--format=raw", f"--rate={SAMPLES_PER_SECOND}", f"--output={samples}", "--"]
    done = process([*spy, sys.executable, "-P", HERE / "serial_work.py", task, THREADS, *arguments])
    main, total = next(json.loads(line) for line in done.output.splitlines() if line[:1] == "[")
    stacks = (line.rpartition(" ") for line in samples.read_text().splitlines())
    locked = sum(int(n) for stack, _, n in stacks if "_worker (" in stack) / SAMPLES_PER_SECOND
    speed_up = total / (main + locked + (total - main - locked) / MANY_CORES)
    print(f"| {work} | {main / total:.0%} | {locked / total:.0%} | {speed_up:.1f} |", flush=True)


def _as_parquet(records: Path) -> Path:
    folder = DATA / "parquet"
    folder.mkdir(exist_ok=True)
    for source in records.glob("*.jsonl"):
        if not (table := folder / f"{source.stem}.parquet").exists():
            texts = [json.loads(line)["text"] for line in source.read_bytes().splitlines()]
            pq.write_table(pa.table({"text": texts}), table, row_group_size=1000)
    return folder
