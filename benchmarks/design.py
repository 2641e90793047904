"""The `cpp` preset on real headers, with whole libraries held out: its quality and its speed."""

import json
import sys
from functools import partial
from pathlib import Path

from transformers import AutoTokenizer

import bpestage
from benchmarks.measure import (
    BRIEF_REPEATS,
    THREADS,
    Run,
    corpus,
    fresh_project,
    heading,
    inside,
    peer,
    process,
    require_equal,
    row,
    side_by_side,
    workflow,
)
from bpestage.corpus.paths import find_files
from bpestage.training.design.layout_yaml import read_layout
from bpestage.workflow.store.job import folder_of
from bpestage.workflow.store.store import Store

HELD_OUT = ["boost/asio", "boost/geometry", "boost/graph", "thrust"]


def run() -> None:
    cpp = corpus("cpp")
    common = {"corpus": str(cpp), "exclude": HELD_OUT, "vocab_size": 65536, "shard_bytes": 1 << 40}
    holdout = {"holdout": [str(cpp / name) for name in HELD_OUT], "evaluation_bytes": 1 << 26}
    entries = {
        "cpp": {
            **common,
            **holdout,
            "split": "code",
            "layout": "cpp",
            "compare": ["cl100k", "gpt2"],
        },
        "cl100k": common,
        "gpt2": {**common, "split": "gpt2"},
    }
    project = fresh_project(json.dumps({"tokenizers": entries}))
    workflow(project)
    folder = project / "results/tokenizers/cpp"
    _check(folder, holdout["holdout"])

    metrics = json.loads((folder / "metrics.json").read_text())
    print(f"\n## The cpp preset, on {metrics['text']['bytes']:,} held-out bytes\n")
    print("| Tokenizer | Bytes per token | Bits per byte of a bigram |\n|---|---|---|")
    for each in metrics["tokenizers"]:
        ratio, bits = each["bytes_per_token"]["overall"], each["bits_per_byte"]
        print(f"| {each['name']} | {ratio:.3f} | {bits:.3f} |")

    heading("The code split and the audit")
    code, gpt2 = side_by_side(
        *(partial(_encode, folder.with_name(name)) for name in ("cpp", "gpt2")),
        repeats=BRIEF_REPEATS,
    )
    row("`encode` cpp.txt, `code` split with the preset", code, "the gpt2 split", gpt2)
    store, audit = Store.holding(folder / "audit.json")
    _, combine = Store.holding(folder / "counts.parquet")
    audit, counting = (
        [audit.inputs["census"][0], audit.folder],
        [combine.inputs["shards"][0], combine.folder],
    )
    audited, counted = side_by_side(
        partial(_stages, store, audit), partial(_stages, store, counting)
    )
    row("The stages `census` and `audit` on cpp/", audited, "`count` and `combine`", counted)


def _check(folder: Path, held_out: list[str]) -> None:
    model, stock = bpestage.load(folder), AutoTokenizer.from_pretrained(folder)
    require_equal((model.vocab_size, len(stock)), (65536, 65536), "the size")
    texts = [Path(file.path).read_bytes().decode(errors="ignore") for file in find_files(held_out)]
    require_equal(
        [ids.tolist() for ids in model.encode_batch(texts)], stock(texts)["input_ids"], "IDs"
    )
    locked = read_layout(folder / "layout.lock.yaml")
    other = bpestage.train(
        corpus("english.txt"), 65536, split="code", layout=folder / "layout.lock.yaml"
    )
    for token, token_id in locked.fixed.items():
        require_equal(
            [each.encode(token).tolist() for each in (model, other)], [[token_id]] * 2, token
        )
    require_equal({len(model.encode(seed)) for seed in locked.seeds}, {1}, "the seeds")


def _encode(model: Path) -> Run:
    return inside(peer("encode_bpestage", model, corpus("cpp.txt")))


def _stages(store: Store, files: list[str]) -> Run:
    """Run the jobs that made these files again."""
    runs = []
    for job in (store.load(folder_of(file)) for file in files):
        arguments = [store.job_file(job.folder), THREADS, store.root / f"{job.folder}.log"]
        runs.append(
            process(
                [sys.executable, "-P", "-m", f"bpestage.workflow.stages.{job.stage}", *arguments]
            )
        )
    return Run(sum(run.seconds for run in runs), max(run.peak_mib for run in runs))
