"""The time of a sweep, and which design of a tokenizer gives the best language model.

`$BENCH_TRIALS` names the parts to run, such as "code prose".
"""

import json
import os
import subprocess
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.measure import HERE, THREADS, corpus, fresh_project, workflow

TOKENS = int(os.environ.get("BENCH_TOKENS", 2_000_000))
SIZE = 8192
N_FIXED = 5842 * SIZE // 65536  # The share of the IDs that the `cpp` preset has at its usual size.
DESIGNS = {"cl100k": {}, "lines": {"algorithm": "unigram", "split": "lines"}}


def run() -> None:
    trials = {"sweep": _sweep, "code": _code, "larger": _larger, "prose": _prose, "fixed": _fixed}
    for name in os.environ.get("BENCH_TRIALS", " ".join(trials)).split():
        trials[name]()


def _sweep() -> None:
    cpp = corpus("cpp")
    holdout = {"asio": str(cpp / "boost/asio"), "eigen": str(cpp / "eigen3")}
    sweep = {"split": ["cl100k", "code"], "superwords": [0, 6500], "vocab_size": [32768, 65536]}
    config = {
        "tokenizers": {"cpp": {"corpus": str(cpp), "holdout": holdout, "sweep": sweep}},
        "comparisons": {"pick": {"tokenizers": ["cpp"], "holdout": holdout}},
    }
    done = workflow(fresh_project(json.dumps(config)))
    print(f"\n## A sweep of eight candidates\n\n{done.seconds:.0f} s, {done.peak_mib:,.0f} MiB")


def _code() -> None:
    designs = {**DESIGNS, "none": {"algorithm": "unigram", "split": "none"}}
    _rank("Code", designs, _code_corpus(), _libraries(), TOKENS)


def _larger() -> None:
    designs = {name: {**keys, "vocab_size": 2 * SIZE} for name, keys in DESIGNS.items()}
    _rank("Code, with twice the IDs", designs, _code_corpus(), _libraries(), TOKENS, seeds=1)


def _prose() -> None:
    prose = corpus("prose")
    text, holdout = {"corpus": str(prose / "chapters")}, str(prose / "appendices")
    _rank("Prose, briefly", DESIGNS, text, holdout, TOKENS // 2)
    _rank("Prose", DESIGNS, text, holdout, 2 * TOKENS, seeds=1)


def _fixed() -> None:
    entry = {**_code_corpus(), "vocab_size": SIZE, "split": "code", "layout": "cpp"}
    project = fresh_project(json.dumps({"tokenizers": {"t": entry}}))
    workflow(project, audit := "results/tokenizers/t/audit.parquet")
    rows = pq.read_table(project / audit).sort_by([("count", "descending")]).to_pylist()
    tokens = [row["token"] for row in rows if row["verdict"] == "keep"]
    tokens = [each for token in tokens for each in _with_space_twin(token)][:N_FIXED]
    band = {"name": "commonest", "ids": [0, N_FIXED - 1], "tokens": tokens}
    (layout := Path(project.parent, "commonest.yaml")).write_text(json.dumps({"bands": [band]}))
    designs = {"code": {"split": "code"}, "fixed": {"split": "code", "layout": str(layout)}}
    _rank("Fixed tokens", designs, _code_corpus(), _libraries(), TOKENS // 2)


def _with_space_twin(token: str) -> list[str]:
    return [token, f" {token}"] if token.isidentifier() else [token]


def _code_corpus() -> dict:
    cpp, linux = corpus("cpp"), corpus("linux")
    return {
        "corpus": [str(cpp / "boost"), *(str(linux / name) for name in ("fs", "kernel", "net"))],
        "include": ["*.c", "*.h", "*.hpp", "*.ipp"],
        "exclude": ["typeof", "preprocessed"],  # These parts of Boost are generated.
    }


def _libraries() -> dict:
    folders = sorted(corpus("libraries").iterdir())
    return {folder.name.replace("+", "x"): str(folder) for folder in folders}


def _rank(
    title: str, designs: dict, text: dict, holdout: object, tokens: int, seeds: int = 2
) -> None:
    comparison = {
        "tokenizers": list(designs),
        "holdout": holdout,
        "language_model": {**text, "size": "tiny", "tokens": tokens, "seeds": seeds},
    }
    entries = {name: {**text, "vocab_size": SIZE, **keys} for name, keys in designs.items()}
    project = fresh_project(json.dumps({"tokenizers": entries, "comparisons": {"c": comparison}}))
    bpestage = HERE.parent / ".venv-torch/bin/bpestage"
    print(f"\n## {title}\n", flush=True)
    # One thread for each training is more efficient than two.
    run = ["run", "comparisons", f"--cores={THREADS}", "--set-threads", "train_language_model=1"]
    for arguments in (run, ["inspect", "results/comparisons/c"]):
        subprocess.run([bpestage, *arguments], cwd=project, check=True)
