"""Count the pieces of one shard."""

from bpestage.corpus.driving import feed
from bpestage.corpus.reader import Reader
from bpestage.counts.counting import Counting, Share
from bpestage.counts.table import write_counts
from bpestage.inputs.budget import Budget
from bpestage.inputs.pipeline import Pipeline
from bpestage.stages.runner import Stage, main


def run(stage: Stage) -> None:
    pipeline = Pipeline.of_json(stage.settings["pipeline"])
    share = Share(stage.settings["sample"], stage.settings["seed"])
    counting = Counting(pipeline, Budget(**stage.hints["budget"]), share)
    reader = Reader(counting.splitter.cuts, stage.reading)
    skipped = feed(reader.batches(stage.paths), [counting.add], stage.threads)
    stage.check_sources(reader.sources)
    path = stage.folder / "counts.parquet"
    write_counts(path, counting.finish(), pipeline.signature, in_order=False, skipped=skipped)


if __name__ == "__main__":
    main(run)
