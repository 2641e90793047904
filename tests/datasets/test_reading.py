import json
import pickle
import random
import shutil
import subprocess
import sys
from itertools import accumulate
from operator import attrgetter

import numpy as np
import pyarrow.parquet as pq
import pytest

import bpestage
from bpestage.core.errors import InputError
from bpestage.datasets import reading
from bpestage.datasets.spec import FORMATS
from tests.chats import random_chat
from tests.dataset_readers import read_rows, widened
from tests.support import DATA, json_lines

PACKS = [None, {"length": 40}, {"length": 40, "pad": "~"}, {"length": 40, "method": "best_fit"}]


def expected_rows(folder, split):
    for row in read_rows(folder, split):
        ids, lengths = row["input_ids"], row.get("seq_lengths", [len(row["input_ids"])])
        n_used = sum(lengths)
        labels = ids[:n_used] + [-100] * (len(ids) - n_used)
        for start in accumulate(lengths[:-1], initial=0) if "seq_lengths" in row else ():
            labels[start] = -100
        yield {
            "input_ids": ids,
            "labels": row.get("labels", labels),
            "position_ids": [i for n in [*lengths, len(ids) - n_used] for i in range(n)],
        }


def as_lists(dataset):
    assert all(each.dtype == np.int64 for row in dataset for each in row.values())
    return [{key: each.tolist() for key, each in row.items()} for row in dataset]


@pytest.fixture
def source(project):
    rng = random.Random(0)
    texts = ["the é " * rng.choice([0, 0, 1, 3, 90]) + rng.choice(["", str(i)]) for i in range(200)]
    return project.write("a.jsonl", json_lines({"text": text} for text in texts))


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("pack", PACKS)
def test_every_format_gives_the_same_rows(build, source, pack):
    options = {"pack": pack, "validation": 0.3}
    folder = build(source, **options)
    expected = {split: list(expected_rows(folder, split)) for split in ("train", "validation")}
    for name in FORMATS:
        for split, rows in expected.items():
            folder = folder if split != "train" else build(source, formats=[name], **options)
            assert as_lists(bpestage.open_dataset(folder, split)) == rows


@pytest.mark.parametrize("is_wide", [False, True])
def test_rows_that_are_empty_or_span_pages(project, build, source, model, is_wide, monkeypatch):
    model = bpestage.BPE(widened(model._vocabulary), model._origin) if is_wide else model
    monkeypatch.setattr("bpestage.corpus.batches.BATCH_BYTES", 25_000)
    sources = source, project.write("long.txt", "the é " * 20_000), project.write("empty.txt", "")
    folder = build(*sources, model=model, formats=["parquet"])
    assert as_lists(bpestage.open_dataset(folder)) == list(expected_rows(folder, "train"))


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("pack", [None, {"length": 999}, {"length": 999, "pad": "<|pad|>"}])
def test_chats_have_their_labels(project, build, chat_folder, pack):
    rng = random.Random(0)
    source = project.write("a.jsonl", json_lines(random_chat(rng) for _ in range(60)))
    options = {"model": chat_folder, "chat": "messages", "pack": pack}
    folder = build(source, formats=["parquet"], **options)
    expected = list(expected_rows(folder, "train"))
    assert as_lists(bpestage.open_dataset(folder)) == expected
    assert as_lists(bpestage.open_dataset(build(source, formats=["bin"], **options))) == expected


def test_it_is_a_sequence_that_pickles_small_and_needs_no_torch(build, source):
    dataset = bpestage.open_dataset(folder := build(source, pack={"length": 8}))
    rows = as_lists(dataset)
    assert as_lists([dataset[-1], dataset[np.int32(3)]]) == [rows[-1], rows[3]]
    with pytest.raises(IndexError):
        dataset[len(rows)]
    with pytest.raises(TypeError):
        dataset[1.0]
    assert len(pickled := pickle.dumps(dataset)) < 5000
    assert as_lists(pickle.loads(pickled)) == rows
    script = f"import bpestage; bpestage.open_dataset({str(folder)!r})[0]"
    command = [sys.executable, "-X", "importtime", "-c", script]
    assert b"torch" not in subprocess.run(command, capture_output=True, check=True).stderr


def test_a_rebuilt_or_damaged_dataset_is_never_read_as_other_rows(project, build, source):
    dataset = bpestage.open_dataset(build(source))
    folder = build(source, shuffle=1, formats=["parquet"])
    with pytest.raises(InputError, match="rebuilt after it was opened"):
        dataset[0]
    with pytest.raises(InputError, match="has no split 'validation'"):
        bpestage.open_dataset(folder, "validation")
    with pytest.raises(InputError, match="not a dataset's folder"):
        bpestage.open_dataset(project.folder)
    (path,) = folder.glob("data/*")
    pq.write_table(pq.read_table(path), path)
    with pytest.raises(InputError, match="another program has rewritten it"):
        bpestage.open_dataset(folder)[0]


@pytest.mark.parametrize("name", ["bin", "parquet"])
@pytest.mark.parametrize("step", ["_Index.segments", "PagedArray.read", "manifest.read_manifest"])
def test_a_rebuild_in_the_middle_of_a_read_gives_no_mixture(build, source, monkeypatch, name, step):
    folder, original = build(source, formats=[name]), attrgetter(step)(reading)

    def rebuilding(*arguments):
        monkeypatch.undo()
        result = original(*arguments)
        build(source, formats=[name], shuffle=1)
        return result

    monkeypatch.setattr(f"bpestage.datasets.reading.{step}", rebuilding)
    with pytest.raises(InputError, match="rebuilt after it was opened"):
        bpestage.open_dataset(folder)[5]


@pytest.mark.parametrize("name", ["tokens.bin", "manifest.json"])
def test_files_that_vanish_give_the_same_error(build, source, name):
    dataset = bpestage.open_dataset(folder := build(source, formats=["bin"]))
    dataset[0]
    (folder / name).unlink()
    with pytest.raises(InputError, match="rebuilt after it was opened, or removed"):
        list(dataset)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("left_out", [(), ("tokens.bin", "megatron")])
def test_released_datasets_open(tmp_path, version, left_out):
    folder = shutil.copytree(DATA / f"format-{version}/dataset", tmp_path / "dataset")
    described = json.loads((folder / "manifest.json").read_text())
    described["files"] = {k: v for k, v in described["files"].items() if not k.startswith(left_out)}
    (folder / "manifest.json").write_text(json.dumps(described))
    assert as_lists(bpestage.open_dataset(folder)) == list(expected_rows(folder, "train"))
