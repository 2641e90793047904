"""Gather the audit's figures from one shard."""

from bpestage.core.budget import Budget
from bpestage.core.files import write_json
from bpestage.corpus.reader import Reader
from bpestage.text.counts.counts_file import write_counts
from bpestage.training.design.census import Census
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    census = Census(
        stage.settings["tokens"],
        stage.settings["specials"],
        Budget(stage.hints["budget"]["memory_mb"]),
        stage.threads,
    )
    reader = Reader(census.cuts, stage.reading)
    figures, pretokens = census.take(reader.batches(stage.sources))
    stage.check_sources(reader.sources)
    write_json(stage.folder / "census.json", figures)
    write_counts(stage.folder / "pretokens.parquet", pretokens, census.pattern, in_order=False)


if __name__ == "__main__":
    main(run)
