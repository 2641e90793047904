"""Join a dataset's shards into its flat files, and write its manifest."""

from bpestage.datasets.assembly import assemble
from bpestage.display import counted
from bpestage.stages.runner import Stage, main


def run(stage: Stage) -> str:
    fields = assemble(stage.folder, stage.inputs["shards"], stage.settings)
    return f"{counted(fields['documents'], 'document')}, {counted(fields['tokens'], 'token')}"


if __name__ == "__main__":
    main(run)
