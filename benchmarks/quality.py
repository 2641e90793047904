"""Superwords and parity: what they gain, what each cap costs, and their speed."""

import json
from functools import cache, partial
from pathlib import Path

import numpy as np

import bpestage
from benchmarks.design import HELD_OUT
from benchmarks.measure import (
    BPESTAGE,
    DATA,
    THREADS,
    Run,
    corpus,
    heading,
    inside,
    peer,
    process,
    row,
    side_by_side,
)
from bpestage.core.arrays import Ragged
from bpestage.corpus.paths import find_files
from bpestage.text.splitting.splitter import Splitter
from bpestage.training.design.layout_yaml import read_layout

SIZE, N_SUPERWORDS = 65536, 13000
PRESET = {"split": "code", "layout": "cpp"}
OTHERS = [
    "eigen3",
    "cub",
    *(f"boost/{name}" for name in ["spirit", "math", "beast", "hana", "python", "log"]),
]
CAPS = {
    "All caps": {},
    "Any number of words": {"max_token_words": 0},
    "Across digits": {"superwords_across": ["digits"]},
    "Across lines": {"superwords_across": ["lines"]},
}


def run() -> None:
    _compression()
    _libraries()
    heading("Superwords and parity")
    _speed()
    _parity()


@cache
def _texts(*names: str) -> list[bytes]:
    return [Path(file.path).read_bytes() for file in find_files([corpus("cpp") / n for n in names])]


def _bytes_per_token(model: bpestage.BPE, texts: list[bytes]) -> float:
    return sum(map(len, texts)) / sum(map(len, model.encode_batch(texts)))


def _on_cpp(held_out: list[str], **options: object) -> bpestage.BPE:
    return bpestage.train(corpus("cpp"), SIZE, exclude=held_out, **options)


def _compression() -> None:
    english, code = corpus("english.txt").read_bytes(), _texts(*HELD_OUT)
    seen, unseen = [english[: len(english) * 9 // 10]], [english[len(english) * 9 // 10 :]]
    on_english = partial(bpestage.train, texts=seen, vocab_size=SIZE)
    plain = _bytes_per_token(_on_cpp(HELD_OUT), code), _bytes_per_token(on_english(), unseen)
    print(
        f"\n## Superwords, over plain cl100k's {plain[0]:.3f} and {plain[1]:.3f} bytes per token\n"
    )
    print("| Superwords | C++ | English | Keywords with their ID |\n|---|---|---|---|")
    cases = {name: {"superwords": N_SUPERWORDS, **options} for name, options in CAPS.items()}
    for name, options in ({"None": {}} | cases).items():
        model = _on_cpp(HELD_OUT, **PRESET, **options)
        gains = [
            _bytes_per_token(model, code) / plain[0] - 1,
            _bytes_per_token(on_english(**options), unseen) / plain[1] - 1,
        ]
        print(
            f"| {name} | {gains[0]:+.1%} | {gains[1]:+.1%} | {_keywords(model, code)} |", flush=True
        )


def _keywords(model: bpestage.BPE, texts: list[bytes]) -> str:
    """Of the keywords that the `code` split finds: those with their ID, and in a longer token."""
    (band,) = [band for band in read_layout("cpp").bands if band.name == "keywords"]
    keywords = {token.encode(): i for token, i in band.tokens}
    splitter = Splitter(bpestage.train(texts=[], vocab_size=256, split="code")._vocabulary.pipeline)
    lengths = model._vocabulary.spelled.lengths
    total = own = within = 0
    for text, ids in zip(texts, model.encode_batch(texts), strict=True):
        pretokens, ends = (
            splitter.pretokens(Ragged.of_bytes([text])).rows(),
            np.cumsum(lengths[ids]),
        )
        wanted = np.array([keywords.get(pretoken, -1) for pretoken in pretokens.to_bytes()])
        starts, stops = pretokens.offsets[:-1][wanted >= 0], pretokens.offsets[1:][wanted >= 0]
        token = np.searchsorted(ends, starts, "right")
        total += len(starts)
        own += np.count_nonzero(ids[token] == wanted[wanted >= 0])
        within += np.count_nonzero(ends[token] >= stops)
    return f"{own / total:.1%}; {(within - own) / total:.1%} in a longer token"


def _libraries() -> None:
    print("\n| Held out alone | Plain cl100k | The preset with superwords |\n|---|---|---|")
    for name in OTHERS:
        plain = _bytes_per_token(_on_cpp([name]), _texts(name))
        wide = _bytes_per_token(_on_cpp([name], **PRESET, superwords=N_SUPERWORDS), _texts(name))
        print(f"| {name} | {plain:.2f} | {wide / plain - 1:+.1%} |", flush=True)


def _train(folder: str, *arguments: object) -> Run:
    return process([*BPESTAGE, "train", *arguments, "--threads", THREADS, "-o", DATA / folder])


def _speed() -> None:
    preset = ["--split", "code", "--layout", "cpp"]
    for name, options in [("linux.txt", []), ("cpp.txt", preset), ("english.txt", [])]:
        common = [corpus(name), "--vocab-size", SIZE, *options]
        wide, plain = side_by_side(
            partial(_train, "wide", *common, "--superwords", N_SUPERWORDS),
            partial(_train, "plain", *common),
        )
        row(f"Train superwords on {name}", wide, "without", plain)
        wide, plain = side_by_side(
            *(partial(_encode, DATA / folder, corpus(name)) for folder in ("wide", "plain")),
            repeats=1 if name == "linux.txt" else 5,
        )
        row(f"`encode` of {name} with them", wide, "without", plain)


def _encode(model: Path, text: Path) -> Run:
    return inside(peer("encode_bpestage", model, text))


def _parity() -> None:
    paths = [corpus(name) for name in ("english.txt", "multi.txt", "cpp.txt")]
    parts = [f"--part={path.stem}={path}" for path in paths]
    options = "--balance=parity", "--split=gpt2", "--vocab-size=32768"
    _train("parity", *parts, *options)  # The single timed run must not compile the kernels.
    ours, theirs = side_by_side(
        partial(_train, "parity", *parts, *options),
        partial(peer, "train_parity", DATA / "theirs.json", 32768 - 256, *paths),
        repeats=1,
    )
    files = DATA / "parity/tokenizer.json", DATA / "theirs.json"
    tokens = [set(map("".join, json.loads(file.read_text())["model"]["merges"])) for file in files]
    shared = len(tokens[0] & tokens[1]) / len(tokens[1])
    row(
        f"Parity on three corpora; {shared:.1%} of the tokens are equal", ours, "tokenizers", theirs
    )
