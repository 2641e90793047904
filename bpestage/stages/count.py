"""Count the pieces of one shard."""

from bpestage.corpus.driving import feed
from bpestage.corpus.reader import Reader
from bpestage.counts.counting import Counting, Sample
from bpestage.counts.table import write_counts
from bpestage.inputs.budget import Budget
from bpestage.inputs.splits import Split
from bpestage.stages.runner import Stage, main


def run(stage: Stage) -> None:
    settings = stage.settings
    split, sample = (
        Split.of_pattern(settings["pattern"]),
        Sample(settings["sample"], settings["seed"]),
    )
    counting = Counting(split, settings["separators"], sample, Budget(**stage.hints["budget"]))
    reader = Reader(counting.splitter.cuts, stage.reading)
    feed(reader.batches(stage.paths), [counting.add], stage.threads)
    stage.check_sources(reader.sources)
    write_counts(stage.folder / "counts.parquet", counting.finish(), split.pattern, in_order=False)


if __name__ == "__main__":
    main(run)
