"""Encoding with GPT-2's vocabulary, from a cold cache, beside the Rust encoders."""

import hashlib
import random
import string
import timeit
from functools import partial
from pathlib import Path

import gigatoken
import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download

import bpestage
from benchmarks.measure import (
    BPESTAGE,
    BRIEF_REPEATS,
    DATA,
    PEERS_PYTHON,
    REPEATS,
    THREADS,
    Run,
    corpus,
    heading,
    inside,
    peer,
    process,
    require_equal,
    row,
    side_by_side,
)
from bpestage.core.digests import Hasher, digest_file
from bpestage.core.formats import parquet
from bpestage.text.splits import PATTERNS


def run() -> None:
    model = hf_hub_download("openai-community/gpt2", "tokenizer.json")
    for each in (model, hf_hub_download("FacebookAI/roberta-base", "tokenizer.json")):
        _require_stock_ids(each)
    heading("Encoding")
    for name in ("cpp", "english", "multi"):
        compare_inside(
            f"`encode` of {name}.txt, from its mapped file",
            model,
            corpus(f"{name}.txt"),
            "gigatoken",
        )
    letters = DATA / "letters.txt"
    letters.write_text("".join(random.Random(0).choices(string.ascii_lowercase, k=1 << 20)))
    compare_inside("One MiB of random letters", model, letters, "tokenizers", python=PEERS_PYTHON)
    _short_strings(model)
    _decoding(model)
    _whole_processes(model)


def _whole_processes(model: str) -> None:
    linux = corpus("linux.txt")
    encode = [*BPESTAGE, "encode", model, linux, "--no-end-of-text", "--threads", THREADS]
    for suffix, name, digest in [
        (".bin", "gigatoken", digest_file),
        (".parquet", "gigatoken, pyarrow", _digest_ids),
    ]:
        outputs = [DATA / f"{who}{suffix}" for who in ("ours", "theirs")]
        commands = [
            partial(process, [*encode, "-o", outputs[0]]),
            partial(peer, "write_gigatoken", model, linux, outputs[1]),
        ]
        ours, theirs = side_by_side(
            *map(partial(partial, _afresh), outputs, commands),
            repeats=REPEATS if suffix == ".bin" else 1,
        )
        require_equal(*map(digest, outputs), suffix)
        row(f"`bpestage encode` linux.txt to {suffix}", ours, name, theirs)
        for output in outputs:
            output.unlink()


def _require_stock_ids(model: str) -> None:
    ours = bpestage.load(model)
    for path in map(corpus, ("cpp.txt", "english.txt", "multi.txt")):
        ids = ours.encode(path.read_bytes(), allow_special=True)
        stock = peer("digest_tokenizers", model, path, python=PEERS_PYTHON).output
        require_equal(hashlib.sha256(ids.astype("u4")).hexdigest(), stock, f"{path} under {model}")


def _afresh(output: Path, command) -> Run:
    output.unlink(missing_ok=True)
    return command()


def compare_inside(
    work: str, model: str, path: Path, name: str, repeats: int = BRIEF_REPEATS, **options
) -> None:
    ours, theirs = side_by_side(
        lambda: inside(peer("encode_bpestage", model, path)),
        lambda: inside(peer(f"encode_{name}", model, path, **options)),
        repeats=repeats,
    )
    require_equal(ours.output, theirs.output, work)
    row(work, ours, name, theirs)


def _short_strings(model: str) -> None:
    ours = bpestage.load(model)
    ranks = {ours.decode_bytes([token]): token for token in range(ours.vocab_size - 1)}
    theirs = tiktoken.Encoding(
        "gpt2", pat_str=PATTERNS["gpt2"], mergeable_ranks=ranks, special_tokens={}
    )
    for text in ("Hello world", "The quick brown fox jumps over the lazy dog."):
        require_equal(ours.encode(text).tolist(), theirs.encode_ordinary(text), text)
        calls = [partial(ours.encode, text), partial(theirs.encode_ordinary, text)]
        times = side_by_side(*(partial(_per_call, each) for each in calls), repeats=BRIEF_REPEATS)
        row(f"A string of {len(text)} characters, per call", times[0], "tiktoken", times[1])


def _decoding(model: str) -> None:
    ours, theirs = bpestage.load(model), gigatoken.Tokenizer(model)
    ids = ours.encode("The quick brown fox jumps over the lazy dog. " * 2).tolist()[:20]
    require_equal(ours.decode_bytes(ids), theirs.decode(ids), "decoding")
    stream, other = ours.decode_stream(), tokenizers.decoders.DecodeStream()
    stock = tokenizers.Tokenizer.from_file(model)
    require_equal(stream.step(ids[1]), other.step(stock, ids[1]), "a stream's step")
    for work, name, *calls in [
        ("`decode` of 20 IDs", "gigatoken", partial(ours.decode, ids), partial(theirs.decode, ids)),
        (
            "A step of `decode_stream`",
            "tokenizers",
            partial(stream.step, ids[1]),
            partial(other.step, stock, ids[1]),
        ),
    ]:
        times = side_by_side(*(partial(_per_call, each) for each in calls), repeats=BRIEF_REPEATS)
        row(f"{work}, per call", times[0], name, times[1])


def _per_call(function) -> Run:
    return Run(timeit.timeit(function, number=20_000) / 20_000)


def _digest_ids(path: Path) -> str:
    with parquet.reading(path) as file:
        return Hasher(
            parquet.Table(path, file.read(["input_ids"]), {}).lists("input_ids", "u2").values
        ).hexdigest()
