"""Join a dataset's chunks into its flat files, and write its index."""

from bpestage.core.files import write_json
from bpestage.datasets.assembly import assemble
from bpestage.datasets.chunks import Chunks
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    splits = {split: Chunks(stage.inputs[split]) for split in stage.settings["chunk_counts"]}
    figures = assemble(stage.folder, Chunks(stage.inputs["shards"]), splits, **stage.settings)
    write_json(stage.folder / "figures.json", figures)


if __name__ == "__main__":
    main(run)
