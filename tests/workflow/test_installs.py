"""The workflow outside a checkout: from a wheel, as a module, and through a remote executor."""

import os
import re
import subprocess
import sys
import zipfile

import pytest

from tests.support import BPESTAGE, ROOT, Project, problem_text

pytestmark = pytest.mark.slow


def move_python(monkeypatch, folder):
    """Run bpestage through a link to this environment, which Python then takes for its home."""
    folder.symlink_to(sys.prefix)
    python = folder / os.path.relpath(sys.executable, sys.prefix)
    monkeypatch.setattr("tests.support.BPESTAGE", [python, *BPESTAGE[1:]])


def test_init_and_run_from_a_read_only_wheel(project, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", site],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(site.glob("*.whl"))).extractall(site)
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    installed = sorted(site.rglob("*"))
    project.env = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}

    project.command("init")
    project.run()
    assert "profile" not in project.output
    assert str(site / "bpestage/bundled/Snakefile") in project.log
    assert len(project.output.splitlines()) <= 40
    assert not re.search("[0-9a-f]{32}", project.output)
    assert re.search(
        r"problems/one_byte +ran +[\d.]+ s +hash 7052655582604820982\n", project.output
    )
    assert re.search(
        r"tokenizers/example +ran .* 400 IDs, 2\.\d\d bytes per token\n", project.output
    )
    assert project.hash("one_byte") == 7052655582604820982
    assert (project.results / "tokenizers/example_code/report.html").exists()
    assert project.messages == []
    assert project.run() == {}
    assert re.search(r"datasets/example +cached +5 documents, [\d,]+ tokens\n", project.output)
    assert "Building DAG" not in project.output
    project.run("--verbose")
    assert "Building DAG" in project.output
    project.run("--delete-all-output")
    left = [path for path in project.results.rglob("*") if path.is_file() and not path.is_symlink()]
    assert {path.name for path in left if path.suffix not in (".json", ".log")} == {
        ".lock",
        ".publishing",
    }
    assert not list(project.results.glob("store/*/*-*/*"))
    assert sorted(site.rglob("*")) == installed  # Root could write there, so look.
    subprocess.run(["chmod", "-R", "u+w", site], check=True)


def test_kernels_are_cached_elsewhere_when_home_cannot_be_written(project):
    nowhere = str(project.write("file", "") / "below")
    project.env = {
        "HOME": nowhere,
        "XDG_CACHE_HOME": "",
        "BPESTAGE_CACHE": "",
        "TMPDIR": str(project.folder),
    }
    script = "import bpestage.problems.fold as f; f._fold.load()"
    subprocess.run([sys.executable, "-c", script], env=os.environ | project.env, check=True)
    assert list(project.folder.glob("bpestage-*/fold-*.o"))


def test_remote_jobs_give_the_same_bytes_and_never_plan(tmp_path, monkeypatch):
    move_python(monkeypatch, tmp_path / "Zoë's python")
    local, remote = Project(tmp_path / "local"), Project(tmp_path / "Zoë's work")
    for project in (local, remote):
        project.write("p.txt", problem_text(b"abab abab", 3, [b"aab"]))
        project.write("data/a.txt", "abab abab")
        project.configure(problems="p.txt", tokenizers={"t": {"corpus": "data", "vocab_size": 258}})
    targets = ["problems", "results/tokenizers/t/counts.parquet"]
    local.run(*targets)
    remote.write(
        "submit.sh", 'PYTHONPROFILEIMPORTTIME=1 bash "$1" >>remote.log 2>&1; echo submitted'
    )
    executor = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", "bash submit.sh"]
    remote.run(
        *targets,
        *executor,
        "--jobs",
        2,
        "--seconds-between-status-checks",
        1,
        "--max-status-checks-per-second",
        100,
    )
    assert remote.published() == local.published()
    imported = (remote.folder / "remote.log").read_text()
    assert "bpestage.workflow.snakefile.rules" in imported
    assert "bpestage.workflow.plan.shards" not in imported
    assert remote.log.count("with external jobid") == 4  # train, encode, count and combine


@pytest.mark.parametrize(
    ("odd", "character"),
    [("python", "$"), ("work", '"'), ("work", "\\"), ("work", "\t"), ("config", "`")],
)
def test_only_remote_runs_refuse_a_path_that_snakemake_cannot_quote(
    tmp_path, monkeypatch, odd, character
):
    names = {name: name for name in ("python", "work", "config")} | {odd: f"a{character}b"}
    move_python(monkeypatch, tmp_path / names["python"])
    project = Project(tmp_path / names["work"])
    project.write("low.txt", (ROOT / "config/words/low.txt").read_text())
    config = ["--configfile", project.write(f"{names['config']}.yaml", "words: low.txt")]
    executor = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", "false"]
    project.run(*config, *executor, "--jobs", 1, status=2)
    (message,) = project.messages
    assert repr(names[odd])[1:-1] in message
    assert f"cannot pass a path with {character!r} to a cluster job" in message
    assert not list(project.results.rglob("*.log"))
    assert project.run(*config) == {"merge_words": 1, "publish": 1}


def test_the_workflow_runs_without_a_home(project):
    project.env = {"HOME": str(project.write("file", "") / "below"), "XDG_CACHE_HOME": ""}
    project.configure(words=str(ROOT / "config/words/low.txt"))
    assert project.run() == {"merge_words": 1, "publish": 1}
