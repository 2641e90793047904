"""Add up the shards' counts."""

from bpestage.counts.counting import add_up
from bpestage.counts.table import read_counts, write_counts
from bpestage.inputs.budget import Budget
from bpestage.stages.runner import Stage, main


def run(stage: Stage) -> None:
    total = add_up(map(read_counts, stage.inputs["parts"]), Budget(**stage.hints["budget"]))
    write_counts(stage.folder / "counts.parquet", total, stage.settings["pattern"], in_order=True)


if __name__ == "__main__":
    main(run)
