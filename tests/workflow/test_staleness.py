"""results/ shows what the latest run made, and nothing that a user has is lost."""

import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bpestage
from tests.corpora import real_texts
from tests.support import merged, problem_text, refusal

TEXT = real_texts()[1]


@pytest.mark.slow
def test_a_partial_run_shows_its_files_and_none_that_it_outdated(project):
    project.configure(problems="p.txt")
    for k, until in [(5, []), (2, ["--until", "train"])]:
        project.write("p.txt", problem_text(b"the cat and the hat", k, [b"that"]))
        project.run(*until)
    assert len(pq.read_table(project.results / "problems/p/merges.parquet")) == 2
    assert not (project.results / "problems/p/hash.txt").exists()


@pytest.mark.parametrize("target", [["results/tokenizers/t/tokenizer.json"], ["--until", "finish"]])
@pytest.mark.slow
def test_a_new_tokenizer_never_stands_beside_the_old_report_or_dataset(project, target):
    project.write("a.txt", TEXT)
    for size, arguments in [(300, []), (280, target)]:
        datasets = {"d": {"tokenizer": "t", "sources": "a.txt"}}
        project.configure(
            tokenizers={"t": {"corpus": "a.txt", "vocab_size": size}}, datasets=datasets
        )
        project.run(*arguments)
    shown = {path.rpartition("/")[2] for path in project.published()}
    assert shown.isdisjoint(["report.html", "documents.parquet"])
    assert ("tokenizer.json" in shown) == (len(target) == 1)


@pytest.fixture
def dataset(project, model_folder):
    project.write("a.txt", TEXT)
    entry = {"tokenizer": str(model_folder), "sources": "a.txt", "formats": ["bin", "megatron"]}
    project.configure(datasets={"d": entry})
    project.run()
    return project.results / "datasets/d"


def test_stored_files_are_read_only_and_an_edit_is_seen(project, dataset):
    clean = (dataset / "tokens.bin").read_bytes()
    assert not (dataset / "tokens.bin").stat().st_mode & 0o222
    (dataset / "tokens.bin").chmod(0o644)
    np.memmap(dataset / "tokens.bin", np.uint16)[0] += 1
    assert "assemble" in project.run()
    assert (dataset / "tokens.bin").read_bytes() == clean


@pytest.mark.slow
def test_megatrons_cache_leaves_with_the_old_files(project, dataset):
    indices = project.write(dataset / "megatron/cache/a-document_index.npy", "")
    project.run()
    assert indices.exists()
    project.write("a.txt", "other text")
    project.run()
    assert not indices.exists()


def test_a_datasets_bin_file_is_known_by_its_manifest(project, dataset, model_folder):
    bpestage.train(texts=[TEXT], vocab_size=500).save(project.folder / "other")
    assert "tokenizer" in refusal("decode", project.folder / "other", dataset / "tokens.bin")
    assert "bpestage decode" in refusal(
        "encode", model_folder, dataset / "tokens.bin", "-o", project.folder / "x.bin"
    )
    assert project.command("decode", model_folder, dataset / "tokens.bin").out == TEXT


@pytest.mark.slow
def test_a_failed_encoding_keeps_the_old_dataset_and_another_tools_table(project, model_folder):
    project.write("a.jsonl", '{"text": "a"}\n')
    project.command("encode", model_folder, "a.jsonl", "-o", "out")
    project.write("a.jsonl", '{"text": "b"}\n{')
    project.command("encode", model_folder, "a.jsonl", "-o", "out", status=2)
    project.command("verify", "out")
    pq.write_table(pa.table({"a": [1]}), project.folder / "theirs.parquet")
    command = ["encode", model_folder, project.write("a.txt", "a"), "-o", "theirs.parquet"]
    assert "--force" in project.command(*command, status=2).err
    project.command(*command, "--force")
    project.command(*command)


@pytest.mark.slow
def test_gc_keeps_the_finished_shards_of_a_failed_run(project, model_folder):
    project.write("data/a.jsonl", '{"text": "a"}\n')
    project.write("data/b.jsonl", "{")
    entry = {"tokenizer": str(model_folder), "sources": "data", "shard_bytes": 1}
    project.configure(datasets={"d": entry})
    project.run("--keep-going", status=1)
    project.command("gc")
    project.write("data/b.jsonl", '{"text": "b"}\n')
    assert project.run()["encode_shard"] == 1
    for job_file in project.results.glob("store/assemble/*.json"):
        job_file.write_text("{")
    assert project.command("gc", status=2).err.count("\n") == 1


@pytest.mark.slow
def test_a_jobs_warning_survives_a_run_that_ignored_warnings(project):
    project.write("a.txt", "ab")
    project.configure(tokenizers={"t": {"corpus": "a.txt", "vocab_size": 300}})
    for env in ({"PYTHONWARNINGS": "ignore"}, {}):
        project.env = env
        project.run()
    assert "ran out of pairs" in project.output


def test_a_size_that_only_prunes_is_what_it_would_be_alone(project):
    base = bpestage.train(texts=real_texts(), vocab_size=600)
    base.save(project.folder / "base")
    entry = {"corpus": str(project.write("a.txt", TEXT)), "extend": "base", "prune": 30}
    project.configure(tokenizers={"t": entry | {"vocab_size": [570, 700]}})
    project.run(*(f"results/tokenizers/t-{size}/tokenizer.json" for size in (570, 700)))
    for size in (570, 700):
        alone = bpestage.train(entry["corpus"], size, extend=base, prune=30)
        assert merged(bpestage.load(project.results / f"tokenizers/t-{size}")) == merged(alone)
        assert len(merged(alone)) == size - 256


def test_the_summary_says_what_was_lost_and_sources_stay_as_typed(project, model_folder):
    content = json.loads((model_folder / "tokenizer.json").read_text())
    content["model"]["vocab"]["<no such byte>"] = content["model"]["vocab"].pop("ę")
    project.write("t.json", json.dumps(content))
    project.write("home/data/a.txt", "a\x19b\x19c" + " a" * 100)
    project.env = {"HOME": str(project.folder / "home")}
    project.env["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    entry = {"tokenizer": "t.json", "sources": "~/data"}
    project.configure(datasets={"d": entry, "p": entry | {"pack": {"length": 2}}})
    project.run()
    assert "2 bytes" in project.output
    assert "dropped 1 token" in project.output
    assert pq.read_table(project.results / "datasets/d/data")["source"][0].as_py() == "~/data/a.txt"


@pytest.mark.slow
def test_publishing_a_dataset_of_several_shards_never_races(project, model_folder):
    """REPEATS=300 makes it the long check."""
    for i in range(5):
        project.write(f"data/{i}.txt", f"text {i}")
    entry = {"tokenizer": str(model_folder), "sources": "data", "shard_bytes": 1}
    project.configure(datasets={"d": entry})
    project.run()
    for _ in range(int(os.environ.get("REPEATS", 5))):
        shutil.rmtree(project.results / "datasets")
        assert project.run() == {"publish": 1}
