"""Run word BPE on one file."""

from bpestage.bpe.merges_file import write_merges
from bpestage.core.display import preview
from bpestage.problems.words import merge_words
from bpestage.problems.words_file import read_words
from bpestage.workflow.stages.runner import Stage, check_unchanged, main


def run(stage: Stage) -> str:
    words = read_words(stage.hints["path"])
    check_unchanged(stage.hints["path"], stage.settings["digest"], words.digest())
    model = merge_words(*words)
    n_characters = len(model.tokens) - len(model.merges)
    merged = [token.encode() for token in model.tokens[n_characters:]]
    lengths = list(map(len, merged))
    texts, alphabet = list(map(preview, merged, lengths)), "".join(model.tokens[:n_characters])
    write_merges(stage.folder / "merges.parquet", model.merges, lengths, texts, alphabet=alphabet)
    (stage.folder / "vocabulary.txt").write_bytes(" ".join(model.remaining).encode() + b"\n")
    return f"{len(model.merges):,} merges, {len(model.remaining):,} tokens left"


if __name__ == "__main__":
    main(run)
