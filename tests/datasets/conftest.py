from itertools import groupby

import pytest

import bpestage
from bpestage.api.datasets import build_dataset
from bpestage.datasets.spec import FORMATS
from tests.chats import trained_texts
from tests.dataset_readers import read_rows
from tests.support import json_lines


@pytest.fixture
def small_buffers(monkeypatch, tiny_batches):
    """Puts the edges of tables, buckets, pages, row groups and parts into a small dataset."""
    for name, size in {
        "datasets.documents.GROUP_ROWS": 37,
        "datasets.documents.GROUP_BYTES": 3000,
        "datasets.gathering._PAGE_TOKENS": 150,
        "datasets.parquet_writer.writer._GROUP_TOKENS": 900,
        "datasets.assembly._PORTION": 70,
        "api.datasets.DEFAULT_SHARD_BYTES": 9000,
        "datasets.description.DEFAULT_SHARD_BYTES": 9000,
    }.items():
        monkeypatch.setattr(f"bpestage.{name}", size)


@pytest.fixture
def build(project, model_folder):
    def build(*sources, model=model_folder, threads=2, **settings):
        folder = project.folder / "out"
        build_dataset(model, sources, folder, threads=threads, **{"formats": FORMATS} | settings)
        return folder

    return build


@pytest.fixture(scope="module")
def chatty(chat_folder):
    return bpestage.load(chat_folder)


@pytest.fixture
def rows_of(project, chatty):
    """Builds a dataset of chats, each a record or a list of messages, and returns its rows."""

    def rows_of(*records, source=None, model=chatty, **options):
        records = [each if isinstance(each, dict) else {"messages": each} for each in records]
        source = source or project.write("chats.jsonl", json_lines(records))
        options = {"chat": "messages", **options}
        rows_of.manifest = build_dataset(model, source, project.folder / "out", **options)
        return read_rows(project.folder / "out", "train")

    return rows_of


@pytest.fixture
def trained(rows_of, chatty):
    return lambda *a, **k: trained_texts(chatty, rows_of(*a, **k)[0]["labels"])


@pytest.fixture
def shown(rows_of, chatty):
    """Each row as text, with « and » around the stretches that are trained on."""

    def show(row):
        runs = groupby(zip(row["input_ids"], row["labels"], strict=True), lambda pair: pair[1] >= 0)
        texts = ((is_trained, chatty.decode([i for i, _ in run])) for is_trained, run in runs)
        return "".join(f"«{text}»" if is_trained else text for is_trained, text in texts)

    return lambda *records, **options: list(map(show, rows_of(*records, **options)))
