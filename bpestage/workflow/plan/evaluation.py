"""The jobs that measure a trained tokenizer and draw its report. No training depends on them."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from bpestage.core.errors import naming
from bpestage.corpus.sources import Reading, Source, Sources
from bpestage.training.portions import WHOLE, parts_of
from bpestage.training.report.names import column_names
from bpestage.workflow.plan.builder import EntryPlan, Needs, Plan
from bpestage.workflow.plan.shards import Shard
from bpestage.workflow.store.job import Job

DEFAULT_EVALUATION_BYTES = 1 << 23

_POOL = 4  # A sample is drawn from files that hold this many times its size.
_ABOVE_DIGESTS = "g"
_PLAIN = "plain BPE"


class Plain(NamedTuple):
    """Plain BPE of a tokenizer's size: the first IDs of a vocabulary, then the specials."""

    folder: str
    size: int
    specials: list[str]


class Compared(NamedTuple):
    reference: str  # A result's name, or what the user wrote.
    folder: str


def bytes_of_each(total: int, n_parts: int) -> int:
    return max(total // n_parts, 1)


def pool_of(parts: list[Sources], sample_bytes: int) -> list[tuple[Source, int]]:
    """Digests are as good as random, so the first files in their order are a fair draw.

    Each comes with the number of its part. Only those below a likely bound are sorted.
    """
    wanted = _POOL * sample_bytes
    share = 1.25 * wanted / max(sum(part.total_bytes for part in parts), 1)
    while True:
        bound = f"{int(share * 16**12):012x}" if share < 1 else _ABOVE_DIGESTS
        found = [(s, i) for i, part in enumerate(parts) for s in part.with_digest_below(bound)]
        found.sort(key=lambda each: each[0].digest)
        needed = 1 + bisect_left(list(accumulate(source.size for source, _ in found)), wanted)
        if needed <= len(found) or share >= 1:
            return found[:needed]
        share *= 4


def holdout_of(plan: Plan, settings: Mapping[str, Any]) -> dict[str, list[Shard]]:
    """Each part of an entry's holdout. It is read like the corpus's part of the same name."""
    given = settings.get("holdout", {})
    namesakes, parts = parts_of(settings["corpus"], settings), {}
    for name, paths in (given if isinstance(given, Mapping) else {WHOLE: given}).items():
        # The corpus may exclude the holdout by name, so `exclude` does not apply to it.
        keys = {**namesakes.get(name, settings), "exclude": ()}
        with naming(f"holdout.{name}" if name else "holdout"):
            parts[name] = plan.corpus(paths, keys, held_out=None).shards
    return parts


class Evaluation:
    def __init__(
        self,
        entry: EntryPlan,
        settings: Mapping[str, Any],
        corpus: Mapping[str, list[Shard]],
        holdout: Mapping[str, list[Shard]],
        compared: list[Compared],
        base: Compared | None,
    ) -> None:
        self._entry, self._compared, self._base = entry, compared, [base] if base else []
        self._size = settings.get("evaluation_bytes", DEFAULT_EVALUATION_BYTES)
        is_held_out, parts = bool(holdout), holdout or corpus
        size, sources = bytes_of_each(self._size, len(parts)), _sources(parts)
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
        """A job reads its files in one way, so there is one for each way."""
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
