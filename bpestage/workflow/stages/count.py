"""Count the pre-tokens of one shard."""

from bpestage.core.budget import Budget
from bpestage.corpus.driving import feed
from bpestage.corpus.reader import Reader
from bpestage.text.counts.counting import Counting
from bpestage.text.counts.counts_file import write_counts
from bpestage.text.counts.sampling import Share
from bpestage.text.pipeline import Pipeline
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    pipeline = Pipeline.of_json(stage.settings["pipeline"])
    share = Share(stage.settings["sample"], stage.settings["seed"])
    counting = Counting(pipeline, Budget(**stage.hints["budget"]))
    reader = Reader(counting.splitter.cuts, stage.reading)
    skipped = feed(share.marking(reader.batches(stage.sources)), [counting.add], stage.threads)
    stage.check_sources(reader.sources)
    path = stage.folder / "counts.parquet"
    write_counts(
        path,
        counting.finish(),
        pipeline.signature,
        in_order=False,
        skipped={"records": skipped, **reader.skipped_files},
    )


if __name__ == "__main__":
    main(run)
