"""Results are the same bytes for any number of workers, and through every door."""

import gzip
import json
import os
import random
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bpestage
from bpestage.api.progress import Progress
from bpestage.api.survey import Files, Survey
from bpestage.core.budget import Budget
from bpestage.training.recipe import Recipe
from bpestage.training.spec import TrainingSpec
from tests.chats import assistant, user
from tests.corpora import real_texts
from tests.dataset_readers import read_rows
from tests.support import json_lines, merged

ARRANGED = {"shuffle": 1, "validation": 0.2, "pack": 64, "dedup": "exact", "keep": "id"}


def files_in(folder):
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def write_corpus(project, n=300, size=400):
    rng, text = random.Random(0), "".join(real_texts())
    starts = [rng.randrange(len(text) - size) for _ in range(n)]
    records = [
        {"id": i, "text": text[at : at + size] if i % 9 else None} for i, at in enumerate(starts)
    ]
    project.write("data/a.jsonl", json_lines(records))
    project.write("data/b.jsonl.gz", gzip.compress(json_lines(records[:20]).encode()))
    for i in range(1, 9):
        project.write(f"data/c{i}.jsonl", json_lines(records[i : i + 2]))
    return project.folder / "data"


@pytest.mark.parametrize("options", [{}, ARRANGED])
def test_a_dataset_in_pieces_has_the_rows_of_a_whole_one(project, model, request, options):
    data, options = write_corpus(project), {"missing_text": "skip", **options}
    options["formats"] = ["parquet", "bin", "llmc"]
    bpestage.build_dataset(model, data, whole := project.folder / "whole", **options)
    request.getfixturevalue("tiny_pieces")
    for threads in (1, 2, 5):
        bpestage.build_dataset(
            model, data, project.folder / str(threads), threads=threads, **options
        )
    divided = files_in(project.folder / "1")
    assert divided == files_in(project.folder / "2") == files_in(project.folder / "5")
    assert sum(name.startswith("data/train") for name in divided) > 20
    assert read_rows(project.folder / "1", "train") == read_rows(whole, "train")
    for name, content in files_in(whole).items():
        assert name.startswith(("data/", "manifest")) or divided[name] == content, name
    rows = bpestage.open_dataset(project.folder / "1"), bpestage.open_dataset(whole)
    assert all(
        a["input_ids"].tolist() == b["input_ids"].tolist() for a, b in zip(*rows, strict=True)
    )


@pytest.mark.usefixtures("tiny_pieces")
@pytest.mark.parametrize("name", ["a.bin", "a.parquet"])
def test_one_file_is_the_same_for_any_workers(project, model, name):
    data, found = write_corpus(project), []
    for threads in (1, 3):
        output = project.folder / name
        figures = bpestage.build_dataset(model, data, output, missing_text="skip", threads=threads)
        found.append((figures, output.read_bytes()))
    assert found[0] == found[1]


@pytest.mark.usefixtures("tiny_pieces")
def test_chats_are_the_same_for_any_workers_and_bad_ones_keep_their_lines(project, chat_folder):
    chats = [
        {"messages": [user(f"Q{i}"), assistant("A" * i)][: 1 + (i % 7 > 0)]} for i in range(60)
    ]
    source, options = project.write("a.jsonl", json_lines(chats)), {"chat": "messages"}
    for threads in (1, 3):
        output = project.folder / str(threads)
        bpestage.build_dataset(
            chat_folder, source, output, bad_chats="skip", threads=threads, **options
        )
    assert files_in(output) == files_in(project.folder / "1")
    assert pq.read_table(output / "skipped.parquet")["line"].to_pylist() == list(range(1, 61, 7))
    assert [row["record"] for row in read_rows(output, "train")] == [
        i + 1 for i in range(60) if i % 7
    ]


@pytest.mark.parametrize(
    "options", [{}, {"sample": 0.5}, {"split": "lines"}, {"normalize": "nfc", "split": "gpt2"}]
)
def test_training_in_pieces_learns_the_same(project, request, monkeypatch, options):
    data = write_corpus(project)
    project.write("data/text.txt", "".join(real_texts())[:50_000])
    options = {"vocab_size": 600, "missing_text": "skip", **options}
    whole = bpestage.train(data, threads=1, **options)
    request.getfixturevalue("tiny_pieces")
    monkeypatch.setattr(Budget, "counter_bytes", lambda *_: 150_000)  # Counters are emptied often.
    for threads in (1, 3):
        model = bpestage.train(data, threads=threads, **options)
        assert merged(model) == merged(whole)
        assert (
            model._origin.fields["corpus"]["skipped"] == whole._origin.fields["corpus"]["skipped"]
        )


@pytest.mark.usefixtures("tiny_pieces")
@pytest.mark.parametrize("threads", [1, 3])
def test_a_layouts_tokens_are_counted_once_by_any_workers(project, threads):
    text = "int main() { int a; return a; }\n" * 300
    parts = {name: str(project.write(f"{name}.txt", text)) for name in "ab"}
    band = {"name": "words", "ids": [0, 9], "prune": True, "tokens": "int return goto"}
    layout = project.write("layout.yaml", json.dumps({"bands": [band]}))
    spec = TrainingSpec.of({"corpus": parts, "vocab_size": 280, "layout": str(layout)})
    corpora = {name: Files(part.paths, part.reading, [], 1) for name, part in spec.parts.items()}
    assert Survey(corpora, Recipe(spec, None), threads, Progress()).token_counts == [1200, 600, 0]


NAMES_THE_IMPORTS_OF_WORKERS = """
import os, sys
import bpestage
from bpestage.corpus import listing, pieces

def note(event, details, parent=os.getpid()):
    if event == "import" and os.getpid() != parent:
        os.write(1, f"{details[0]} ".encode())

listing._PORTION_BYTES = pieces.SMALLEST_PIECE_BYTES = 1000
sys.addaudithook(note)
model, data, output = sys.argv[1:]
bpestage.train(data, vocab_size=260, threads=2)
bpestage.build_dataset(model, data, output, shuffle=1, pack=64, validation=0.5, threads=2)
bpestage.build_dataset(model, data, output, keep="id", threads=2)
"""


def test_workers_import_no_library_that_another_thread_may_be_importing(project, model_folder):
    records = [{"id": i, "text": f"{i}" + " low" * 100} for i in range(3000)]
    data = project.write("data/a.jsonl", json_lines(records)).parent
    plain = {"compression": "none", "use_dictionary": False, "row_group_size": 1000}
    pq.write_table(pa.Table.from_pylist(records), data / "b.parquet", **plain)
    with zipfile.ZipFile(data / "c.zip", "w") as archive:
        archive.writestr("a.jsonl", json_lines(records[:5]))
    script = [NAMES_THE_IMPORTS_OF_WORKERS, model_folder, data, project.folder / "out"]
    imported = subprocess.check_output([sys.executable, "-c", *script], text=True).split()
    assert not {"pyarrow", "pandas", "tarfile"}.intersection(imported)


@pytest.mark.usefixtures("tiny_pieces")
def test_a_killed_worker_gives_an_error_and_leaves_no_dataset(project, model, monkeypatch):
    monkeypatch.setattr("bpestage.datasets.shards._write_piece", lambda *_: os.kill(os.getpid(), 9))
    with pytest.raises(ChildProcessError, match=r"^a worker process was ended by 'Killed"):
        bpestage.build_dataset(model, write_corpus(project), project.folder / "out", threads=2)
    assert not list(project.folder.glob("out/**/*"))


def test_the_memory_budget_limits_the_workers():
    assert [Budget(mb).counting_cores(128) for mb in (100, 300, 2048, 16000)] == [1, 1, 16, 128]
    assert [Budget().workers_beside(mb << 20, 16) for mb in (0, 500, 900)] == [31, 15, 1]


def test_count_prints_what_encode_gives_and_writes_nothing(project, model_folder):
    data, before = write_corpus(project), set(project.folder.rglob("*"))
    flags = ["--missing-text", "skip", "--end-of-text", "<|eos|>"]
    done = project.command("count", model_folder, data, *flags)
    assert set(project.folder.rglob("*")) == before
    options = {"missing_text": "skip", "end_of_text": "<|eos|>"}
    figures = bpestage.build_dataset(model_folder, data, project.folder / "out", **options)
    assert done.out == "".join(
        f"{key}\t{figures[key]}\n" for key in ("documents", "bytes", "tokens")
    )
    assert done.err == f"bpestage: skipped {figures['skipped']} records without text\n"


def test_the_workflow_writes_the_files_of_the_command(project, model_folder):
    data = write_corpus(project, 2500, 8000)
    entry = {"tokenizer": str(model_folder), "sources": str(data), "missing_text": "skip"}
    project.configure(datasets={"plain": entry, "arranged": entry | ARRANGED})
    project.run()
    for name, options in [("plain", {}), ("arranged", ARRANGED)]:
        bpestage.build_dataset(output=project.folder / name, **entry, **options)
        files = files_in(project.folder / name)
        assert sum(each.startswith("data/train") for each in files) > 1
        assert "skipped.parquet" in files
        assert files == files_in(project.results / "datasets" / name)
