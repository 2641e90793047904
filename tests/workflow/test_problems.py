"""The promises of the cache, each through real Snakemake."""

import os
import re
import shutil
import subprocess
import sys

import duckdb
import pyarrow.parquet as pq
import pytest

from tests import literal
from tests.support import ROOT, problem_text

A = (b"the cat and the hat", 5, [b"the bat", b""])
A_NEW_QUERIES = (*A[:2], [b"that"])
B = (b"abababab abab", 5, A[2])
EVERYTHING = dict.fromkeys(
    ["decode_corpus", "decode_queries", "train", "encode", "fold", "publish"], 1
)
ENCODING = {"decode_queries": 1, "encode": 1, "fold": 1, "publish": 1}
TRAINING = {"train": 1, "encode": 1, "fold": 1, "publish": 1}


def put(project, problem, name="p"):
    return project.write(f"problems/{name}.txt", problem_text(*problem))


@pytest.fixture
def solved(project):
    project.configure(problems="problems")
    put(project, A)
    assert project.run() == EVERYTHING
    assert project.hash("p") == literal.solve(*A)
    return project


def test_each_edit_reruns_only_what_it_must_and_a_dry_run_says_so(solved):
    for problem, jobs in [
        (A_NEW_QUERIES, ENCODING),
        ((A[0], 2, A[2]), TRAINING),
        (B, {"decode_corpus": 1, **TRAINING}),
        (A, {"publish": 1}),
    ]:
        put(solved, problem)
        assert solved.run("-n") == jobs
        assert solved.run() == jobs
        assert solved.hash("p") == literal.solve(*problem)


def test_touching_or_resaving_runs_nothing(solved):
    (solved.folder / "problems/p.txt").touch()
    assert solved.run() == {}
    solved.write("problems/p.txt", problem_text(*A).upper().replace("\n", "\r\n").encode("utf-16"))
    assert solved.run() == {}


@pytest.mark.slow
def test_editing_the_trainer_retrains(project):
    code = project.folder / "code"
    for part in ("bpestage", "workflow", "profiles"):
        shutil.copytree(ROOT / part, code / part)
    shutil.copy(ROOT / "Snakefile", code)
    project.env = {"PYTHONPATH": str(code)}
    project.configure(problems="problems")
    put(project, A)
    project.run()
    for module, jobs in [("cli/views.py", {}), ("bpe/engine_queue.py", TRAINING)]:
        with open(code / "bpestage" / module, "a") as file:
            file.write("EDITED = 1\n")
        assert project.run("-n") == jobs


def test_files_with_one_corpus_train_once(project):
    project.configure(problems="problems/*.txt")
    names = {"é t é": A, "it's $(touch hacked) `x`;": A_NEW_QUERIES}
    for name, problem in names.items():
        put(project, problem, name)
    assert project.run("problems") == EVERYTHING | dict.fromkeys(ENCODING, 2)
    assert [project.hash(name) for name in names] == [literal.solve(*p) for p in names.values()]
    assert not list(project.folder.rglob("hacked"))


def test_no_answer_is_stale(solved):
    target = "results/problems/p/hash.txt"
    os.utime(put(solved, B), (1, 1))
    solved.run(target)
    assert solved.hash("p") == literal.solve(*B)

    shutil.rmtree(solved.folder / ".snakemake")
    os.utime(put(solved, A), (1, 1))
    for link in (solved.results / "problems/p").iterdir():  # As after a clock was set back.
        os.utime(link, (2**32, 2**32), follow_symlinks=False)
    assert solved.run(target) == {"publish": 1}
    assert solved.hash("p") == literal.solve(*A)


def test_a_broken_file_stops_only_itself_and_loses_nothing(solved):
    solved.write("problems/p.txt", "3 1 0\n61x2\n")
    put(solved, B, "other")
    solved.run("--keep-going", status=1)
    assert solved.messages == [
        "problems/p.txt, line 2: 'x' in column 3 of the corpus is not a hex digit"
    ]
    assert solved.hash("other") == literal.solve(*B)
    assert solved.hash("p") == literal.solve(*A)
    for unpublished in (None, B):  # A plan that never ran leaves no trace either.
        if unpublished:
            put(solved, unpublished)
            assert solved.run("-n") == {"publish": 1}
        put(solved, A)
        assert solved.run() == {}
        assert solved.hash("p") == literal.solve(*A)


def test_the_artifacts_open_everywhere(solved):
    folder = solved.results / "problems/p"
    rows, (tokens,) = literal.train([A[0]], A[1])
    merges = duckdb.sql(f"""SELECT "left", "right", token, count FROM '{folder}/merges.parquet'""")
    assert merges.fetchall() == rows
    assert (folder / "corpus.bin").read_bytes() == A[0]
    assert pq.read_table(folder / "queries.parquet")["bytes"].to_pylist() == A[2]
    assert pq.read_table(folder / "corpus_tokens.parquet")["token"].to_pylist() == tokens
    encoded = pq.read_table(folder / "query_tokens.parquet")["tokens"].to_pylist()
    assert encoded == [literal.encode(query, rows) for query in A[2]]
    for name, shown in [
        ("merges.parquet", '"the "'),
        ("corpus_tokens.parquet", '"the "'),
        ("query_tokens.parquet", ':"the " 98:"b" 256:"at"'),
        ("queries.parquet", '"the bat"'),
        ("corpus.bin", "the cat"),
    ]:
        assert shown in solved.command("inspect", folder / name).out


def test_the_manuals_queries_run_and_miss_no_token(project, monkeypatch, capsys):
    shutil.copytree(ROOT / "config", project.folder / "config")
    project.run("results/problems/weather")
    monkeypatch.chdir(project.folder)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/problems.md").read_text(), re.S):
        exec(block, names)
    folder = project.results / "problems/weather"
    n_tokens = len(pq.read_table(folder / "corpus_tokens.parquet"))
    assert sum(row[-1] for row in names["uses"].fetchall()) == n_tokens
    assert "a problem's result" in project.command("explain", folder, "--text=a", status=2).err
    spellings = pq.read_table(folder / "vocab.parquet")["bytes"].to_pylist()
    tokens = pq.read_table(folder / "corpus_tokens.parquet")["token"].to_pylist()
    assert b"".join(spellings[token] for token in tokens) == (folder / "corpus.bin").read_bytes()


def test_gc_frees_only_what_no_result_uses(solved):
    shutil.rmtree(solved.results / "problems/p")
    (solved.folder / "another disk").mkdir()
    (solved.results / "problems/p").symlink_to(solved.folder / "another disk")
    put(solved, B)
    solved.run()
    outside = solved.write("outside/keep.txt", "mine")
    (solved.results / "store/train" / ("0" * 32)).symlink_to(outside.parent)
    notes = solved.write("results/store/train/notes.txt", "mine")

    def trainings():
        return len(list(solved.results.glob("store/train/*/merges.parquet")))

    assert "store/train/" in solved.command("gc", "--dry-run").out
    assert trainings() == 2
    solved.command("gc")
    assert trainings() == 1
    assert outside.read_text() == notes.read_text() == "mine"
    assert solved.run() == {}
    assert solved.hash("p") == literal.solve(*B)


def test_another_config_file_replaces_the_default(project):
    project.configure(problems="absent")
    project.run(status=2)
    assert project.messages == ["absent: no such file or folder"]
    project.write("other.yaml", "problem: problems")
    project.run("--configfile", "other.yaml", status=2)
    (message,) = project.messages
    assert message.endswith("other.yaml: unknown key 'problem'; did you mean 'problems'?")
    put(project, A)
    project.write("other.yaml", "problems: [problems/p.txt]")
    assert project.run("-n", "--configfile", "other.yaml") == EVERYTHING


def test_the_scheduler_sleeps_while_jobs_wait_for_a_core(project):
    for number in range(3):
        project.write(f"problems/{number}.txt", problem_text(b"abab" * (number + 1), 2, [b"ab"]))
    project.configure(problems="problems/*.txt")
    counting = f"""
from snakemake.scheduling.job_scheduler import JobScheduler as Scheduler
select = Scheduler.job_selector
Scheduler.job_selector = lambda *given: print("a round") or select(*given)
include: {str(ROOT / "Snakefile")!r}
"""
    project.write("Snakefile", counting)
    profile = f"--workflow-profile={ROOT / 'profiles/default'}"
    command = [sys.executable, "-m", "snakemake", "--cores=1", profile, "problems"]
    printed = subprocess.check_output(command, cwd=project.folder)
    assert 3 * 5 <= printed.count(b"a round") < 100  # About one for each job.
