"""Hash the documents of one shard of a training's corpus, to keep them out of held-out figures."""

from bpestage.corpus.reader import Reader
from bpestage.evaluation.samples.fingerprints import write_fingerprints
from bpestage.evaluation.samples.sampling import sample_cuts
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    cuts = sample_cuts()
    reader = Reader(cuts, stage.reading)
    write_fingerprints(stage.folder / "fingerprints.bin", reader.batches(stage.sources), cuts)
    stage.check_sources(reader.sources)


if __name__ == "__main__":
    main(run)
