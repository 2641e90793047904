"""The jobs that measure a trained tokenizer and draw its report. No training depends on them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from bpestage.corpus.paths import find_files
from bpestage.corpus.sources import Reading, Source
from bpestage.plan.builder import Plan
from bpestage.plan.shards import Shard, sources_of
from bpestage.store.job import Job

DEFAULT_EVALUATION_BYTES = 1 << 23

_POOL = 4  # A sample is drawn from files that hold this many times its size.


class Plain(NamedTuple):
    """Plain BPE with a tokenizer's split and size: the first IDs of a table, then the specials."""

    table: str
    size: int
    specials: list[str]


class Evaluation:
    def __init__(
        self, plan: Plan, entry: Mapping[str, Any], shards: list[Shard], compared: dict[str, str]
    ) -> None:
        self._plan, self._compared = plan, compared
        self._reading = shards[0].reading
        self._size = entry.get("evaluation_bytes", DEFAULT_EVALUATION_BYTES)
        corpus = [source for shard in shards for source in shard.sources]
        self._samples = {"corpus": self._sample(corpus, self._reading)}
        self._facts: dict[str, Any] = {"source_bytes": sum(source.size for source in corpus)}
        if "holdout" in entry:
            # The corpus may exclude the holdout by name, so `exclude` does not apply to it.
            reading = replace(self._reading, exclude=())
            files = find_files(entry["holdout"], reading, [plan.store.results])
            holdout = sources_of(files, plan.memo)
            seen = {source.digest for source in corpus}
            self._samples["holdout"] = self._sample(holdout, reading)
            self._facts = {
                "source_bytes": sum(source.size for source in holdout),
                "files_also_in_corpus": sum(s.digest in seen and s.size > 0 for s in holdout),
            }

    def plan(self, name: str, table: str, plain: Plain | None, audit: str | None) -> None:
        inputs = {"model": table, "compared": list(self._compared.values()), **self._samples}
        settings = {
            "name": name,
            "compared": list(self._compared),
            "facts": self._facts,
            "plain": plain and plain._asdict(),
        }
        if plain:
            inputs["plain"] = plain.table
        resources = {
            "threads": 2,
            "mem_mb": 700 + (self._size >> 14),
            "minutes": 10 + (self._size >> 22),
        }
        metrics = self._plan.add(Job.of("evaluate", settings, inputs, **resources)).file(
            "metrics.json"
        )
        report = Job.of("report", inputs={"metrics": metrics, "audit": [audit] if audit else []})
        page = self._plan.add(report).file("report.html")
        self._plan.publish(f"tokenizers/{name}", {"metrics.json": metrics})
        self._plan.publish(f"tokenizers/{name}", {"report.html": page})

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
        options: dict[str, Any] = shard.job_options(self._size >> 18) | {"threads": 1}
        return self._plan.add(Job.of("sample", settings, **options)).file("sample.parquet")
