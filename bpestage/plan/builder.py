"""Collects the jobs of a run."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bpestage.code_digests import digest_code
from bpestage.corpus.paths import Paths, as_list, find_corpus, reading_of
from bpestage.corpus.sources import describe_corpus
from bpestage.digests import digest_value
from bpestage.plan.shards import DEFAULT_SHARD_BYTES, Shard, shards_of
from bpestage.store.job import Job, key_of
from bpestage.store.links import Publication
from bpestage.store.memo import Memo
from bpestage.store.store import Inventory, Store

Inputs = Mapping[str, str | Sequence[str]]

_BYTES_PER_THREAD = 1 << 24
_MAX_THREADS = 16


@dataclass(frozen=True)
class Needs:
    """What a job asks for, which cannot change its result."""

    mem_mb: int = 512
    minutes: int = 10
    threads: int = 1
    hints: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_text(cls, size: int, memory_mb: int, **hints: Any) -> "Needs":
        threads = min(1 + size // _BYTES_PER_THREAD, _MAX_THREADS)
        return cls(
            mem_mb=300 + 64 * threads + min(size >> 20, memory_mb),
            minutes=10 + (size >> 26),  # Enough for a custom regex.
            threads=threads,
            hints=hints,
        )

    @classmethod
    def of_shard(cls, shard: Shard, memory_mb: int, **hints: Any) -> "Needs":
        return cls.of_text(shard.text_bytes, memory_mb, shard=shard.sources.columns, **hints)


class Plan:
    """`require` is told of each path of the user's before it is read, and may raise `Waiting`."""

    def __init__(self, store: Store, require: Callable[[Paths], None]) -> None:
        self.store, self.require = store, require
        self.memo = Memo(store.root / "digests.json")
        self.inventory = Inventory(store, self.memo.digest)
        self.jobs: dict[str, Job] = {}  # By key.
        self.keys: dict[str, dict[str, None]] = defaultdict(dict)  # By entry, in order.
        # By folder and by first link: each publication, and the jobs' outputs that it needs.
        self.publications: dict[str, dict[str, tuple[Publication, list[str]]]] = defaultdict(dict)
        self._shards: dict[str, list[Shard]] = {}

    def shards(self, paths: Paths, entry: Mapping[str, Any]) -> list[Shard]:
        """Entries often share a corpus, which is then listed once."""
        self.require(paths)
        reading = reading_of(entry)
        shard_bytes = entry.get("shard_bytes", DEFAULT_SHARD_BYTES)
        key = repr([as_list(paths), reading, shard_bytes])
        if key not in self._shards:
            files = find_corpus(paths, reading, [self.store.results])
            self._shards[key] = shards_of(files, reading, shard_bytes, self.memo)
        return self._shards[key]

    def describe(self, shards: list[Shard]) -> dict[str, object]:
        """Remembered, since it sorts the digests of all files."""
        key = digest_value([digest_code(__name__), *(shard.contents for shard in shards)])
        parts = [shard.sources for shard in shards]
        return dict(json.loads(self.memo.derived(key, lambda: json.dumps(describe_corpus(parts)))))

    def publish(self, publication: Publication, needs: Sequence[str] | None = None) -> None:
        """`needs` names the whole folders of jobs whose files vary; by default, the files."""
        outputs = list(publication.links.values() if needs is None else needs)
        self.publications[publication.folder][publication.names[0]] = publication, outputs

    def publish_each(self, folder: str, job: Job, *names: str) -> None:
        for name in names:
            self.publish(Publication(folder, {name: job.file(name)}))


@dataclass(frozen=True)
class EntryPlan:
    """Adds jobs to a plan on behalf of one entry, such as `tokenizers/example`."""

    plan: Plan
    entry: str

    def add(
        self,
        stage: str,
        settings: Mapping[str, Any] | None = None,
        inputs: Inputs | None = None,
        needs: Needs | None = None,
    ) -> Job:
        """A new job, or the equal one that is there: equal work is done once."""
        plan, settings = self.plan, dict(settings or {})
        paths = {k: [v] if isinstance(v, str) else list(v) for k, v in (inputs or {}).items()}
        code = digest_code(f"bpestage.stages.{stage}")
        key = key_of(code, settings, paths)
        if key not in plan.jobs:
            name = plan.inventory.name_for(stage, key, self.entry.partition("/")[2])
            plan.jobs[key] = Job(stage, key, settings, paths, name, code, **vars(needs or Needs()))
        plan.keys[self.entry][key] = None
        return plan.jobs[key]
