"""Draw the documents that a tokenizer is evaluated on."""

from bpestage.corpus.reader import Reader
from bpestage.evaluation.samples.sample_file import write_sample
from bpestage.evaluation.samples.sampling import draw, sample_cuts
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    reader = Reader(sample_cuts(), stage.reading)
    sample = draw(reader.batches(stage.sources), stage.settings["bytes"])
    stage.check_sources(reader.sources)
    write_sample(stage.folder / "sample.parquet", sample)


if __name__ == "__main__":
    main(run)
