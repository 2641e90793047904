"""Count the pre-tokens of one shard."""

from bpestage.core.budget import Budget
from bpestage.corpus.traversal import Traversal
from bpestage.text.counts.by_pieces import add_pieces, pieces_to_count
from bpestage.text.counts.counting import Counting
from bpestage.text.counts.counts_file import write_counts
from bpestage.text.counts.sampling import Share
from bpestage.text.pipeline import Pipeline
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    pipeline = Pipeline.of_json(stage.settings["pipeline"])
    share = Share(stage.settings["sample"], stage.settings["seed"])
    counting = Counting(pipeline, Budget(**stage.hints["budget"]), stage.threads)
    cuts = counting.splitter.cuts
    traversal = Traversal(
        pieces_to_count(stage.sources, stage.reading, cuts, share, counting.cores), counting.cores
    )
    skipped = add_pieces(counting, traversal, cuts, share)
    stage.check_sources(traversal.sources)
    path = stage.folder / "counts.parquet"
    write_counts(
        path,
        counting.finish(),
        pipeline.signature,
        in_order=False,
        skipped={"records": skipped, **traversal.skipped_files},
    )


if __name__ == "__main__":
    main(run)
