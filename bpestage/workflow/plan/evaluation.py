"""The jobs that measure a trained tokenizer and draw its report. No training depends on them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from bpestage.core.errors import naming
from bpestage.corpus.options import Reading
from bpestage.corpus.sources import Source, Sources
from bpestage.tokenizer.exchange.names import column_names
from bpestage.training.portions import WHOLE
from bpestage.training.report.spec import pool_of
from bpestage.workflow.plan.builder import EntryPlan, Needs, Plan
from bpestage.workflow.plan.config import TokenizerEntry
from bpestage.workflow.plan.shards import Shard
from bpestage.workflow.store.job import Job

_PLAIN = "plain BPE"


class Plain(NamedTuple):
    """The plain BPE baseline: the first `size` IDs of a learned vocabulary, then the specials."""

    folder: str
    size: int
    specials: list[str]


class Compared(NamedTuple):
    reference: str  # A result's name, or what the user wrote.
    folder: str


def holdout_of(plan: Plan, spec: TokenizerEntry) -> dict[str, list[Shard]]:
    """The shards of each part of an entry's holdout.

    A holdout part is read with the options of the corpus part of the same name, if there is one.
    """
    given, shards = spec.holdout or {}, {}
    for name, paths in (given if isinstance(given, Mapping) else {WHOLE: given}).items():
        like = spec.parts.get(name) or spec.part(paths)
        # The corpus may exclude the holdout by name, so `exclude` does not apply to it.
        reading = replace(like.reading, exclude=())
        with naming(f"holdout.{name}" if name else "holdout"):
            shards[name] = plan.corpus(paths, reading, like.shard_bytes, held_out=None).shards
    return shards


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
        self._size = spec.evaluation_bytes
        is_held_out, parts = bool(holdout), holdout or corpus
        size, sources = spec.bytes_of_each(len(parts)), _sources(parts)
        samples = [
            (name or ("holdout" if is_held_out else "corpus"), sample)
            for name, shards in parts.items()
            for sample in self._sample(shards, size)
        ]
        self._samples = [sample for _, sample in samples]
        facts = {"source_bytes": sum(each.total_bytes for each in sources)}
        self._text = {
            "parts": [name for name, _ in samples],
            "bytes": size,
            "held_out": is_held_out,
            "facts": facts,
        }

    def plan(self, name: str, model: str, plain: Plain | None, audit: Job | None) -> None:
        inputs = {
            "model": [model],
            "base": [each.folder for each in self._base],
            "compared": [each.folder for each in self._compared],
            "plain": [plain.folder] if plain else [],
            "samples": self._samples,
        }
        references = [each.reference for each in (*self._base, *self._compared)]
        *names, plain_name = column_names([*references, _PLAIN], taken=[name])
        settings = {
            "name": name,
            "base": names[0] if self._base else None,
            "compared": names[len(self._base) :],
            "plain": plain and {"name": plain_name, "size": plain.size, "specials": plain.specials},
            **self._text,
        }
        needs = Needs(700 + (self._size >> 14), minutes=10 + (self._size >> 22), threads=2)
        evaluate = self._entry.add("evaluate", settings, inputs, needs)
        audited = [audit.file("audit.json"), audit.file("audit.parquet")] if audit else []
        report = self._entry.add(
            "report", {}, {"metrics": evaluate.file("metrics.json"), "audit": audited}
        )
        self._entry.plan.publish_each(f"tokenizers/{name}", evaluate, "metrics.json")
        self._entry.plan.publish_each(f"tokenizers/{name}", report, "report.html")

    def _sample(self, shards: list[Shard], size: int) -> list[str]:
        """Add the `sample` jobs, and return their files.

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
                job = self._entry.add("sample", settings, {}, needs)
                samples.append(job.file("sample.parquet"))
        return samples


def _sources(parts: Mapping[str, list[Shard]]) -> list[Sources]:
    return [shard.sources for shards in parts.values() for shard in shards]
