"""The longest-match tokenizer beside a trie of dicts, and word BPE beside `bpestage train`."""

import random
from collections import Counter
from functools import partial

from benchmarks.measure import (
    BPESTAGE,
    BRIEF_REPEATS,
    DATA,
    THREADS,
    Run,
    call,
    corpus,
    heading,
    process,
    require_equal,
    row,
    side_by_side,
)
from bpestage import Tokenizer

CHARACTERS = 100_000


class Trie:
    def __init__(self, vocab: dict[str, int]) -> None:
        self.root = {}
        for token, token_id in vocab.items():
            node = self.root
            for character in token:
                node = node.setdefault(character, {})
            node[None] = token_id

    def tokenize(self, text: str) -> list[int]:
        ids, at, size, root = [], 0, len(text), self.root
        while at < size:
            node, reach = root, at
            while reach < size and (node := node.get(text[reach])) is not None:
                reach += 1
                if None in node:
                    token_id, end = node[None], reach
            ids.append(token_id)
            at = end
        return ids


def run() -> None:
    english = " ".join(corpus("english.txt").read_text().split())
    heading("Longest match and word BPE")
    words = Counter(" " + word for word in english[: 10**7].split())
    tokens = sorted(set(english))
    tokens += [word for word, _ in words.most_common(50_000 - len(tokens))]
    vocab = dict(zip(tokens, random.Random(0).sample(range(10**9), len(tokens)), strict=True))
    text, ours, trie = english[-CHARACTERS:], Tokenizer(vocab), Trie(vocab)
    require_equal(ours.tokenize(text), trie.tokenize(text), "longest match")
    _compare(
        "`tokenize`, 50,000 tokens, 100,000 characters",
        partial(ours.tokenize, text),
        "a trie of dicts",
        partial(trie.tokenize, text),
    )
    _compare("Building it", partial(Tokenizer, vocab), "a trie of dicts", partial(Trie, vocab))

    long, short = (
        Tokenizer({"a": 0, "a" * (size - 1) + "b": 1, "b" + "a" * (size - 1): 2})
        for size in (5000, 5)
    )
    run_of_a = "a" * CHARACTERS
    _compare(
        "Tokens of 5,000 characters that nearly match",
        partial(long.tokenize, run_of_a),
        "tokens of 5",
        partial(short.tokenize, run_of_a),
    )

    path = DATA / "words.txt"
    path.write_text(english[: 10**7] + "\n10000\n")
    train = ["train", path, "--vocab-size", 10_256, "--threads", THREADS, "-o", DATA / "model"]
    words, bytewise = side_by_side(
        partial(process, [*BPESTAGE, "words", path]), partial(process, [*BPESTAGE, *train])
    )
    row("`bpestage words`, 10 MB, 10,000 merges", words, "`bpestage train`", bytewise)


def _compare(work: str, ours, peer: str, theirs) -> None:
    def in_a_row(function) -> Run:
        return side_by_side(partial(call, function), repeats=5)[0]

    times = side_by_side(partial(in_a_row, ours), partial(in_a_row, theirs), repeats=BRIEF_REPEATS)
    row(work, times[0], peer, times[1])
