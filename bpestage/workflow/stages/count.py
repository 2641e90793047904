"""Count the pre-tokens of one shard, or draw its share of a sample of fixed size."""

from bpestage.core.budget import Budget
from bpestage.corpus.traversal import Traversal
from bpestage.text.counts.by_pieces import add_pieces, pieces_to_count
from bpestage.text.counts.counting import Counting
from bpestage.text.counts.counts_file import write_counts, write_drawn
from bpestage.text.counts.drawing import Draw, new_sampler
from bpestage.text.pipeline import Pipeline
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    pipeline = Pipeline.of_json(stage.settings["pipeline"])
    sampling = {key: stage.settings[key] for key in ("sample", "sample_bytes", "seed")}
    sampler, budget = new_sampler(pipeline, **sampling), Budget(**stage.hints["budget"])
    cores = budget.drawing_cores(stage.threads, sampling["sample_bytes"])
    counting = Counting(pipeline, budget, cores)
    cuts = counting.cuts_for(sampler)
    traversal = Traversal(
        pieces_to_count(stage.sources, stage.reading, cuts, sampler, counting.cores), counting.cores
    )
    skipped = add_pieces(counting, traversal, cuts, sampler)
    stage.check_sources(traversal.sources)
    if isinstance(sampler, Draw):
        write_drawn(stage.folder / "drawn.parquet", sampler.take())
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
