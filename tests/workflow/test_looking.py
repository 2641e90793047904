"""What people see of a run, and how they look inside its results."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios

import pytest

from tests import literal
from tests.support import BPESTAGE, Project, bpestage, problem_text, refusal

PROBLEM = (b"the cat and the hat", 5, [b"", b"the bat at the"])


def configure(project, **tokenizer):
    project.configure(
        problems="p.txt",
        tokenizers={"t": {"corpus": "data", "vocab_size": 260, "shard_bytes": 1} | tokenizer},
        datasets={"d": {"tokenizer": "t", "sources": "data/a.txt", "formats": ["parquet", "bin"]}},
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    project.write("p.txt", problem_text(*PROBLEM))
    project.write("data/a.txt", "the cat and the hat")
    project.write("data/b.txt", "that and that")
    configure(project)
    project.run()
    return project


def test_status_says_what_would_run_and_why_and_changes_nothing(built, project):
    subprocess.run(["cp", "-a", f"{built.folder}/.", project.folder], check=True)
    shown = project.command("status").out
    assert "to run" not in shown
    assert re.search(r"\n +train +up to date +\d+\.\d s +\d+ MiB\n", shown)
    before = sorted(project.results.rglob("*"))
    project.write("p.txt", problem_text(PROBLEM[0], 3, PROBLEM[2]))
    project.write("data/b.txt", "edited")
    configure(project, ties="huggingface")
    shown = project.command("status").out
    for line in [
        r"decode_corpus +up to date",
        r"train +to run .* MiB +k was 5, is 3\n",
        r"encode +to run .* it follows train\n",
        r"count +1 of 2 to run .* data/b.txt changed\n",
        r"learn +to run .* learning.ties was 'bytes', is 'huggingface'; it follows combine\n",
        r"encode_shard +to run .* it follows finish\n",
    ]:
        assert re.search(line, shown), shown
    assert sorted(project.results.rglob("*")) == before


def test_explain_a_query(built):
    shown = built.command("explain", "results/problems/p", "--query", 1).out
    rows, _ = literal.train([PROBLEM[0]], PROBLEM[1])
    tokens, expected = list(PROBLEM[2][1]), []
    for rank, (left, right, token, count) in enumerate(rows):
        merged = literal.replace(tokens, (left, right), token)
        expected += [(rank, count, token, len(tokens) - len(merged))] * (merged != tokens)
        tokens = merged
    steps = re.findall(r'^ +(\d+) +(\d+) +".*" +(\d+) +(\d+)$', shown, re.MULTILINE)
    assert [tuple(map(int, step)) for step in steps] == expected != []
    assert list(map(int, re.findall(r'(\d+):"', shown))) == tokens
    assert "no query 2; it has 2" in refusal("explain", built.results / "problems/p", "--query", 2)


def test_explain_a_text(model, model_folder):
    text = "the parser<|eos|>"
    shown = bpestage("explain", model_folder, "--text", text, "--allow-special").out
    assert shown.startswith('3 pre-tokens: "the" " parser" "<|eos|>"\n')
    ids = list(map(int, re.findall(r'(\d+):"', shown)))
    assert ids == model.encode(text, allow_special=True).tolist()
    rows = model._vocabulary.merges.rows()
    steps = re.findall(r'^ +(\d+) +([\d,]+) +".*" +(\d+) +1$', shown, re.MULTILINE)
    assert len(steps) == len("the parser") - len(ids[:-1])
    assert all(rows[int(r)][2:] == (int(token), int(n.replace(",", ""))) for r, n, token in steps)
    assert "taken whole, as a special token" in shown


@pytest.mark.parametrize(
    ("pattern", "shown"),
    [
        ("p.txt", 'corpus: 19 bytes, "the cat and the hat"'),
        ("results/problems/p", f'"{literal.solve(*PROBLEM)}"'),
        ("results/datasets/d", "1 row: source, input_ids"),
        ("results/store/encode/*/query_tokens.parquet", ':"the "'),
        ("results/store/train/*/corpus_tokens.parquet", '"the "'),
        ("results/store/encode_shard/*/00000.parquet", ':"at"'),
        ("results/store/assemble/*/tokens.bin", '"at"'),
    ],
)
def test_inspect(built, pattern, shown):
    (path,) = built.folder.glob(pattern)
    assert shown in bpestage("inspect", path).out


@pytest.mark.slow
def test_snakemakes_own_views_name_stages_and_entries(built):
    built.run("--dag")
    labels = re.findall(r'label = "(\w+)(.*?)"', built.output)
    assert [rule for rule, more in labels if not re.search(r": [ptd]\b", more)] == ["all"]
    built.run("--summary")
    assert re.search(r"results/store/train/p-\w+/merges.parquet\t.*\ttrain\t", built.output)
    built.run("results/problems/absent/hash.txt", status=2)
    assert built.messages == ["problems/absent/hash.txt is no result of this config"]


def test_a_failure_ends_with_its_cause(project):
    project.configure(tokenizers={"t": {"corpus": "a.jsonl", "vocab_size": 260}})
    project.write("a.jsonl", '{"txet": "a"}')
    project.run(status=1)
    assert project.output.splitlines()[-1].startswith("bpestage: a.jsonl, line 1: no field 'text'")
    assert len(project.output.splitlines()) < 8


def test_a_terminal_shows_live_progress(project):
    project.configure(words="w.txt")
    project.write("w.txt", "low lower\n2")
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([*BPESTAGE, "run"], cwd=project.folder, stderr=terminal, check=True)
    assert re.search(rb"\r.* 0/3 jobs, [\d:]+, merge_words w", os.read(screen, 1 << 16))


@pytest.mark.slow
def test_quiet_shows_only_warnings_and_faults(project):
    project.configure(words="w.txt")
    project.write("w.txt", "low lower\n2")
    banner = re.compile("Using workflow specific profile.*\n")  # Snakemake prints it regardless.
    project.run("-q")
    assert banner.sub("", project.output) == ""
    project.write("w.txt", "low lower\nx")
    project.run("-q", status=1)
    assert re.fullmatch(r"bpestage: w\.txt.*\n", banner.sub("", project.output))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--configfile=nope.yaml"], "nope.yaml: No such file"),
        (["--configfile", "config/config.yaml", "nope.yaml"], "nope.yaml: No such file"),
        (["--configfile", "config/config.yaml", "words"], "targets go before --configfile"),
        (["--config", "a=b"], "--config: expected SECTION=VALUE"),
        (["--config", "words=w", "tokenizers"], "found 'tokenizers'; targets go before"),
        (["--config", "tokenizers={t: {"], "--config: tokenizers: expected a mapping"),
        (["--config", "word=w", "--configfile", "config/config.yaml"], "--config: unknown key"),
    ],
)
def test_a_fault_in_the_arguments_is_blamed_on_them(built, arguments, message):
    built.run(*arguments, status=2)
    (shown,) = built.messages
    assert message in shown


@pytest.mark.slow
def test_a_folder_of_results_is_a_target(project):
    project.configure(words="words")
    for name in ("a", "ab"):
        project.write(f"words/{name}.txt", f"low lower {name}\n2")
    project.run("results/words/a/")
    assert os.listdir(project.results / "words") == ["a"]
    project.run("results/words")
    assert len(project.published()) == 4
    project.run("results/words/absent", status=2)
    assert project.messages == ["words/absent is no result of this config"]


@pytest.mark.slow
def test_entries_that_wait_or_are_blocked_are_shown(project):
    counts = "results/tokenizers/t/counts.parquet"
    project.write("a.jsonl", "{")
    project.configure(
        tokenizers={
            "t": {"corpus": "a.jsonl", "vocab_size": 260},
            "u": {"corpus": counts, "vocab_size": 260},
        },
        datasets={"d": {"tokenizer": "t", "sources": "a.jsonl"}},
    )
    assert f"it reads {counts}, which" in project.command("status").out
    project.run("-n")
    assert f"More jobs follow for tokenizers/u, once {counts} is made." in project.output
    project.run(status=1)
    states = dict(re.findall(r"^results/(\S+) +(\w+)", project.output, re.MULTILINE))
    assert states == {"tokenizers/t": "failed", "tokenizers/u": "blocked", "datasets/d": "blocked"}


def test_a_users_python_file_does_not_replace_a_library(project):
    project.configure(words="w.txt")
    project.write("w.txt", "low lower\n2")
    project.write("tabulate.py", "raise SystemExit(0)")
    subprocess.run([sys.executable, "-m", "bpestage", "run"], cwd=project.folder, check=True)
    assert len(project.published()) == 2
