"""Candidates for the `code` split: compression, and how often keywords stay pieces of their own."""

import random
import re

import bpestage
from benchmarks.measure import corpus
from bpestage.inputs.paths import find_files
from bpestage.inputs.splits import PATTERNS, Split

HELD_OUT_LIBRARIES = ["eigen3", "thrust", "cub"]
KEYWORDS = re.compile(r"\b(?:const|int|return|template|typename|struct|void|if|class|namespace)\b")

_WORD = r" ?[\p{L}_][\p{L}\p{N}_]*"
_NUMBER = r" ?\p{N}[\p{L}\p{N}_]*(?:\.\p{N}[\p{L}\p{N}_]*)?"
_MARKS = r" ?[^\s\p{L}\p{N}_]+"
_INDENT = r"(?:[\r\n](?:\s*(?= \S)|\s*))?|\s+(?= \S)|\s+"
CANDIDATES = {
    "gpt2": PATTERNS["gpt2"],
    "cl100k": PATTERNS["cl100k"],
    "whole identifiers": rf"{_WORD}|{_NUMBER}|{_MARKS}[\r\n]*|\s+(?!\S)|\s+",
    "with `::`, and indents of spaces": (
        rf"{_WORD}(?:::)?|{_NUMBER}|{_MARKS}(?:[\r\n]\s*(?= ))?[\r\n]*|\s+(?!\S)|\s+"
    ),
    "with `::`, and any indent (`code`)": f"{_WORD}(?:::)?|{_NUMBER}|{_MARKS}{_INDENT}",
    "`code`, with a mark before a word": (
        rf"[^\s\p{{L}}\p{{N}}_]?{_WORD[2:]}(?:::)?|{_WORD}(?:::)?|{_NUMBER}|{_MARKS}{_INDENT}"
    ),
    "`code`, with spaces between marks": (
        rf"{_WORD}(?:::)?|{_NUMBER}|{_MARKS}(?: [^\s\p{{L}}\p{{N}}_]+)*{_INDENT}"
    ),
}


def run() -> None:
    boost = _shuffled(corpus("cpp/boost"))
    training, held_out = _take(boost, 20), _take(boost, 5)
    libraries = _take(_shuffled([corpus("cpp") / name for name in HELD_OUT_LIBRARIES]), 5)
    kernel = _take(_shuffled(corpus("linux/kernel")), 5)
    print("\n## Candidates for the code split\n")
    print("| Split | Held-out files | Held-out libraries | Linux | Keywords whole | `->` whole |")
    print("|---|---|---|---|---|---|")
    for name, pattern in CANDIDATES.items():
        model = bpestage.train(texts=training, vocab_size=32768, split={"regex": pattern})
        ratios = [
            sum(map(len, texts)) / sum(map(len, model.encode_batch(texts)))
            for texts in (held_out, libraries, kernel)
        ]
        text = b"".join(libraries).decode(errors="replace")
        pieces = [
            piece.removeprefix(" ") for piece in Split.of_pattern(pattern).compiled().findall(text)
        ]
        whole = sum(map(bool, map(KEYWORDS.fullmatch, pieces))) / len(KEYWORDS.findall(text))
        arrows = pieces.count("->") / text.count("->")
        print(
            f"| {name} | {' | '.join(f'{r:.2f}' for r in ratios)} | {whole:.0%} | {arrows:.0%} |",
            flush=True,
        )


def _shuffled(paths) -> list[str]:
    files = [file.path for file in find_files(paths)]
    random.Random(0).shuffle(files)
    return files


def _take(files: list[str], megabytes: int) -> list[bytes]:
    """Remove about that much from the list. No one generated table may dominate."""
    texts, size = [], 0
    while size < megabytes * 10**6:
        with open(files.pop(), "rb") as file:
            texts.append(file.read(200_000))
        size += len(texts[-1])
    return texts
