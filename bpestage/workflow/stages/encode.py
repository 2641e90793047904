"""Encode a problem's queries with its merges."""

from bpestage.bpe.merges_file import read_problem_merges
from bpestage.problems import exact
from bpestage.problems.token_files import read_queries, write_query_tokens
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    merges = read_problem_merges(stage.input("merges"))
    tokens = exact.encode(read_queries(stage.input("queries")), merges, stage.threads)
    write_query_tokens(stage.folder / "query_tokens.parquet", tokens)


if __name__ == "__main__":
    main(run)
