"""Encode one shard of a dataset."""

from bpestage.corpus.pieces import pieces_of
from bpestage.corpus.traversal import Traversal
from bpestage.datasets.shards import write_shard
from bpestage.workflow.stages.dataset_encoder import encoder_of
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    pieces = pieces_of(stage.sources, stage.reading, stage.settings["piece_bytes"])
    traversal = Traversal(pieces, stage.threads)
    write_shard(stage.folder, encoder_of(stage), traversal)
    stage.check_sources(traversal.sources)


if __name__ == "__main__":
    main(run)
