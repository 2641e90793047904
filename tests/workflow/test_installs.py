"""The workflow outside a checkout: from a wheel, as a module, and through a remote executor."""

import os
import subprocess
import sys
import zipfile

from tests.support import ROOT, Project, problem_text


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
    assert str(site / "bpestage/bundled/Snakefile") in project.output
    assert project.hash("one_byte") == 7052655582604820982
    assert (project.results / "tokenizers/example_code/report.html").exists()
    assert project.messages == []
    assert project.run() == {}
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
    script = "import bpestage.problems.fold as f, numpy; f._fold(0, 0, numpy.zeros(0, 'i4'))"
    subprocess.run([sys.executable, "-c", script], env=os.environ | project.env, check=True)
    assert list(project.folder.glob("bpestage-*/fold-*.o"))


def test_a_users_snakefile_imports_ours(project):
    project.write("p.txt", "1 5 1\n61\n1\n61\n")
    project.write("config/config.yaml", "something: of the user's own")
    snakefile = """
import bpestage

module tokens:
    snakefile: bpestage.snakefile()
    config: {"problems": "p.txt"}
    pathvars: results="out/tokens"

use rule * from tokens as tokens_*

rule mine:
    input: "out/tokens/problems/p/hash.txt"
    output: "copy.txt"
    shell: "cp {input} {output}"
"""
    project.write("Snakefile", snakefile)
    command = [sys.executable, "-m", "snakemake", "copy.txt", "--cores", "2"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (project.folder / "copy.txt").read_text() == "7052655582604820982\n"
    assert not project.results.exists()


def test_remote_jobs_give_the_same_bytes_and_never_plan(tmp_path):
    local, remote = Project(tmp_path / "local"), Project(tmp_path / "remote")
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
    assert "bpestage.plan.rules" in imported
    assert "bpestage.plan.shards" not in imported
    assert remote.output.count("with external jobid") == 4  # train, encode, count and combine


def test_the_workflow_runs_without_a_home(project):
    project.env = {"HOME": str(project.write("file", "") / "below"), "XDG_CACHE_HOME": ""}
    project.configure(words=str(ROOT / "config/words/low.txt"))
    assert project.run() == {"merge_words": 1, "publish": 1}
