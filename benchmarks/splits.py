"""Compiled patterns, normal forms and special tokens, and the splits of published tokenizers."""

import shutil
import tempfile
from functools import partial

import bpestage
from benchmarks.encoding import compare_inside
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
from bpestage.core.arrays import Ragged, as_bytes
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import PATTERNS, Split
from bpestage.text.splitting.pretokens import Workspace
from bpestage.text.splitting.splitter import Splitter
from tests import published

# The group keeps the pattern from being recognised, so the same pre-tokens come from tables.
_BY_TABLES = f"(?:{PATTERNS['cl100k']})"
_COMPILING = """
import sys, time
from bpestage.text.patterns.tables import tables_of
started = time.perf_counter()
tables_of(sys.argv[1])
print(time.perf_counter() - started)
"""


def run() -> None:
    heading("Splits")
    _scanners()
    _tables_beside_masks()
    _published()
    _normal_form()
    _special_tokens()


def _scanners() -> None:
    """Each scanner that is written by hand must beat the tables of its own pattern."""
    for name in ("cpp.txt", "english.txt", "multi.txt"):
        text = as_bytes(corpus(name).read_bytes()[: 30 << 20])
        batches = [Ragged.single(text[at : at + (1 << 20)]) for at in range(0, len(text), 1 << 20)]
        for split in [split for split in PATTERNS if split != "none"]:
            both = Split.of_pattern(f"(?:{PATTERNS[split]})"), Split(split)
            splitters = [Splitter(Pipeline(split=each)) for each in both]
            require_equal(*(s.pretokens(batches[0]).bounds.tolist() for s in splitters), split)
            tables, scanner = side_by_side(
                *(partial(call, partial(_cut_all, s, batches, Workspace())) for s in splitters),
                repeats=5,
            )
            row(f"Splitting {name} by the tables of {split}", tables, "its scanner", scanner)
    splits = {"regex": f"(?:{PATTERNS['code_lines']})"}, "code_lines"
    models = [bpestage.train(texts=["int main"], vocab_size=256, split=each) for each in splits]
    tables, scanner = side_by_side(*(partial(call, partial(_encode_line, m)) for m in models))
    row("1,000 calls on a line, by the tables of code_lines", tables, "its scanner", scanner)


def _cut_all(splitter: Splitter, batches: list[Ragged], workspace: Workspace) -> None:
    for batch in batches:
        splitter.pretokens(batch, workspace)


def _encode_line(model: bpestage.BPE) -> None:
    for _ in range(1000):
        model.encode("int main() { return 0; }")


def _tables_beside_masks() -> None:
    for name in ("cpp.txt", "english.txt", "multi.txt"):
        count = partial(bpestage.train, corpus(name), 256, threads=THREADS)
        splits = ({"regex": _BY_TABLES}, "o200k", "cl100k")
        tables, o200k, masks = side_by_side(
            *(partial(call, partial(count, split=split)) for split in splits), repeats=5
        )
        row(f"Counting {name} by tables", tables, "cl100k", masks)
        row(f"Counting {name} with o200k", o200k, "cl100k", masks)

    folders = [DATA / "by-tables", DATA / "by-masks"]
    train = [*BPESTAGE, "train", corpus("english.txt"), "--threads", THREADS, "--vocab-size", 32768]
    tables, masks = side_by_side(
        partial(process, [*train, "--regex", _BY_TABLES, "-o", folders[0]]),
        partial(process, [*train, "--split", "cl100k", "-o", folders[1]]),
    )
    require_equal(*((each / "merges.parquet").read_bytes() for each in folders), "merges")
    row("`bpestage train` on english.txt by tables", tables, "cl100k", masks)
    for folder in folders:
        shutil.rmtree(folder)
    row("Compiling o200k's pattern, the first time", *side_by_side(_compiling))


def _compiling() -> Run:
    with tempfile.TemporaryDirectory() as cache:
        command = [BPESTAGE[0], "-c", _COMPILING, PATTERNS["o200k"]]
        return Run(float(process(command, BPESTAGE_CACHE=cache).output))


def _published() -> None:
    folder = DATA / "llama4"
    bpestage.load(published.own_file("llama4"), **published.OPTIONS["llama4"]).save(folder)
    for name in ("cpp.txt", "english.txt", "multi.txt"):
        model = str(folder / "tokenizer.json")
        compare_inside(f"Llama 4's `encode` of {name}", model, corpus(name), "gigatoken", repeats=5)


def _normal_form() -> None:
    text, path = corpus("multi.txt").read_bytes(), published.own_file("llama3")

    def encoding(form: str | None) -> Run:
        model = bpestage.load(path, normalize=form)
        model.encode("é" * 100_000)  # Builds the tables.
        return call(partial(model.encode, text, threads=THREADS))

    nfc, plain = side_by_side(*(partial(encoding, f) for f in ("nfc", None)), repeats=BRIEF_REPEATS)
    row("Llama 3's `encode` of multi.txt with NFC", nfc, "without", plain)


def _special_tokens() -> None:
    def encoding(n: int) -> partial[Run]:
        names = [f"<|special {i}|>" for i in range(n)]
        model = bpestage.train(texts=["a"], vocab_size=256 + n, special_tokens=names)
        text = "".join(f"a{names[i % n]}" for i in range(100_000))
        require_equal(len(model.encode(text, allow_special=True)), 200_000, "the hits")
        return partial(call, partial(model.encode, text, allow_special=True, threads=THREADS))

    many, few = side_by_side(encoding(10_000), encoding(10), repeats=BRIEF_REPEATS)
    row("100,000 hits among 10,000 special tokens", many, "among 10", few)
