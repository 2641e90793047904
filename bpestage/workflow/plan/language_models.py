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
from bpestage.evaluation.language_model.spec import LanguageModelSpec, Trial
from bpestage.workflow.plan.builder import EntryPlan, Needs, Plan
from bpestage.workflow.plan.config import ComparisonEntry
from bpestage.workflow.plan.evaluation import SampledText, sample_files
from bpestage.workflow.plan.models import Model
from bpestage.workflow.store.job import Job

STAGE = "train_language_model"

_THREADS_ON_CPU, _THREADS_BESIDE_GPU = 16, 4
# For a cluster's time limit. A few cores are this fast, and so is an old GPU.
_CPU_OPERATIONS_PER_MINUTE, _GPU_OPERATIONS_PER_MINUTE = 6e12, 3e14
_TEXT_BYTES_PER_MINUTE = 1 << 25  # For encoding and the 4-gram model, which use no GPU.


def plan_language_models(
    entry: EntryPlan,
    comparison: ComparisonEntry,
    candidates: Sequence[Model],
    holdout: SampledText,
    held_out: frozenset[str],
) -> list[Job]:
    """Add a job for each candidate and seed.

    A job depends on the other candidates only through the holdout, which lacks the documents of
    their corpora, and through the first one's size, which sets the budget.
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
    gpus = trials[0].shape.gpus
    speed = _GPU_OPERATIONS_PER_MINUTE if gpus else _CPU_OPERATIONS_PER_MINUTE
    minutes = 10 + int(trials[0].operations / speed + size / _TEXT_BYTES_PER_MINUTE)
    threads = _THREADS_BESIDE_GPU if gpus else _THREADS_ON_CPU
    return [
        entry.add(
            STAGE,
            {"trial": trial._asdict(), "parts": holdout.parts, "bytes": holdout.bytes_of_each},
            {"model": model.folder, **inputs},
            Needs(memory_mb, minutes, threads, {"vocab_size": model.outline.size}, gpus=gpus),
        )
        for model in candidates
        for trial in trials
    ]


def forecast(plan: Plan, due: Sequence[Job], cores: int | None, is_local: bool) -> str:
    """Say how long one comparison's jobs will take, from timing a few steps on this machine.

    The timing also finds the machine's GPUs, among which a local run then shares its cores.
    """
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "language_model: it needs PyTorch and transformers; install them with"
            " `pip install 'bpestage[lm]'`"
        )
    trial, sizes = Trial(**due[0].settings["trial"]), [job.hints["vocab_size"] for job in due]
    training = f"training {counted(len(due), 'language model')} of {trial.shape.layers} layers"
    if due[0].gpus and not is_local:  # This machine's speed says nothing of the cluster's GPUs.
        return f"{training} asks for a GPU and {duration(60 * due[0].minutes)} for each"
    cores = cores or thread_count(None)
    threads = min(_THREADS_ON_CPU, cores)
    # Another process does the timing, so that PyTorch's memory is freed before the jobs start.
    module = "bpestage.evaluation.language_model.timing"
    request = json.dumps([trial, sizes, threads])
    done = subprocess.run([sys.executable, "-P", "-m", module, request], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"language_model: PyTorch failed in a first test: {cause or 'killed'}")
    device, n_gpus, seconds = json.loads(done.stdout.splitlines()[-1])
    at_once = min(n_gpus, cores) or cores // threads
    if is_local:
        plan.local_threads |= {job.key: min(threads, cores // at_once) for job in due}
    seconds *= ceil(len(due) / at_once) / len(due)
    return f"{training} will take about {duration(seconds)} on this machine's {device}"
