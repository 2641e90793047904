"""What a release stored must open in every later one. Never regenerate tests/data/format-*."""

import json
import pickle
import shutil
from dataclasses import dataclass, replace

import pyarrow.parquet as pq
import pytest
import tokenizers

import bpestage
from bpestage.bpe.merges_file import read_problem_merges
from bpestage.cli.views import view
from bpestage.core.formats import manifest
from bpestage.datasets.id_files import read_ids
from bpestage.exchange.reference import Reference
from bpestage.problems import token_files as tokens
from bpestage.problems.fold import fold
from bpestage.text.model_settings import ModelSettings
from bpestage.training.design.layout_yaml import read_layout
from tests.dataset_readers import read_split
from tests.support import DATA

STORED = DATA / "format-1"
TEXT = "const int value = std::size(x);<|endoftext|>"
IDS = [4, 11, 309, 317, 320, 308, 76, 156, 77, 95, 0]


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/**/*.*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_inspect_opens_each_artifact(path):
    assert list(view(path, 3, None))


def test_a_problem():
    folder = STORED / "problem"
    stored = fold(
        read_problem_merges(folder / "merges.parquet"),
        tokens.read_corpus_tokens(folder / "corpus_tokens.parquet"),
        tokens.read_query_tokens(folder / "query_tokens.parquet"),
    )
    assert stored == int((folder / "hash.txt").read_text()) == 16448412884496270296
    assert tokens.read_queries(folder / "queries.parquet").to_bytes() == [b"aaaa", b"", b"daaab"]


def test_a_tokenizer():
    folder = STORED / "tokenizer"
    assert not list(manifest.differences(folder, manifest.read_manifest(folder)))
    unpickled = pickle.loads((STORED / "bpe.pickle").read_bytes())
    for model in (bpestage.load(folder), bpestage.load(folder / "tokenizer.json"), unpickled):
        assert model.encode(TEXT, allow_special=True).tolist() == IDS
    assert read_layout(folder / "layout.lock.yaml").fixed["__device__"] == 28
    assert pickle.loads((STORED / "tokenizer.pickle").read_bytes()).tokenize("ab<e>") == [2, 9]


def test_a_tokenizer_with_a_pipeline():
    folder = DATA / "format-2/tokenizer"
    assert not list(manifest.differences(folder, manifest.read_manifest(folder)))
    unpickled = pickle.loads((folder.parent / "bpe.pickle").read_bytes())
    stock = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    text = "low lowe\u0301st 123 дж</s>"
    for model in (bpestage.load(folder), unpickled):
        assert model.encode(text, allow_special=True).tolist() == stock.encode(text).ids
    assert list(view(folder / "id_map.parquet", 3, None))


@pytest.mark.parametrize("name", ["wordpiece", "unigram"])
def test_tokenizers_of_the_other_families(name):
    folder = DATA / "format-3" / name
    assert not list(manifest.differences(folder, manifest.read_manifest(folder)))
    unpickled = pickle.loads(folder.with_suffix(".pickle").read_bytes())
    stock, text = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")), "Lów  lower, é"
    for model in (bpestage.load(folder), unpickled):
        assert (model.algorithm, model.encode(text).tolist()) == (name, stock.encode(text).ids)


RELEASED_DIGESTS = {
    "format-1/tokenizer": "eafb42714fffb0b1922def0b775913fc",
    "format-2/tokenizer": "ce4afda18a06b1d52c870b3c6fe6b815",
    "format-2/superwords": "1da9ea1a73e05cf89f9bf7683a34e63d",
    "format-3/unigram": "eb1c94f54f9511b3cbec2453513bf5db",
    "format-3/wordpiece": "3512a39c12cacee1e242961d41f25eb0",
}


@pytest.mark.parametrize(("name", "digest"), RELEASED_DIGESTS.items())
def test_released_digests_stay(name, digest):
    assert bpestage.load(DATA / name)._vocabulary.digest == f"xxh128:{digest}"


def test_a_new_model_setting_enters_the_digest_only_when_it_is_set():
    @dataclass(frozen=True)
    class Later(ModelSettings):
        dropout: float = 0.0

    pipeline = bpestage.load(DATA / "format-3/wordpiece")._vocabulary.pipeline
    unset, with_dropout = (
        replace(pipeline, model=Later(**vars(pipeline.model), dropout=each)) for each in (0.0, 0.1)
    )
    assert unset.identity({}) == pipeline.identity({}) != with_dropout.identity({})


def test_counts_still_train():
    folder = STORED / "tokenizer"
    again = bpestage.train(
        folder / "counts.parquet", 420, split="code", layout=folder / "layout.lock.yaml"
    )
    assert again.encode(TEXT, allow_special=True).tolist() == IDS


def test_a_dataset():
    folder, model = STORED / "dataset", bpestage.load(STORED / "tokenizer")
    assert not list(manifest.differences(folder, manifest.read_manifest(folder)))
    for name in ("tokens.bin", "data/train-00000-of-00001.parquet"):
        ((_, _, ids),) = read_ids([str(folder / name)], None, {model._vocabulary.digest})
        assert model.decode(ids).startswith("#pragma once\n")
        assert len(ids) == manifest.read_manifest(folder)["tokens"]


def test_a_dataset_of_the_first_release_is_shown_as_a_whole():
    shown = "\n".join(view(STORED / "dataset", 40, Reference(path=str(STORED / "tokenizer"))))
    assert 'first row: "#pragma once' in shown


def test_a_packed_dataset_and_its_tokenizer_of_superwords():
    folder, model = DATA / "format-2/dataset", bpestage.load(DATA / "format-2/superwords")
    assert not list(manifest.differences(folder, manifest.read_manifest(folder)))
    assert model.tokenize("the cat sat") == ["theĠcat", "Ġs", "at"]
    rows, index = read_split(folder, "train")
    assert {len(row["input_ids"]) for row in rows} == {8}
    assert sorted(model.decode(pretoken["ids"]) for pretoken in index) == ["a dog", "the cat sat"]
    assert "padding" in "\n".join(view(folder, 3, None))


def test_a_newer_version_is_refused(tmp_path):
    folder = shutil.copytree(STORED / "tokenizer", tmp_path / "model")
    table = pq.read_table(folder / "merges.parquet")
    newer = json.dumps({"kind": "merges", "format_version": 99})
    pq.write_table(table.replace_schema_metadata({"bpestage": newer}), folder / "merges.parquet")
    (folder / "manifest.json").write_text(newer)
    for read in (bpestage.load, manifest.read_manifest):
        with pytest.raises(ValueError, match=r"format version 99.*upgrade bpestage"):
            read(folder)


def test_a_pickle_of_encoded_texts():
    batch = pickle.loads((DATA / "format-2/batch.pickle").read_bytes())
    assert [ids.tolist() for ids in batch] == [[257], [], [97]]
    assert b"bpestage.core" not in pickle.dumps(batch)
