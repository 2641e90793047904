"""Add up the shards' counts. If the shards drew passages, draw from those and count them."""

from collections import Counter

from bpestage.core.budget import Budget
from bpestage.text.counts.counting import Counting, add_up
from bpestage.text.counts.counts_file import (
    read_counts,
    read_drawn,
    read_left_out,
    read_skipped,
    write_counts,
)
from bpestage.text.counts.drawing import Draw
from bpestage.text.pipeline import Pipeline
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    settings, shards, budget = (
        stage.settings,
        stage.inputs["shards"],
        Budget(**stage.hints["budget"]),
    )
    total, left_out = add_up(map(read_counts, shards), budget), sum(map(read_left_out, shards))
    pipeline = Pipeline.of_json(settings["pipeline"])
    if settings["sample_bytes"]:
        draw, counting = (
            Draw(settings["sample_bytes"], settings["seed"]),
            Counting(pipeline, budget),
        )
        for path in shards:
            draw.join(read_drawn(path.with_name("drawn.parquet")))
        drawn = draw.take()
        counting.add_drawn(drawn)
        total, left_out = add_up([total, counting.finish()], budget), drawn.n_bytes_left_out
    path, skipped = stage.folder / "counts.parquet", sum(map(read_skipped, shards), Counter[str]())
    write_counts(path, total, pipeline.signature, in_order=True, skipped=skipped, left_out=left_out)


if __name__ == "__main__":
    main(run)
