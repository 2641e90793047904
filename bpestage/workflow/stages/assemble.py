"""Join a dataset's chunks into its flat files, and write its index."""

from bpestage.core.files import write_json
from bpestage.datasets.assembly import assemble
from bpestage.datasets.chunks import Chunks
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    splits = {split: Chunks(stage.inputs[split]) for split in stage.settings["llmc_counts"]}
    shards, arranged = Chunks(stage.inputs["shards"]), stage.optional("arranged")
    figures = assemble(stage.folder, shards, splits, arranged, **stage.settings)
    write_json(stage.folder / "figures.json", figures)


if __name__ == "__main__":
    main(run)
