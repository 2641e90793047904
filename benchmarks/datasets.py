"""Blending, shuffling and packing, beside plain encoding and datatrove. Needs 25 GB of disk."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import xxhash

from benchmarks.measure import (
    DATA,
    REPEATS,
    Run,
    corpus,
    fresh_project,
    heading,
    peer,
    require_equal,
    row,
    side_by_side,
    workflow,
)
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import find_files
from tests import published

_END = "<|endoftext|>"
_SHUFFLED = {"shuffle": 7, "formats": ["bin"]}
_ARRANGED = {"validation": 0.01, "shuffle": 7, "pack": {"length": 2048, "pad": _END}}


def run() -> None:
    heading("Datasets")
    model, results = str(published.own_file("gpt2")), DATA / "project/results/datasets/d"
    for name, sources, repeats in [
        ("1.2 GB", [renamed_linux(0)], REPEATS),
        ("1.2 GB in short documents", [_short_documents("short", 300_000)], REPEATS),
        ("12 GB", _ten_names(), 1),
    ]:
        build = partial(_build, model, sources)
        plain, blended, arranged = side_by_side(
            *(partial(build, each) for each in ({}, _blend(sources), _ARRANGED)), repeats=repeats
        )
        described = json.loads((results / "manifest.json").read_text())
        train = described["splits"]["train"]
        padding = train["padding"] / train["tokens"]
        facts = f"{described['documents']:,} documents, {padding:.3%} padding"
        row(f"Split, shuffle and pack {name}: {facts}", arranged, "plain encoding", plain)
        row(f"Deduplicate, blend and shuffle {name}", blended, "plain encoding", plain)

    _beside_datatrove(model, results)


def _blend(folders: list[Path]) -> dict:
    """Three sources, of one, one and two of each folder's files. The last is repeated."""
    parts = {"a": ("0", 0.3), "b": ("1", 0.2), "c": ("[23]", 0.5)}
    sources = {
        name: {"paths": [f"{folder}/{files}.jsonl" for folder in folders], "share": share}
        for name, (files, share) in parts.items()
    }
    size = sum(file.stat().st_size for folder in folders for file in folder.glob("*.jsonl"))
    # The budget is about all the tokens that the sources have.
    return {
        "sources": sources,
        "tokens": size // 2,
        "dedup": "exact",
        "min_tokens": 16,
        "shuffle": 7,
    }


def _beside_datatrove(model: str, results: Path) -> None:
    """On a tenth, since datatrove takes very long for the whole."""
    theirs, sources = DATA / "datatrove", _short_documents("tenth", 30_000)
    shutil.rmtree(theirs, ignore_errors=True)
    ours, datatrove = side_by_side(
        partial(_build, model, [sources], _SHUFFLED),
        partial(peer, "shuffle_datatrove", model, sources, theirs),
        repeats=1,
    )
    ends = np.cumsum(pq.read_table(results / "documents.parquet")["length"].to_numpy())
    merged = theirs / "merged/000_all.ds"
    require_equal(
        _documents(results / "tokens.bin", ends),
        _documents(merged, np.fromfile(f"{merged}.index", np.int64)),
        "the documents' tokens",
    )
    row("Encode and shuffle 120 MB to a flat file", ours, "datatrove", datatrove)


def _build(model: str, sources: list[Path], options: dict) -> Run:
    entry = {"tokenizer": model, "sources": list(map(str, sources)), "end_of_text": _END}
    return workflow(fresh_project(json.dumps({"datasets": {"d": entry | options}})))


def _documents(path: Path, ends: np.ndarray) -> list[int]:
    """Their digests, in an order that no shuffle changes. datatrove drops the empty ones."""
    documents = np.split(np.memmap(path, np.uint16, "r"), ends[:-1])
    return sorted(xxhash.xxh3_64_intdigest(each) for each in documents if len(each) > 1)


def _ten_names() -> list[Path]:
    links = [DATA / f"renamed/link-{i}" for i in range(10)]
    for link in (link for link in links if not link.exists()):
        link.symlink_to(renamed_linux(0))
    return links


def _short_documents(name: str, per_file: int) -> Path:
    """Linux in documents of 1,000 bytes, in four files."""
    folder = DATA / name
    if not (folder / ".complete").exists():
        folder.mkdir(exist_ok=True)
        with open(corpus("linux.txt"), "rb") as text:
            for part in range(4):
                with open(folder / f"{part}.jsonl", "w") as output:
                    for data in filter(None, (text.read(1000) for _ in range(per_file))):
                        output.write(json.dumps({"text": data.decode(errors="replace")}) + "\n")
        (folder / ".complete").touch()
    return folder


def renamed_linux(copy: int) -> Path:
    """Linux as JSON Lines, with its letters rotated, which renames every identifier."""
    folder = DATA / f"renamed/{copy}"
    if not (folder / ".complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        lower = bytes(range(97, 123))
        rotated = lower[copy:] + lower[:copy]
        table = bytes.maketrans(lower + lower.upper(), rotated + rotated.upper())
        files = find_files(corpus("linux"), Reading(include=("*.c", "*.h")))
        for part in range(4):
            with open(folder / f"{part}.jsonl", "w") as output:
                for file in files[part::4]:
                    text = Path(file.path).read_bytes().translate(table).decode(errors="replace")
                    output.write(json.dumps({"text": text}) + "\n")
        (folder / ".complete").touch()
    return folder
