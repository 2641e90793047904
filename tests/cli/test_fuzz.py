"""Damaged files either work or get an InputError. FUZZ_ROUNDS and FUZZ_SEED search further."""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bpestage
from bpestage.cli.views import view
from bpestage.core.errors import InputError
from bpestage.core.formats.manifest import differences, read_manifest
from bpestage.exchange.reference import Reference
from bpestage.problems.problem_file import read_problem
from bpestage.problems.words_file import read_words
from bpestage.training.design.layout_yaml import read_layout
from tests.corpora import damaged, with_another_value
from tests.support import BPESTAGE, DATA, ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::bpestage.core.errors.InputWarning"),
]

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 150)), int(os.environ.get("FUZZ_SEED", 0))
STORED = DATA / "format-1"


def use_model(path):
    model = bpestage.load(path)
    assert model.decode_bytes(model.encode(b"const int x;\xff")) == b"const int x;\xff"
    model.encode("<|endoftext|>", allow_special=True)
    model.save(path.parent / "saved", force=True)


def train_on(path):
    bpestage.train(path, 260)


@pytest.mark.parametrize(
    ("original", "read"),
    [
        (ROOT / "config/problems/runs.txt", read_problem),
        (ROOT / "config/words/low.txt", read_words),
        (ROOT / "config/layouts/small.yaml", read_layout),
        (STORED / "tokenizer/layout.lock.yaml", read_layout),
        (ROOT / "config/corpus/notes.jsonl", train_on),
        (STORED / "tokenizer/counts.parquet", lambda path: list(view(path, 5, None))),
        (STORED / "dataset/megatron.idx", lambda path: list(view(path, 5, None))),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_damaged_bytes(original, read, tmp_path):
    rng, refused = random.Random(SEED), 0
    read(original)  # Whole, it must work.
    for _ in range(ROUNDS):
        (tmp_path / original.name).write_bytes(damaged(rng, original.read_bytes()))
        try:
            read(tmp_path / original.name)
        except InputError as error:
            refused += original.name in str(error)
    assert refused > ROUNDS / 10


def test_damaged_json_definitions(tmp_path):
    rng, folder = random.Random(SEED), shutil.copytree(STORED / "tokenizer", tmp_path / "model")
    for name, readers in [
        ("tokenizer.json", [use_model, lambda path: Reference(path=str(path)).read()]),
        (
            "manifest.json",
            [
                lambda _: list(differences(folder, read_manifest(folder))),
                lambda _: use_model(folder),
            ],
        ),
    ]:
        original = json.loads((folder / name).read_text())
        outcomes = Counter()
        for _ in range(ROUNDS // 2):
            (folder / name).write_text(json.dumps(with_another_value(rng, original)))
            for read in readers:
                try:
                    read(folder / name)
                    outcomes[read, "read"] += 1
                except InputError:
                    outcomes[read, "refused"] += 1
        assert len(outcomes) == 2 * len(readers), outcomes
        shutil.copy(STORED / "tokenizer" / name, folder)


@pytest.mark.parametrize(
    ("name", "column", "value", "message"),
    [
        ("merges", "left", 10**6, "outside the vocabulary"),
        ("merges", "right", -1, "out of range"),
        ("merges", "token", 50, "does not spell its token"),
        ("merges", "token", None, "missing values"),
        ("merges", "rank", 9, "ranks must count up"),
        ("vocab", "id", 9, "IDs must count up"),
        ("vocab", "bytes", b"", "token 0 is empty"),
        ("vocab", "bytes", b"\xff\xff", "must be text"),
        ("vocab", "kind", "odd", "unknown kind"),
    ],
)
def test_a_table_is_checked_before_a_kernel_sees_it(tmp_path, name, column, value, message):
    path = shutil.copytree(STORED / "tokenizer", tmp_path / "model") / f"{name}.parquet"
    table = pq.read_table(path)
    values = pa.array([value, *table[column].to_pylist()[1:]], table[column].type)
    pq.write_table(table.set_column(table.column_names.index(column), column, values), path)
    with pytest.raises(InputError, match=message):
        bpestage.load(path.parent)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA on mappings")
def test_beyond_the_limits_is_refused_under_a_memory_cap(project):
    project.write("huge.txt", f"{2**40} 1 0\n61\n")
    project.write("deep.json", "[" * 10**6)
    project.write(
        "bomb.jsonl.gz", gzip.compress(b'{"text": "') + gzip.compress(b"a" * 2**24) * 1000
    )
    for arguments, message in [
        ("solve huge.txt", "above the limit"),
        ("encode deep.json --text a", "not valid JSON"),
        (
            "train bomb.jsonl.gz --vocab-size 300 -o m",
            "line 1: the record is larger than the limit",
        ),
    ]:
        capped = ["bash", "-c", 'ulimit -d 1500000; exec "$@"', "-", *BPESTAGE, *arguments.split()]
        done = subprocess.run(capped, cwd=project.folder, capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        assert message in done.stderr
