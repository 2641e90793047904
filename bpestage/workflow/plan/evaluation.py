"""The jobs that measure a trained tokenizer and draw its report. No training depends on them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from bpestage.core.errors import naming
from bpestage.corpus.options import Reading
from bpestage.corpus.parts import WHOLE
from bpestage.corpus.paths import Paths
from bpestage.corpus.sources import Source, Sources
from bpestage.evaluation.report.spec import SampleOptions, pool_of
from bpestage.exchange.names import column_names
from bpestage.workflow.plan.builder import EntryPlan, Needs, Plan
from bpestage.workflow.plan.config import TokenizerEntry
from bpestage.workflow.plan.shards import Shard
from bpestage.workflow.store.job import Job

_PLAIN, _SAMPLE = "plain BPE", "sample.parquet"


class Plain(NamedTuple):
    """The plain BPE baseline: the first `size` IDs of a learned vocabulary, then the specials."""

    folder: str
    size: int
    specials: list[str]


class Compared(NamedTuple):
    reference: str  # A result's name, or what the user wrote.
    folder: str
    corpus: Sequence[Shard]  # What this config trains it on.


def named_texts(holdout: Any) -> Mapping[str, Paths]:
    return holdout if isinstance(holdout, Mapping) else {WHOLE: holdout}


def holdout_of(plan: Plan, spec: TokenizerEntry) -> dict[str, list[Shard]]:
    """The shards of each part of an entry's holdout.

    A holdout part is read with the options of the corpus part of the same name, if there is one.
    """
    shards = {}
    for name, paths in named_texts(spec.holdout or {}).items():
        like = spec.parts.get(name) or spec.part(paths)
        # The corpus may exclude the holdout by name, so `exclude` does not apply to it.
        reading = replace(like.reading, exclude=())
        with naming(f"holdout.{name}" if name else "holdout"):
            shards[name] = plan.corpus(paths, reading, like.shard_bytes, held_out=None).shards
    return shards


class SampledText:
    """Adds the jobs that draw a sample of each part of a text.

    `trained_on` has the corpora of the tokenizers to measure, whose documents a holdout's sample
    must not have. It is None if the text is no holdout.
    """

    def __init__(
        self,
        entry: EntryPlan,
        spec: SampleOptions,
        parts: Mapping[str, list[Shard]],
        trained_on: Sequence[Shard] | None,
    ) -> None:
        is_held_out = trained_on is not None
        self._size, self.bytes_of_each = spec.evaluation_bytes, spec.bytes_of_each(len(parts))
        samples = [
            (name or ("holdout" if is_held_out else "corpus"), file)
            for name, shards in parts.items()
            for file in sample_files(entry, shards, self.bytes_of_each)
        ]
        self.parts = [name for name, _ in samples]  # The part that each of the files belongs to.
        self.files = _screened(entry, [file for _, file in samples], trained_on or [], self._size)
        total = sum(shard.sources.total_bytes for shards in parts.values() for shard in shards)
        self.settings = {
            "parts": self.parts,
            "bytes": self.bytes_of_each,
            "held_out": is_held_out,
            "facts": {"source_bytes": total},
        }

    def needs(self, n_tokenizers: int) -> Needs:
        """The needs of a job that measures so many tokenizers on the samples."""
        minutes = 10 + (n_tokenizers * self._size >> 23)
        return Needs(700 + (self._size >> 14) + 32 * n_tokenizers, minutes, threads=2)


class Evaluation:
    def __init__(
        self,
        entry: EntryPlan,
        spec: TokenizerEntry,
        corpus: Mapping[str, list[Shard]],
        holdout: Mapping[str, list[Shard]],
        compared: list[Compared],
        base: Compared | None,
    ) -> None:
        self._entry, self._compared, self._base = entry, compared, [base] if base else []
        others = [each.corpus for each in (*self._base, *compared)]
        trained_on = list(chain(*corpus.values(), *others)) if holdout else None
        self._text = SampledText(entry, spec, holdout or corpus, trained_on)

    def plan(self, name: str, model: str, plain: Plain | None, audit: Job | None) -> None:
        inputs = {
            "model": [model],
            "base": [each.folder for each in self._base],
            "compared": [each.folder for each in self._compared],
            "plain": [plain.folder] if plain else [],
            "samples": self._text.files,
        }
        references = [each.reference for each in (*self._base, *self._compared)]
        *names, plain_name = column_names([*references, _PLAIN], taken=[name])
        settings = {
            "name": name,
            "base": names[0] if self._base else None,
            "compared": names[len(self._base) :],
            "plain": plain and {"name": plain_name, "size": plain.size, "specials": plain.specials},
            **self._text.settings,
        }
        needs = self._text.needs(len(names) + 2)
        evaluate = self._entry.add("evaluate", settings, inputs, needs)
        audited = [audit.file("audit.json"), audit.file("audit.parquet")] if audit else []
        report = self._entry.add(
            "report", {}, {"metrics": evaluate.file("metrics.json"), "audit": audited}
        )
        self._entry.plan.publish_each(f"tokenizers/{name}", evaluate, "metrics.json")
        self._entry.plan.publish_each(f"tokenizers/{name}", report, "report.html")


def _screened(
    entry: EntryPlan, samples: list[str], trained_on: Sequence[Shard], size: int
) -> list[str]:
    """Add the jobs that take the documents of these shards out of the samples."""
    if not trained_on:
        return samples
    jobs = (
        entry.add("fingerprint", shard.contents, {}, replace(Needs.of_shard(shard, 256), threads=1))
        for shard in trained_on
    )
    fingerprints = sorted({job.file("fingerprints.bin") for job in jobs})
    needs = Needs(700 + (size >> 18), minutes=10 + len(fingerprints) // 100)
    return [
        entry.add("screen", {}, {"sample": file, "fingerprints": fingerprints}, needs).file(_SAMPLE)
        for file in samples
    ]


def sample_files(entry: EntryPlan, shards: list[Shard], size: int) -> list[str]:
    """Add the `sample` jobs of one text, and return their files.

    Each distinct `Reading` needs its own job.
    """
    by_reading: dict[Reading, list[Source]] = {shard.reading: [] for shard in shards}
    for source, number in pool_of([shard.sources for shard in shards], size):
        by_reading[shards[number].reading].append(source)
    samples = []
    for reading, drawn in by_reading.items():
        if drawn:
            shard = Shard(Sources.of(drawn), reading)
            settings = {**shard.contents, "names": shard.names, "bytes": size}
            needs = replace(Needs.of_shard(shard, size >> 18), threads=1)
            samples.append(entry.add("sample", settings, {}, needs).file(_SAMPLE))
    return samples
