"""Choose, shuffle and pack a dataset's documents, using only their hashes and lengths."""

from bpestage.datasets.arrangement import Arrangement
from bpestage.datasets.arranging import arrange
from bpestage.datasets.chunks import Chunks
from bpestage.workflow.stages.dataset_encoder import encoder_of
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    wanted = Arrangement.of_json(stage.settings["arrangement"])
    pad = encoder_of(stage).id_of("pack.pad", wanted.pad) if wanted.pad else None
    shards, chunk_counts = Chunks(stage.inputs["shards"]), stage.settings["chunk_counts"]
    arrange(stage.folder, shards, stage.settings["piece_counts"], wanted, chunk_counts, pad)


if __name__ == "__main__":
    main(run)
