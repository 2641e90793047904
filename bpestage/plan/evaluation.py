"""The jobs that measure a trained tokenizer and draw its report. No training depends on them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from bpestage.corpus.paths import find_files, reading_of
from bpestage.corpus.sources import Reading, Source
from bpestage.errors import naming
from bpestage.inputs.mixture import WHOLE, parts_of
from bpestage.plan.builder import EntryPlan, Needs
from bpestage.plan.shards import Shard, sources_of
from bpestage.report.names import column_names
from bpestage.store.job import Job

DEFAULT_EVALUATION_BYTES = 1 << 23

_POOL = 4  # A sample is drawn from files that hold this many times its size.
_PLAIN = "plain BPE"


class Plain(NamedTuple):
    """Plain BPE of a tokenizer's size: the first IDs of a vocabulary, then the specials."""

    folder: str
    size: int
    specials: list[str]


class Rival(NamedTuple):
    reference: str  # A result's name, or what the user wrote.
    folder: str


def bytes_of_each(total: int, n_parts: int) -> int:
    return max(total // n_parts, 1)


def pool_of(sources: list[Source], sample_bytes: int) -> list[Source]:
    """Digests are as good as random, so the first files in their order are a fair draw."""
    pool, size = [], 0
    for source in sorted(sources, key=lambda source: source.digest):
        pool.append(source)
        size += source.size
        if size >= _POOL * sample_bytes:
            break
    return pool


class Evaluation:
    def __init__(
        self,
        entry: EntryPlan,
        settings: Mapping[str, Any],
        corpus: Mapping[str, list[Shard]],
        compared: list[Rival],
        base: Rival | None,
    ) -> None:
        self._entry, self._compared, self._base = entry, compared, [base] if base else []
        self._size = settings.get("evaluation_bytes", DEFAULT_EVALUATION_BYTES)
        is_held_out = "holdout" in settings
        parts = self._holdout(settings) if is_held_out else corpus
        size, sources = bytes_of_each(self._size, len(parts)), _sources(parts)
        samples = [
            (name or ("holdout" if is_held_out else "corpus"), sample)
            for name, shards in parts.items()
            for sample in self._sample(shards, size)
        ]
        self._samples = [sample for _, sample in samples]
        facts = {"source_bytes": sum(source.size for source in sources)}
        if is_held_out:
            seen = {source.digest for source in _sources(corpus)}
            facts["files_also_in_corpus"] = sum(s.digest in seen and s.size > 0 for s in sources)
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

    def _holdout(self, settings: Mapping[str, Any]) -> dict[str, list[Shard]]:
        plan, given = self._entry.plan, settings["holdout"]
        namesakes, parts = parts_of(settings["corpus"], settings), {}
        for name, paths in (given if isinstance(given, Mapping) else {WHOLE: given}).items():
            plan.require(paths)
            # The corpus may exclude the holdout by name, so `exclude` does not apply to it.
            reading = replace(reading_of(namesakes.get(name, settings)), exclude=())
            with naming(f"holdout.{name}" if name else "holdout"):
                files = find_files(paths, reading, [plan.store.results])
                parts[name] = [Shard(sources_of(files, plan.memo), reading)]
        return parts

    def _sample(self, shards: list[Shard], size: int) -> list[str]:
        """A job reads its files in one way, so there is one for each way."""
        pool = pool_of([source for shard in shards for source in shard.sources], size)
        by_reading: dict[Reading, set[Source]] = {}
        pooled = set(pool)
        for shard in shards:
            by_reading.setdefault(shard.reading, set()).update(pooled.intersection(shard.sources))
        samples = []
        for reading, sources in by_reading.items():
            if drawn := [source for source in pool if source in sources]:
                shard = Shard(drawn, reading)
                settings = {**shard.contents, "names": shard.names, "bytes": size}
                needs = replace(Needs.of_shard(shard, size >> 18), threads=1)
                job = self._entry.add("sample", settings, {}, needs)
                samples.append(job.file("sample.parquet"))
        return samples


def _sources(parts: Mapping[str, list[Shard]]) -> list[Source]:
    return [source for shards in parts.values() for shard in shards for source in shard.sources]
