"""Fold a problem's stored artifacts into its hash."""

from bpestage.bpe.merges_file import read_problem_merges
from bpestage.problems.fold import fold
from bpestage.problems.token_files import read_corpus_tokens, read_query_tokens
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> str:
    value = fold(
        read_problem_merges(stage.input("merges")),
        read_corpus_tokens(stage.input("corpus_tokens")),
        read_query_tokens(stage.input("query_tokens")),
    )
    (stage.folder / "hash.txt").write_text(f"{value}\n")
    return f"hash {value}"


if __name__ == "__main__":
    main(run)
