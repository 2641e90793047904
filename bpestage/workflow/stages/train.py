"""Learn a problem's merges."""

from bpestage.core.arrays import as_bytes
from bpestage.problems import exact
from bpestage.problems.token_files import write_corpus_tokens, write_tables
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    corpus = as_bytes(stage.input("corpus").read_bytes())
    merges, tokens = exact.train(corpus, stage.settings["k"])
    write_tables(stage.folder, merges)
    write_corpus_tokens(stage.folder / "corpus_tokens.parquet", tokens)


if __name__ == "__main__":
    main(run)
