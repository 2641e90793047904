"""Candidates for the `code` split: compression, and how often a keyword is its own pre-token."""

import random
import re
import statistics

import bpestage
from benchmarks.measure import corpus
from bpestage.corpus.paths import find_files
from bpestage.text.splits import PATTERNS, Split

HELD_OUT_LIBRARIES = ["eigen3", "thrust", "cub"]
KEYWORDS = re.compile(r"\b(?:const|int|return|template|typename|struct|void|if|class|namespace)\b")

_WORD = r"[\p{L}_][\p{L}\p{N}_]*"
_NUMBER = r" ?\p{N}[\p{L}\p{N}_]*(?:\.\p{N}[\p{L}\p{N}_]*)?"
_MARK, _NOT_WORD = r"[^\s\p{L}\p{N}_]", r"[^\p{L}\p{N}_]"
_WORDS = f" ?{_WORD}(?:::)?|{_NUMBER}"
_INDENTED = rf" ?{_MARK}+(?:[\r\n]\s*(?= ))?[\r\n]*|\s+(?!\S)|\s+"
CANDIDATES = {
    "`gpt2`": PATTERNS["gpt2"],
    "`cl100k`": PATTERNS["cl100k"],
    "Whole identifiers": rf" ?{_WORD}|{_NUMBER}| ?{_MARK}+[\r\n]*|\s+(?!\S)|\s+",
    "Those, with `::` and indents": f"{_WORDS}|{_INDENTED}",
    "`code`: that, with lone marks across lines": PATTERNS["code"],
    "`code_lines`: `code` with line breaks apart": PATTERNS["code_lines"],
    "A mark may lead a word": f"{_MARK}{_WORD}(?:::)?|{_WORDS}|{_INDENTED}",
    "All between words is one pre-token": (
        rf"{_WORDS}|{_NOT_WORD}+?(?= [\p{{L}}\p{{N}}_])|{_NOT_WORD}+"
    ),
}


def run() -> None:
    boost = _shuffled(corpus("cpp/boost"))
    training, held_out = _take(boost, 20), _take(boost, 5)
    libraries = _take(_shuffled([corpus("cpp") / name for name in HELD_OUT_LIBRARIES]), 5)
    print("\n## Candidates for the code split\n")
    print("| Split | Held-out files | Held-out libraries | Keywords whole | `&&` whole |")
    print("|---|---|---|---|---|")
    for name, pattern in CANDIDATES.items():
        model = bpestage.train(texts=training, vocab_size=32768, split={"regex": pattern})
        ratios = [
            sum(map(len, texts)) / sum(map(len, model.encode_batch(texts)))
            for texts in (held_out, libraries)
        ]
        text = b"".join(libraries).decode(errors="replace")
        pretokens = Split.of_pattern(pattern).compiled().finditer(text)
        spans = {
            (pretoken.start() + pretoken[0].startswith(" "), pretoken.end())
            for pretoken in pretokens
        }
        whole, ands = (
            statistics.mean(match.span() in spans for match in re.finditer(wanted, text))
            for wanted in (KEYWORDS, "&&")
        )
        print(
            f"| {name} | {' | '.join(f'{r:.2f}' for r in ratios)} | {whole:.0%} | {ands:.0%} |",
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
