"""The full-size problems, beside the tuned C solver."""

import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import make_problems
from benchmarks.measure import (
    BPESTAGE,
    BRIEF_REPEATS,
    DATA,
    HERE,
    THREADS,
    Run,
    call,
    corpus,
    fresh_project,
    heading,
    process,
    require_equal,
    row,
    side_by_side,
    workflow,
)
from bpestage.core.arrays import Ragged, as_bytes
from bpestage.problems import exact
from bpestage.problems.problem_file import Problem, read_problem

SOLVER = DATA / "exact_bpe"
PROBLEMS = DATA / "problems"


def run() -> None:
    texts = corpus("")
    subprocess.run(["cc", "-O3", "-march=native", "-o", SOLVER, HERE / "exact_bpe.c"], check=True)
    if not PROBLEMS.exists():
        subprocess.run(
            [sys.executable, make_problems.__file__, PROBLEMS, "--text-dir", texts], check=True
        )
    heading("Problems")
    process([*BPESTAGE, "solve", PROBLEMS / "aaa.txt"])  # Compiles.
    _inside(read_problem(PROBLEMS / "aaa.txt"))
    _solving()
    _workflow()
    _first_run()
    _many_queries()
    _many_problems()
    _beyond_the_baseline()


def _solving() -> None:
    rounds = []
    for name in [*make_problems.TEXTS, *(make.__name__ for make in make_problems.FULL)]:
        path = PROBLEMS / f"{name}.txt"
        inside, c_inside = side_by_side(
            partial(_inside, read_problem(path)),
            partial(_baseline_inside, path),
            repeats=BRIEF_REPEATS,
        )
        whole, c_whole = side_by_side(
            partial(process, [*BPESTAGE, "solve", path, "--threads", THREADS]),
            partial(process, [SOLVER], stdin=path),
        )
        require_equal(whole.output, c_whole.output, name)
        row(f"Train and encode `{name}`", inside, "C", c_inside)
        rounds.append((inside, c_inside, whole, c_whole))
    inside, c_inside, whole, c_whole = (
        Run(sum(run.seconds for run in runs), max(run.peak_mib for run in runs))
        for runs in zip(*rounds, strict=True)
    )
    row("Train and encode, all 13", inside, "C", c_inside)
    row("`bpestage solve`, all 13", whole, "C", c_whole)


def _inside(problem) -> Run:
    def solve():
        merges, _ = exact.train(as_bytes(problem.corpus), problem.max_merges)
        return exact.encode(
            Ragged.of_sizes(problem.query_bytes, problem.query_sizes), merges, THREADS
        )

    return call(solve)


def _baseline_inside(path) -> Run:
    phases = process([SOLVER], stdin=path).errors
    return Run(sum(map(float, re.search(r"train (\S+) encode (\S+)", phases).groups())))


def _workflow() -> None:
    path, folder = PROBLEMS / "english.txt", DATA / "project"
    problem = read_problem(path)

    def from_nothing(**env) -> Run:
        fresh_project("problems: english.txt")
        (folder / "english.txt").write_bytes(path.read_bytes())
        return workflow(folder, **env)

    def after_edit() -> Run:
        edited = Problem.of(problem.corpus, problem.max_merges, list(problem.queries())[::-1])
        (folder / "english.txt").write_text("".join(edited.lines()))
        return workflow(folder)

    def first_ever() -> Run:
        with tempfile.TemporaryDirectory() as empty:
            return from_nothing(BPESTAGE_CACHE=empty)

    def one_trivial_rule() -> Run:
        (fresh_project("") / "Snakefile").write_text('rule:\n output: "x"\n shell: "touch x"')
        options = ["--cores", THREADS, "--scheduler=greedy", "--max-jobs-per-timespan=1000/0s"]
        return process([sys.executable, "-m", "snakemake", *options], cwd=folder)

    baseline = partial(process, [SOLVER], stdin=path)
    first = first_ever()
    floor, whole, edit, c = side_by_side(
        one_trivial_rule, from_nothing, after_edit, baseline, repeats=BRIEF_REPEATS
    )
    expected = process([SOLVER], stdin=folder / "english.txt").output
    require_equal(
        (folder / "results/problems/english/hash.txt").read_text().strip(), expected, "hash"
    )
    row("The workflow on `english`, from nothing", whole, "C", c)
    row("The same after a query edit", edit, "C", c)
    row("Snakemake alone, with one rule that does nothing", floor, "C", c)
    row("The same from nothing, compiling included", first)


def _first_run() -> None:
    def examples(cache: Path) -> Run:
        folder = fresh_project("")
        shutil.copytree(HERE.parent / "config", folder / "config", dirs_exist_ok=True)
        return workflow(folder, BPESTAGE_CACHE=str(cache))

    def first_ever() -> Run:
        shutil.rmtree(DATA / "kernels", ignore_errors=True)
        return examples(DATA / "kernels")

    first, warm = side_by_side(first_ever, partial(examples, DATA / "kernels"))
    row("The README's examples, compiling included", first, "compiled already", warm)


def _many_queries() -> None:
    text, path = corpus("english.txt").read_bytes(), fresh_project("problems: p.txt") / "p.txt"
    queries = [text[at : at + 5] for at in range(0, 5 * 10**6, 5)]
    path.write_text("".join(Problem.of(text[:100_000], 2000, queries).lines()))
    ours, c = side_by_side(
        partial(process, [*BPESTAGE, "solve", path, "--threads", THREADS]),
        partial(process, [SOLVER], stdin=path),
        repeats=BRIEF_REPEATS,
    )
    require_equal(ours.output, c.output, "a million queries")
    row("`bpestage solve`, a million queries of 5 bytes", ours, "C", c)
    row("The workflow on that", workflow(path.parent), "C", c)


def _many_problems() -> None:
    def from_nothing() -> Run:
        folder, text = fresh_project("problems: p*.txt"), corpus("english.txt").read_bytes()
        for i in range(20):
            problem = Problem.of(text[i * 1000 :][:1000], 50, [text[i : i + 10]])
            (folder / f"p{i}.txt").write_text("".join(problem.lines()))
        return workflow(folder)

    row("The workflow on 20 small problems", *side_by_side(from_nothing))


def _beyond_the_baseline() -> None:
    """The C solver stops at 2^23 bytes, so here replaying the merges checks the training."""
    path = DATA / "large.txt"
    for power in (23, 25, 27):
        with open(corpus("linux.txt"), "rb") as file:
            problem = Problem.of(file.read(1 << power), 1 << power - 9, [file.read(1 << 22)])
        path.write_text("".join(problem.lines()))
        solving = process([*BPESTAGE, "solve", path, "--threads", THREADS])
        row(f"`bpestage solve`, n = 2^{power}, k = 2^{power - 9}", solving)
    merges, tokens = exact.train(as_bytes(problem.corpus), problem.max_merges)
    (replayed,) = exact.encode(Ragged.of_bytes([problem.corpus]), merges, THREADS)
    require_equal(replayed.tobytes(), tokens.tobytes(), "training and replay")
    path.unlink()
