"""Take the documents that a training has read out of a holdout's sample."""

from bpestage.evaluation.samples.fingerprints import unseen
from bpestage.evaluation.samples.sample_file import read_sample, write_sample
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    sample = unseen(read_sample(stage.input("sample")), stage.inputs["fingerprints"])
    write_sample(stage.folder / "sample.parquet", sample)


if __name__ == "__main__":
    main(run)
