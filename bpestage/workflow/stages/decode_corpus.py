"""Decode a problem's corpus from hex to raw bytes."""

from bpestage.problems.problem_file import read_problem
from bpestage.workflow.stages.runner import Stage, check_unchanged, main


def run(stage: Stage) -> None:
    problem = read_problem(stage.hints["path"])
    check_unchanged(stage.hints["path"], stage.settings["digest"], problem.corpus_digest())
    (stage.folder / "corpus.bin").write_bytes(problem.corpus)


if __name__ == "__main__":
    main(run)
