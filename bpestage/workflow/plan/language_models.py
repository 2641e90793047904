"""The jobs that train a comparison's language models, and a forecast of the time they take."""

import json
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from math import ceil

from bpestage.core.display import counted, duration
from bpestage.core.errors import InputError, naming
from bpestage.core.parallel import thread_count
from bpestage.training.language_model.spec import SHAPES, LanguageModelSpec, Trial
from bpestage.workflow.plan.builder import EntryPlan, Needs
from bpestage.workflow.plan.config import ComparisonEntry
from bpestage.workflow.plan.evaluation import SampledText, sample_files
from bpestage.workflow.plan.models import Model
from bpestage.workflow.store.job import Job

STAGE = "train_language_model"

_THREADS = 16
_SLOWEST_OPERATIONS_PER_MINUTE = 6e12  # For a cluster's time limit. A few cores are this fast.


def plan_language_models(
    entry: EntryPlan,
    comparison: ComparisonEntry,
    candidates: Sequence[Model],
    holdout: SampledText,
    held_out: frozenset[str],
) -> list[Job]:
    """Add a job for each candidate and seed.

    A job depends on no other candidate, except that the first candidate's size sets the budget.
    """
    if not comparison.language_model:
        return []
    spec = LanguageModelSpec(**comparison.language_model)
    trials = spec.trials(candidates[0].outline.size)
    with naming("language_model.corpus"):
        shards = entry.plan.corpus(
            spec.corpus, spec.reading, comparison.shard_bytes, held_out
        ).shards
    size = trials[0].most_text_bytes
    inputs = {"text": sample_files(entry, shards, size), "samples": holdout.files}
    memory_mb = 3072 + (5 * min(size, sum(shard.text_bytes for shard in shards)) >> 20)
    minutes = 10 + int(trials[0].operations / _SLOWEST_OPERATIONS_PER_MINUTE)
    return [
        entry.add(
            STAGE,
            {"trial": trial._asdict(), "parts": holdout.parts, "bytes": holdout.bytes_of_each},
            {"model": model.folder, **inputs},
            Needs(memory_mb, minutes, _THREADS, {"vocab_size": model.outline.size}),
        )
        for model in candidates
        for trial in trials
    ]


def forecast(due: Sequence[Job], cores: int | None) -> str:
    """Say how long one comparison's jobs will take, from timing a few steps on this machine."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "language_model: it needs PyTorch and transformers; install them with"
            " `pip install 'bpestage[lm]'`"
        )
    trial, sizes = Trial(**due[0].settings["trial"]), [job.hints["vocab_size"] for job in due]
    cores = cores or thread_count(None)
    threads = min(_THREADS, cores)
    # Another process does the timing, so that PyTorch's memory is freed before the jobs start.
    module = "bpestage.training.language_model.timing"
    request = json.dumps([trial, sizes, threads])
    done = subprocess.run([sys.executable, "-P", "-m", module, request], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"language_model: PyTorch failed in a first test: {cause or 'killed'}")
    device, seconds = json.loads(done.stdout.splitlines()[-1])
    if device == "CPU":  # Several jobs may run at once, which gains nothing on one GPU.
        seconds *= ceil(len(due) / (cores // threads)) / len(due)
    shape = SHAPES[trial.size]
    return (
        f"training {counted(len(due), 'language model')} of {shape.layers} layers will take about"
        f" {duration(seconds)} on this machine's {device}"
    )
