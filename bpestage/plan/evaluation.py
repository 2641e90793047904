"""The jobs that measure a trained tokenizer and draw its report. No training depends on them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from bpestage.corpus.paths import find_files
from bpestage.corpus.sources import Reading, Source
from bpestage.plan.builder import EntryPlan, Needs
from bpestage.plan.shards import Shard, sources_of
from bpestage.store.job import Job

DEFAULT_EVALUATION_BYTES = 1 << 23

_POOL = 4  # A sample is drawn from files that hold this many times its size.


class Plain(NamedTuple):
    """Plain BPE of a tokenizer's size: the first IDs of a vocabulary, then the specials."""

    folder: str
    size: int
    specials: list[str]


class Evaluation:
    def __init__(
        self,
        entry: EntryPlan,
        settings: Mapping[str, Any],
        shards: list[Shard],
        compared: dict[str, str],
        base: tuple[str, str] | None,
    ) -> None:
        self._entry, self._compared, plan = entry, compared, entry.plan
        self._reading = shards[0].reading
        self._base_name = base[0] if base else None
        self._base = [base[1]] if base else []
        self._size = settings.get("evaluation_bytes", DEFAULT_EVALUATION_BYTES)
        corpus = [source for shard in shards for source in shard.sources]
        self._samples = {"corpus": self._sample(corpus, self._reading)}
        self._facts: dict[str, Any] = {"source_bytes": sum(source.size for source in corpus)}
        if "holdout" in settings:
            plan.require(settings["holdout"])
            # The corpus may exclude the holdout by name, so `exclude` does not apply to it.
            reading = replace(self._reading, exclude=())
            files = find_files(settings["holdout"], reading, [plan.store.results])
            holdout = sources_of(files, plan.memo)
            seen = {source.digest for source in corpus}
            self._samples["holdout"] = self._sample(holdout, reading)
            self._facts = {
                "source_bytes": sum(source.size for source in holdout),
                "files_also_in_corpus": sum(s.digest in seen and s.size > 0 for s in holdout),
            }

    def plan(self, name: str, model: str, plain: Plain | None, audit: Job | None) -> None:
        inputs = {
            "model": [model],
            "base": self._base,
            "compared": list(self._compared.values()),
            "plain": [plain.folder] if plain else [],
            **{role: [sample] for role, sample in self._samples.items()},
        }
        settings = {
            "name": name,
            "base": self._base_name,
            "compared": list(self._compared),
            "facts": self._facts,
            "plain": plain and {"size": plain.size, "specials": plain.specials},
        }
        needs = Needs(700 + (self._size >> 14), minutes=10 + (self._size >> 22), threads=2)
        evaluate = self._entry.add("evaluate", settings, inputs, needs)
        audited = [audit.file("audit.json"), audit.file("audit.parquet")] if audit else []
        report = self._entry.add(
            "report", {}, {"metrics": evaluate.file("metrics.json"), "audit": audited}
        )
        self._entry.plan.publish_each(f"tokenizers/{name}", evaluate, "metrics.json")
        self._entry.plan.publish_each(f"tokenizers/{name}", report, "report.html")

    def _sample(self, sources: list[Source], reading: Reading) -> str:
        """Digests are as good as random, so the first files in their order are a fair draw."""
        pool, size = [], 0
        for source in sorted(sources, key=lambda source: source.digest):
            pool.append(source)
            size += source.size
            if size >= _POOL * self._size:
                break
        shard = Shard(pool, reading)
        settings = {**shard.contents, "names": shard.names, "bytes": self._size}
        needs = replace(Needs.of_shard(shard, self._size >> 18), threads=1)
        return self._entry.add("sample", settings, {}, needs).file("sample.parquet")
