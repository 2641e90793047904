"""Write some chunks of an arranged dataset."""

from bpestage.datasets.chunks import Chunks
from bpestage.datasets.gathering import gather
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    shards = Chunks(stage.inputs["shards"])
    gather(stage.folder, shards, stage.input("arranged"), stage.settings["chunks"], stage.threads)


if __name__ == "__main__":
    main(run)
