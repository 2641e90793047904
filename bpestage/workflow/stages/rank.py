"""Measure the candidates of a comparison, and rank them."""

import pyarrow as pa

from bpestage.core.files import read_json, write_json
from bpestage.core.formats import parquet
from bpestage.core.formats.versions import stamped
from bpestage.evaluation.report import leaderboard
from bpestage.evaluation.report.metrics import Contender, evaluate
from bpestage.evaluation.report.summaries import seen_note
from bpestage.workflow.stages.drawn import holdout_of
from bpestage.workflow.stages.runner import Stage, main

# The other columns hold floating-point numbers.
_TYPES = {
    **dict.fromkeys(["rank", "vocab_size", "embedding_parameters", "lm_tokens"], pa.int64()),
    **dict.fromkeys(["name", "split"], pa.string()),
    "within_noise": pa.bool_(),
}


def run(stage: Stage) -> str:
    names, trials = stage.settings["names"], list(map(read_json, stage.inputs["trials"]))
    n_seeds = len(trials) // len(names)
    contenders = [
        Contender.stored(name, "compared", folder, trials[i * n_seeds : (i + 1) * n_seeds])
        for i, (name, folder) in enumerate(zip(names, stage.inputs["candidates"], strict=True))
    ]
    metrics = evaluate(contenders, holdout_of(stage), True, stage.threads)
    metrics["text"] |= stage.settings["facts"]
    write_json(stage.folder / "metrics.json", stamped("metrics", metrics))
    rows = leaderboard.rows(metrics)
    columns = {
        key: pa.array([row[key] for row in rows], _TYPES.get(key, pa.float64())) for key in rows[0]
    }
    measure = metrics["ranking"]["measure"]
    parquet.write(stage.folder / "leaderboard.parquet", "leaderboard", columns, measure=measure)
    notes = [f"first: {rows[0]['name']}" if rows[0]["rank"] else "", seen_note(metrics)]
    return ", ".join(filter(None, notes))


if __name__ == "__main__":
    main(run)
