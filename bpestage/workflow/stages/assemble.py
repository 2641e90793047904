"""Join a dataset's parts into its flat files, and write its index and its manifest."""

from bpestage.core.display import counted
from bpestage.datasets.assembly import assemble, losses
from bpestage.datasets.chunks import Chunks
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> str:
    splits = {split: Chunks(stage.inputs[split]) for split in stage.settings["parts"]}
    fields = assemble(stage.folder, Chunks(stage.inputs["shards"]), splits, stage.settings)
    sizes = [counted(fields[f"{noun}s"], noun) for noun in ("document", "token")]
    return ", ".join([*sizes, *losses(fields)])


if __name__ == "__main__":
    main(run)
