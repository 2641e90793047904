"""What more cores gain: one worker beside two, and an estimate for 16. Needs 25 GB of disk."""

import gzip
import json
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import cpu_times
from benchmarks.chats import chats_file
from benchmarks.datasets import renamed_linux
from benchmarks.measure import (
    BPESTAGE,
    DATA,
    HERE,
    REPEATS,
    THREADS,
    Run,
    corpus,
    fresh_project,
    heading,
    peer,
    process,
    require_equal,
    row,
    side_by_side,
    workflow,
)
from bpestage.corpus.paths import find_files
from tests import published

MANY_CORES = 16
OUTPUT = DATA / "threads"

_RECORD_CHARACTERS = 200_000
_GZIP_FILES = 64


def run() -> None:
    one_beside_two()
    estimates()


def one_beside_two() -> None:
    heading("Threads")
    model, records = published.own_file("gpt2"), renamed_linux(0)
    train = ["train", corpus("linux.txt"), "--vocab-size", 65536, "--split", "gpt2"]
    chats = [
        "encode",
        published.own_file("smollm2").parent,
        chats_file(50_000),
        "--chat",
        "messages",
    ]
    for work, arguments in [("Training on linux.txt", train), ("50,000 chats", chats)]:
        one, two = side_by_side(*(partial(_timed, arguments, n) for n in (1, 2)))
        row(f"{work} with one worker", one, "two", two)

    config = json.dumps({"datasets": {"d": {"tokenizer": str(model), "sources": str(records)}}})
    one, two, whole = side_by_side(
        *(partial(_timed, ["encode", model, records], n) for n in (1, 2)),
        lambda: workflow(fresh_project(config)),
    )
    row("Encoding 1.2 GB of JSON Lines with one worker", one, "two", two)
    row("That encoding as a workflow", whole, "the command", two)


def estimates() -> None:
    print(
        f"\n| Work | CPU seconds | Estimate for {MANY_CORES} cores | Gain | Lock: parent, workers |"
    )
    print("|---|---|---|---|---|")
    model, folder = published.own_file("gpt2"), _linux_as_records()
    encode, packed = ["encode", model], ["--shuffle", 7, "--pack", 2048]
    for work, arguments in [
        ("A dataset from one JSON Lines file", [*encode, folder / "once.jsonl"]),
        ("From ten times the data", [*encode, folder / "tenfold.jsonl"]),
        ("From one Parquet file", [*encode, folder / "once.parquet"]),
        (f"From {_GZIP_FILES} gzip files", [*encode, folder / "gzip-0"]),
        ("From ten times as many", [*encode, *sorted(folder.glob("gzip-*"))]),
        ("From linux/", [*encode, corpus("linux")]),
        ("From the JSON Lines, shuffled and packed", [*encode, folder / "once.jsonl", *packed]),
        ("Counting the gzip files", ["train", folder / "gzip-0", "--vocab-size", 1000]),
    ]:
        seconds = _estimate(partial(_command, arguments, MANY_CORES))
        shares = cpu_times.lock_shares(_command(arguments, THREADS))
        _print_estimate(work, *seconds, ", ".join(f"{each:.0%}" for each in shares if each))

    task = ["count_gigatoken", model, folder / "once.jsonl"]
    ours = process([*BPESTAGE, "count", model, folder / "once.jsonl", "--no-end-of-text"])
    require_equal(ours.output.split()[-1], peer(*task).output, "the number of tokens")
    seconds = _estimate(lambda: [sys.executable, "-P", HERE / "peers.py", *task])
    _print_estimate("gigatoken's `encode_files` of the JSON Lines", *seconds, "")
    for name in ("english.txt", "multi.txt"):
        batches = [sys.executable, "-P", HERE / "peers.py", "encode_batches", model, corpus(name)]
        share, _ = cpu_times.lock_shares(batches)
        print(f"| `encode_batch` of {name}, on threads | | | | {share:.0%} |")


def _command(arguments: list, threads: int) -> list:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    return [*BPESTAGE, *arguments, "--threads", threads, "-o", OUTPUT]


def _timed(arguments: list, threads: int) -> Run:
    return process(_command(arguments, threads))


def _estimate(command) -> tuple[float, float]:
    """The medians of all CPU seconds, and of the estimate."""
    runs = [cpu_times.watch(command(), RAYON_NUM_THREADS=str(MANY_CORES)) for _ in range(REPEATS)]
    total = statistics.median(sum(thread.seconds for thread in threads) for threads in runs)
    return total, statistics.median(map(cpu_times.estimate, runs))


def _print_estimate(work: str, total: float, estimate: float, locks: str) -> None:
    print(
        f"| {work} | {total:.1f} | {estimate:.2f} s | {total / estimate:.1f} | {locks} |",
        flush=True,
    )


def _linux_as_records() -> Path:
    """The start of each of Linux's files, in several formats."""
    folder = DATA / "records"
    if (folder / ".complete").exists():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "gzip-0").mkdir(parents=True)
    files = (Path(file.path) for file in find_files(corpus("linux")))
    texts = [file.read_text(errors="replace")[:_RECORD_CHARACTERS] for file in files]
    pq.write_table(pa.table({"text": texts}), folder / "once.parquet", row_group_size=500)
    lines = [json.dumps({"text": text}).encode() + b"\n" for text in texts]
    for name, copies in [("once", 1), ("tenfold", 10)]:
        with open(folder / f"{name}.jsonl", "wb") as output:
            output.writelines(lines * copies)
    for number in range(_GZIP_FILES):
        content = gzip.compress(b"".join(lines[number::_GZIP_FILES]), 6)
        (folder / f"gzip-0/{number:02}.jsonl.gz").write_bytes(content)
    for copy in range(1, 10):
        (folder / f"gzip-{copy}").symlink_to("gzip-0")
    (folder / ".complete").touch()
    return folder
