"""Encode one shard of a dataset."""

from bpestage.corpus.reader import Reader
from bpestage.datasets.shards import write_shard
from bpestage.workflow.stages.dataset_encoder import encoder_of
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    encoder = encoder_of(stage)
    reader = Reader(encoder.cuts, stage.reading)
    encoded = encoder.encode(reader.batches(stage.sources), stage.threads, reader.reading)
    write_shard(stage.folder, encoder, encoded, reader.skipped_files)
    stage.check_sources(reader.sources)


if __name__ == "__main__":
    main(run)
