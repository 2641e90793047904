"""Split, shuffle and pack a dataset's documents, by their hashes and lengths."""

from bpestage.datasets.arranging import arrange
from bpestage.datasets.parts import Parts
from bpestage.inputs.dataset import Arrangement
from bpestage.stages.dataset_encoder import encoder_of
from bpestage.stages.runner import Stage, main


def run(stage: Stage) -> None:
    wanted = Arrangement.of(stage.settings["arrangement"])
    pad = encoder_of(stage).id_of("pack.pad", wanted.pad) if wanted.pad else None
    arrange(stage.folder, Parts(stage.inputs["shards"]), wanted, stage.settings["parts"], pad)


if __name__ == "__main__":
    main(run)
