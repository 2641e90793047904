"""Trains one language model on one tokenizer's tokens, and scores it on the holdout."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bpestage.core.arrays import Array
from bpestage.core.errors import InputError
from bpestage.corpus.batches import Batch
from bpestage.evaluation.language_model import ngram, passages
from bpestage.evaluation.language_model.spec import Trial
from bpestage.evaluation.language_model.streams import ScoredStream, lanes_of, scored_stream
from bpestage.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from bpestage.evaluation.language_model.transformer import Transformer

FLOOR_ORDER = 4
CURVE_POINTS = 10
VIEWS = (0, 16, 64, 256, 1024, 4096)  # Tokens are grouped by the bytes that the model sees.


def run_trial(
    trial: Trial, vocabulary: Vocabulary, text: Batch, samples: Mapping[str, Batch], threads: int
) -> tuple[dict[str, Any], "Transformer"]:
    """Return the content of trial.json, and the trained model."""
    from torch import OutOfMemoryError

    from bpestage.evaluation.language_model.gpus import own_device
    from bpestage.evaluation.language_model.transformer import Transformer

    shape, mark, steps = trial.shape, len(vocabulary), trial.steps(len(vocabulary))
    longest = passages.BYTES_PER_CONTEXT_TOKEN * shape.context
    training = passages.for_training(text, samples.values(), longest, trial.seed)
    lanes = lanes_of(vocabulary, training, shape.rows, steps * shape.context + 1)
    held_out = passages.for_scoring(samples, longest, trial.scored_bytes)
    stream = scored_stream(vocabulary, held_out.passages)

    try:
        model = Transformer(shape, mark, trial.seed, threads, own_device())
        curve = _train(model, lanes.ids, shape.context, stream)
        bits = model.bits(stream.ids)
    except OutOfMemoryError:
        raise InputError(
            f"language_model: the GPU has too little free memory for `size: {trial.size}` with"
            f" {mark:,} IDs; stop its other programs, or choose a smaller size"
        ) from None
    # On little text, or on text unlike the training's, a lower order can do better.
    floors = ngram.bits(lanes.ids, stream.ids, mark + 1, FLOOR_ORDER)[:, 1:]
    floor = min(floors * (stream.ids[1:] != mark), key=np.sum)

    n_documents = sum(len(sample.documents) for sample in samples.values())
    documents = np.array(held_out.documents)[stream.passages[1:]]
    views = np.searchsorted(VIEWS, stream.bytes_in_view(shape.context), "right") - 1
    figures = {
        **trial._asdict(),
        "device": model.device_name,
        "tokens": steps * shape.rows * shape.context,
        "text_bytes": lanes.text_bytes,
        "passes": lanes.passages / len(training),
        "curve": curve,
        "documents": {
            "bytes": _sums(held_out.documents, list(map(len, held_out.passages)), n_documents),
            "bits": _sums(documents, bits, n_documents),
            "floor_bits": _sums(documents, floor, n_documents),
        },
        "views": {
            "from": VIEWS,
            "bytes": _sums(views, stream.sizes[1:], len(VIEWS)),
            "bits": _sums(views, bits, len(VIEWS)),
        },
    }
    return figures, model


def _train(
    model: "Transformer", lanes: Array, context: int, stream: ScoredStream
) -> list[tuple[float, float]]:
    """Train, and return the learning curve: pairs of the share done and the bits per byte.

    The curve is scored on the first of the held-out passages, so it costs one scoring in all.
    """
    end = np.searchsorted(stream.passages, stream.passages[-1] // CURVE_POINTS, "right")
    steps, curve = lanes.shape[1] // context, []
    for step in range(steps):
        loss = model.learn(lanes[:, step * context : (step + 1) * context + 1])
        if not np.isfinite(loss):
            raise InputError(f"language_model: the training diverged at step {step + 1:,}")
        model.update((step + 0.5) / steps)
        if (step + 1) * CURVE_POINTS // steps > step * CURVE_POINTS // steps:
            rate = model.bits(stream.ids[:end]).sum() / stream.sizes[:end].sum()
            curve.append(((step + 1) / steps, float(rate)))
    return curve


def _sums(groups: Any, values: Any, n_groups: int) -> list[float]:
    return np.bincount(groups, values, n_groups).round(3).tolist()
