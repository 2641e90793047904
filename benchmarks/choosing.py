"""The time of a sweep, and which design of a tokenizer gives the best language model on code."""

import json
import os
import subprocess

from benchmarks.measure import HERE, THREADS, corpus, fresh_project, workflow

TOKENS = int(os.environ.get("BENCH_TOKENS", 2_000_000))
SIZE, N_SUPERWORDS = 8192, 1600  # The preset alone takes 5,842 IDs.
UNCAPPED = {"max_token_words": 0, "superwords_across": ["digits", "lines"]}
DESIGNS = {
    "cl100k": {},
    "gpt2": {"split": "gpt2"},
    "code": {"split": "code"},
    "preset": {"split": "code", "layout": "cpp"},
    "superwords": {"superwords": N_SUPERWORDS},
    "uncapped": {"superwords": N_SUPERWORDS, **UNCAPPED},
}


def run() -> None:
    _sweep()
    _language_models()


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


def _language_models() -> None:
    cpp, linux = corpus("cpp"), corpus("linux")
    text = {
        "corpus": [str(cpp / "boost"), *(str(linux / name) for name in ("fs", "kernel", "net"))],
        "include": ["*.c", "*.h", "*.hpp", "*.ipp"],
        "exclude": ["typeof", "preprocessed"],  # These parts of Boost are generated.
    }
    comparison = {
        "tokenizers": list(DESIGNS),
        "holdout": {name: str(cpp / name) for name in ("eigen3", "cub", "thrust")},
        "language_model": {**text, "size": "tiny", "tokens": TOKENS, "seeds": 2},
    }
    entries = {name: {**text, "vocab_size": SIZE, **keys} for name, keys in DESIGNS.items()}
    project = fresh_project(json.dumps({"tokenizers": entries, "comparisons": {"c": comparison}}))
    bpestage = HERE.parent / ".venv-torch/bin/bpestage"
    print("\n## Language models\n", flush=True)
    # One thread for each training is more efficient than two.
    run = ["run", "comparisons", f"--cores={THREADS}", "--set-threads", "train_language_model=1"]
    for arguments in (run, ["inspect", "results/comparisons/c"]):
        subprocess.run([bpestage, *arguments], cwd=project, check=True)
