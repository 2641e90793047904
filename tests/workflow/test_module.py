"""Our workflow inside a user's Snakefile."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow

MODULE = """
import bpestage

rule all:
    input: "copy.txt"

module tokens:
    snakefile: bpestage.snakefile()
    config: {config}
    {placing}

use rule * from tokens as tokens_*

rule mine:
    input: "out/tokens/{result}"
    output: "copy.txt"
    shell: "cp {{input}} {{output}}"

rule clean:
    input: "raw.txt"
    output: "clean/a.txt"
    shell: "tr A-Z a-z <{{input}} >{{output}}"

rule each:
    input: "raw/{{name}}.txt"
    output: "each/{{name}}.txt"
    shell: "tr A-Z a-z <{{input}} >{{output}}"

rule listed:
    input: "each/a.txt"
"""


def run(project, config, result, placing='pathvars: results="out/tokens"', status=0):
    project.write("Snakefile", MODULE.format(config=config, result=result, placing=placing))
    command = [sys.executable, "-m", "snakemake", "--cores", "2"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def test_the_users_default_target_is_built(project):
    project.write("p.txt", "1 5 1\n61\n1\n61\n")
    project.write("config/config.yaml", "something: of the user's own")
    run(project, {"problems": "p.txt"}, "problems/p/hash.txt")
    assert (project.folder / "copy.txt").read_text() == "7052655582604820982\n"
    assert not project.results.exists()
    stderr = run(project, {"problems": "absent.txt"}, "problems/p/hash.txt", status=2)
    assert "bpestage: absent.txt: no such file" in stderr


def test_a_corpus_that_a_users_rule_makes_is_waited_for_and_never_stale(project):
    config = {"tokenizers": {"t": {"corpus": "clean", "vocab_size": 257}}}
    for raw, merge in [("ABAB", ["a", "b"]), ("CDCD", ["c", "d"])]:
        project.write("raw.txt", raw)
        run(project, config, "tokenizers/t/tokenizer.json")
        assert json.loads((project.folder / "copy.txt").read_text())["model"]["merges"] == [merge]
    assert "Nothing to be done" in run(project, config, "tokenizers/t/tokenizer.json")


def test_a_folder_that_a_rule_with_wildcards_fills_must_list_its_files(project):
    project.write("raw/a.txt", "ABAB")
    entry = {"corpus": "each", "vocab_size": 257}
    stderr = run(project, {"tokenizers": {"t": entry}}, "tokenizers/t/tokenizer.json", status=2)
    assert "the rule each" in stderr
    run(
        project,
        {"tokenizers": {"t": entry | {"corpus": ["each/a.txt"]}}},
        "tokenizers/t/tokenizer.json",
    )
    assert json.loads((project.folder / "copy.txt").read_text())["model"]["merges"] == [["a", "b"]]


def test_a_prefix_is_refused_by_name(project):
    assert "`prefix:`" in run(project, {}, "x", placing='prefix: "out"', status=2)


def test_snakemakes_lints_ask_only_for_an_environment():
    """Stages must run in Snakemake's own Python, whose code their keys are digests of."""
    command = [sys.executable, "-m", "snakemake", "--lint", "--config", "problems=[]"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    titles = set(re.findall(r"^ +\* (.*):$", found, re.MULTILINE))
    assert titles == {"Specify a conda environment or container for each rule."}
