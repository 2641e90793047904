"""Reads what the `sample` jobs drew, for the stages that measure tokenizers."""

from dataclasses import replace
from pathlib import Path

from bpestage.core.errors import InputError
from bpestage.corpus.batches import Batch
from bpestage.evaluation.samples.sample_file import read_sample
from bpestage.evaluation.samples.sampling import draw, shortened
from bpestage.workflow.stages.runner import Stage


def samples_of(stage: Stage) -> dict[str, Batch]:
    """Read the sample of each part of the holdout."""
    files: dict[str, list[Path]] = {}
    for name, path in zip(stage.settings["parts"], stage.inputs["samples"], strict=True):
        files.setdefault(name, []).append(path)
    return {name: joined(each, stage.settings["bytes"]) for name, each in files.items()}


def holdout_of(stage: Stage) -> dict[str, Batch]:
    """The samples of a comparison, which cannot rank anything without text."""
    samples = samples_of(stage)
    if not any(len(sample.documents.values) for sample in samples.values()):
        is_seen = any(sample.skipped for sample in samples.values())
        cause = ", since a candidate's corpus has every document of its sample too" * is_seen
        raise InputError(f"holdout: there is no text to measure on{cause}")
    return samples


def joined(files: list[Path], size: int) -> Batch:
    """Read one text's sample. If it took several `sample` jobs, draw again from their outputs."""
    samples = list(map(read_sample, files))
    whole = draw(samples, size) if len(samples) > 1 else samples[0]
    return replace(
        shortened(whole, size), skipped=[skip for each in samples for skip in each.skipped]
    )
