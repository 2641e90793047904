"""Training, as whole processes, beside the Rust trainers."""

import json
import shutil
from functools import partial
from pathlib import Path

import bpestage
from benchmarks import peers
from benchmarks.measure import (
    BPESTAGE,
    DATA,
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
from bpestage.text.splits import PATTERNS

MODEL, THEIRS = DATA / "model", DATA / "theirs.json"


def run() -> None:
    linux, cpp = corpus("linux.txt"), corpus("cpp.txt")
    heading("Training")
    config = "tokenizers: {t: {corpus: %s, vocab_size: 65536, split: gpt2, ties: huggingface}}"
    workflow(fresh_project(config % corpus("cpp/cub")))  # Compiles.

    ours, whole, theirs = side_by_side(
        partial(_train, linux, 65536, "gpt2", "huggingface"),
        lambda: workflow(fresh_project(config % linux)),
        partial(peer, "train_gigatoken", _separated(linux), 65536, THEIRS),
    )
    _require_same_merges("linux")
    row("`bpestage train`, linux.txt, 65,536, gpt2", ours, "gigatoken", theirs)
    row("The same through the workflow, report included", whole, "gigatoken", theirs)
    row("The same", whole, "the command", ours)

    ours, by_line, theirs = side_by_side(
        partial(_train, cpp, 32768, "gpt2", "huggingface"),
        partial(peer, "train_gigabpe", cpp, 32768, DATA / "gigabpe.json"),
        partial(peer, "train_gigatoken", _separated(cpp), 32768, THEIRS),
    )
    _require_same_merges("cpp")
    row("cpp.txt, 32,768, gpt2", ours, "gigatoken", theirs)
    row("The same (gigabpe cuts at lines, so its merges differ)", ours, "gigabpe", by_line)

    ours, theirs = side_by_side(
        partial(_train, cpp, 32768, "cl100k", "bytes"),
        partial(peer, "train_rustbpe", cpp, 32768, PATTERNS["cl100k"], THEIRS),
    )
    _require_same_merges("cl100k")
    row("cpp.txt, 32,768, cl100k", ours, "rustbpe", theirs)


def _train(path: Path, size: int, split: str, ties: str) -> Run:
    shutil.rmtree(MODEL, ignore_errors=True)
    options = ["--vocab-size", size, "--split", split, "--ties", ties, "--threads", THREADS]
    return process([*BPESTAGE, "train", path, *options, "-o", MODEL])


def _separated(path: Path) -> Path:
    """gigatoken counts in parallel only across its separator."""
    copy = path.with_suffix(".separated")
    if not copy.exists():
        with open(copy, "wb") as file:
            file.writelines(chunk + b"<|endoftext|>" for chunk in peers.chunks(path))
    return copy


def _require_same_merges(what: str) -> None:
    model = bpestage.load(MODEL)
    ours = [model.decode_bytes([token]).hex() for token in range(256, model.vocab_size)]
    require_equal(ours, json.loads(THEIRS.read_text()), what)
