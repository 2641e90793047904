"""Add up the shards' counts."""

from collections import Counter

from bpestage.core.budget import Budget
from bpestage.text.counts.counting import add_up
from bpestage.text.counts.counts_file import read_counts, read_skipped, write_counts
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    total = add_up(map(read_counts, stage.inputs["shards"]), Budget(**stage.hints["budget"]))
    path, skipped = (
        stage.folder / "counts.parquet",
        sum(map(read_skipped, stage.inputs["shards"]), Counter[str]()),
    )
    write_counts(path, total, stage.settings["pattern"], in_order=True, skipped=skipped)


if __name__ == "__main__":
    main(run)
