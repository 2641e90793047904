"""Times a few steps of training, to forecast a comparison's time. The planner runs this module."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np

from bpestage.evaluation.language_model.gpus import gpu_count
from bpestage.evaluation.language_model.spec import Trial
from bpestage.evaluation.language_model.transformer import Transformer

_SECONDS = 0.5
_SETUP_SECONDS = 10  # For imports, encoding and the 4-gram model of a short trial.


def seconds_of(trial: Trial, vocab_size: int, threads: int) -> tuple[str, float]:
    """The name of the device, and the time that one trial would take on it."""
    shape = trial.shape
    model = Transformer(shape, vocab_size, 0, threads, "cuda" if gpu_count() else "cpu")
    n_rows = min(model.rows_at_once, shape.rows)
    rows = np.random.default_rng(0).integers(vocab_size, size=(n_rows, shape.context + 1))

    def short_step() -> None:
        model.learn(rows)
        model.update(0.5)

    per_row = _timed(lambda: model.learn(rows)) / n_rows
    per_step = _timed(short_step) + per_row * (shape.rows - n_rows)
    # The holdout is scored twice, at about a third of training's cost and 3 bytes per token.
    scoring = 2 * per_row / 3 * trial.scored_bytes / 3 / shape.context
    return model.device_name, _SETUP_SECONDS + trial.steps(vocab_size) * per_step + scoring


def _timed(work: Callable[[], object]) -> float:
    work()  # The first call is slower than the rest.
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < _SECONDS:
        work()
        count += 1
    return elapsed / count


if __name__ == "__main__":
    settings, sizes, n_threads = json.loads(sys.argv[1])
    found = {size: seconds_of(Trial(*settings), size, n_threads) for size in set(sizes)}
    print(json.dumps([found[sizes[0]][0], gpu_count(), sum(found[size][1] for size in sizes)]))
