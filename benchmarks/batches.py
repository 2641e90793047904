"""Lists of strings under today's tokenizers, cold and in fresh processes; and loading them."""

import statistics
import sys
from functools import partial
from pathlib import Path

import bpestage
from benchmarks.measure import (
    BPESTAGE,
    DATA,
    HERE,
    PEERS_PYTHON,
    REPEATS,
    THREADS,
    Run,
    corpus,
    heading,
    process,
    require_equal,
    row,
    side_by_side,
)
from tests import published

NAMES = ["gpt2", "llama3", "llama4", "qwen", "deepseek", "mistral"]
CORPORA = ["cpp", "english", "multi"]
PEERS = {"gigatoken": sys.executable, "snaptokens": sys.executable, "tokenizers": PEERS_PYTHON}


def run() -> None:
    heading("Lists of strings")
    ratios, loading = [], {}
    for name in NAMES:
        folder, own = _folder(name), published.own_file(name)
        file = own if own.name == "tokenizer.json" else folder / "tokenizer.json"
        peers = [peer for peer in PEERS if (name, peer) != ("mistral", "snaptokens")]
        for text in CORPORA:
            runs = (partial(timed, who, file, text) for who in ["bpestage", *peers])
            ours, *theirs = side_by_side(*runs, repeats=max(REPEATS, 3))
            for peer, other in zip(peers, theirs, strict=True):
                require_equal(ours.output, other.output, f"{name} on {text} with {peer}")
            fastest, peer = min(zip(theirs, peers, strict=True), key=lambda each: each[0].seconds)
            row(f"{name}, {text}", ours, peer, fastest)
            ratios += [ours.seconds / fastest.seconds] * (name != "mistral")
        loading[name] = file
    print(f"\nGeometric mean, without mistral: {statistics.geometric_mean(ratios):.2f}")
    heading("Short texts")
    runs = (
        partial(timed, who, loading["llama3"], "english", "lines")
        for who in ("bpestage", "gigatoken")
    )
    ours, theirs = side_by_side(*runs, repeats=max(REPEATS, 5))
    require_equal(ours.output, theirs.output, "lines")
    row("200,000 lines of english.txt, llama3", ours, "gigatoken", theirs)
    heading("Loading")
    for name, file in loading.items():
        contenders = [
            ("bpestage", file),
            ("bpestage", DATA / "published" / name),
            ("gigatoken", file),
        ]
        ours, own, theirs = side_by_side(
            *(partial(timed, *each) for each in contenders), repeats=max(REPEATS, 3)
        )
        row(f"{name}'s tokenizer.json", ours, "gigatoken", theirs)
        row(f"{name}'s model folder", own)
    _long_runs()


def _folder(name: str) -> Path:
    """Our export, which every contender reads where the publisher has no tokenizer.json."""
    folder = DATA / "published" / name
    bpestage.load(published.own_file(name), **published.OPTIONS.get(name, {})).save(folder)
    return folder


def timed(who: str, model: Path, text: str = "", *options: str) -> Run:
    """Of encoding the text, or without one, of loading."""
    command = [PEERS.get(who, sys.executable), "-P", HERE / "batch_peers.py", who, model]
    seconds, digest = process(
        [*command, *([corpus(f"{text}.txt"), *options] if text else [])]
    ).output.split()
    return Run(float(seconds), output=digest)


def _long_runs() -> None:
    heading("One long pre-token")
    source, output = DATA / "spaces.txt", DATA / "spaces.bin"
    for megabytes in (30, 120):
        source.write_bytes(b" " * (megabytes * 10**6))
        command = [*BPESTAGE, "encode", DATA / "published/llama3", source, "-o", output]
        row(
            f"`bpestage encode` of {megabytes} MB of spaces",
            process([*command, "--threads", THREADS]),
        )
