"""Decode a problem's queries from hex to a table of raw bytes."""

from bpestage.core.arrays import Ragged
from bpestage.problems.problem_file import read_problem
from bpestage.problems.token_files import write_queries
from bpestage.workflow.stages.runner import Stage, check_unchanged, main


def run(stage: Stage) -> None:
    problem = read_problem(stage.hints["path"])
    check_unchanged(stage.hints["path"], stage.settings["digest"], problem.queries_digest())
    queries = Ragged.of_sizes(problem.query_bytes, problem.query_sizes)
    write_queries(stage.folder / "queries.parquet", queries)


if __name__ == "__main__":
    main(run)
