"""WordPiece and Unigram: encoding beside tokie and tokenizers, training beside SentencePiece."""

import re
import statistics
from functools import partial

import sentencepiece

import bpestage
from benchmarks.batches import timed
from benchmarks.measure import (
    BPESTAGE,
    DATA,
    REPEATS,
    THREADS,
    corpus,
    heading,
    inside,
    peer,
    process,
    require_equal,
    row,
    side_by_side,
)
from tests import published


def run() -> None:
    _encoding()
    _training()
    across_words()


def _encoding() -> None:
    heading("WordPiece and Unigram")
    ratios = []
    for name in ("bert", "t5", "xlm-r"):
        for text in ("english", "multi"):
            runs = (
                partial(timed, who, published.own_file(name), text)
                for who in ("bpestage", "tokenizers", "tokie")
            )
            ours, reference, tokie = side_by_side(*runs, repeats=max(REPEATS, 3))
            require_equal(ours.output, reference.output, f"{name} on {text}")
            note = "" if tokie.output == ours.output else ", whose IDs differ"
            fastest, who = min(
                (reference, "tokenizers"), (tokie, f"tokie{note}"), key=lambda each: each[0].seconds
            )
            row(f"{name}, {text}", ours, who, fastest)
            ratios.append(ours.seconds / fastest.seconds)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}")


def _training() -> None:
    heading("Training Unigram")
    # Every 20th run of 100 lines is held out.
    lines, source = corpus("english.txt").read_bytes().splitlines(True), DATA / "english-train.txt"
    source.write_bytes(b"".join(line for n, line in enumerate(lines) if n // 100 % 20))
    held_out = b"".join(line for n, line in enumerate(lines) if not n // 100 % 20).decode()
    train = [
        *BPESTAGE,
        "train",
        "--algorithm",
        "unigram",
        "--threads",
        THREADS,
        "-o",
        DATA / "unigram",
    ]
    ours, theirs = side_by_side(
        partial(process, [*train, source, "--vocab-size", 32_000]),
        partial(peer, "train_sentencepiece", source, 32_000, DATA / "sentencepiece"),
        repeats=1,
    )
    row("32,000 IDs on english.txt", ours, "SentencePiece", theirs)
    model = bpestage.load(DATA / "unigram")
    other = sentencepiece.SentencePieceProcessor(str(DATA / "sentencepiece.model"))
    row("65,536 IDs on linux.txt", process([*train, corpus("linux.txt"), "--vocab-size", 65_536]))
    print("\n| Held out | Our tokens | SentencePiece's |\n|---|---|---|")
    for what, pattern in [("Words of letters", r"[A-Za-z]+"), ("All between spaces", r"\S+")]:
        words = " ".join(re.findall(pattern, held_out))
        print(f"| {what} | {model.count(' ' + words):,} | {len(other.encode(words)):,} |")


def across_words() -> None:
    heading("Unigram across words, beside plain BPE")
    designs = {"lines": ["--algorithm", "unigram", "--split", "lines"], "plain": []}
    train = [
        *BPESTAGE,
        "train",
        corpus("cpp") / "boost",
        "--vocab-size",
        32_768,
        "--threads",
        THREADS,
    ]
    trainings = (partial(process, [*train, *flags, "-o", DATA / n]) for n, flags in designs.items())
    ours, plain = side_by_side(*trainings)
    row("32,768 IDs on Boost", ours, "plain BPE", plain)
    with open(corpus("linux.txt"), "rb") as file:
        (text := DATA / "linux-start.txt").write_bytes(b"".join(file.readlines(60_000_000)))
    ours, plain = side_by_side(
        *(lambda name=name: inside(peer("encode_bpestage", DATA / name, text)) for name in designs)
    )
    row("`encode` of 60 MB of Linux", ours, "plain BPE", plain)
    encode, linux = [*BPESTAGE, "encode", "--threads", THREADS], corpus("linux.txt")
    encodings = ([*encode, DATA / name, linux, "-o", DATA / f"{name}.bin"] for name in designs)
    ours, plain = side_by_side(*(partial(process, each) for each in encodings))
    row("`bpestage encode` linux.txt to .bin", ours, "plain BPE", plain)
    for name in designs:
        n_tokens = bpestage.load(DATA / name).count(text.read_bytes())
        print(f"\n{name}: {text.stat().st_size / n_tokens:.2f} bytes per token")
