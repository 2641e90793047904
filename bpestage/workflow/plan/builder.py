"""Collects the jobs of a run."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

from bpestage.core.code_digests import digest_code
from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError
from bpestage.core.memo import Memo
from bpestage.core.strings import STANDARD_INPUT
from bpestage.corpus.listing import examine_contents, list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import Paths, as_list
from bpestage.corpus.pieces import cost_per_byte
from bpestage.corpus.sources import describe_corpus
from bpestage.corpus.strays import with_skipped
from bpestage.workflow.plan.shards import Shard, shards_of
from bpestage.workflow.store.job import Job, key_of
from bpestage.workflow.store.links import Publication
from bpestage.workflow.store.store import Inventory, Store

Inputs = Mapping[str, str | Sequence[str]]

_BYTES_PER_THREAD = 1 << 24
_MAX_THREADS = 16  # What a job asks of a cluster. On one machine, a large shard may get more.
_STAGES_WITH_WORKERS = ("count", "encode_shard")


@dataclass(frozen=True)
class Needs:
    """A job's resources and hints. They are not in its key, so they must not change its result."""

    mem_mb: int = 512
    minutes: int = 10
    threads: int = 1
    hints: dict[str, Any] = field(default_factory=dict)
    shard_bytes: int = 0
    gpus: int = 0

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
        size = shard.text_bytes * cost_per_byte(shard.reading)
        needs = cls.of_text(size, memory_mb, shard=shard.sources.columns, **hints)
        return replace(needs, shard_bytes=size)


class Corpus(NamedTuple):
    shards: list[Shard]
    skipped: Mapping[str, int]  # The number of skipped files, by reason.


class Plan:
    """All jobs and publications of a run.

    `require` is called with each of the user's paths before it is read, and may raise `Waiting`.
    """

    def __init__(self, store: Store, require: Callable[[Paths], None], cores: int) -> None:
        self.store, self.require, self._cores = store, require, cores
        self.memo = Memo(store.root / "digests.json")
        self.inventory = Inventory(store, self.memo.digest)
        self.jobs: dict[str, Job] = {}  # By key.
        # Each entry's job keys, in order.
        self.keys: dict[str, dict[str, None]] = defaultdict(dict)
        # By folder and by first link: each publication, and the jobs' outputs that it needs.
        self.publications: dict[str, dict[str, tuple[Publication, list[str]]]] = defaultdict(dict)
        self._due_bytes = Counter[tuple[str, str]]()  # By entry and stage, of the unbuilt shards.
        self._first_entries: dict[str, str] = {}  # By key.
        self._corpora: dict[object, Corpus] = {}
        # By key, for the jobs whose best number of threads depends on the machine's GPUs.
        self.local_threads: dict[str, int] = {}
        self.code_of = cache(lambda stage: digest_code(f"bpestage.workflow.stages.{stage}"))

    def register(self, job: Job, entry: str) -> None:
        self.jobs[job.key], self._first_entries[job.key] = job, entry
        if job.folder not in self.inventory.intact:
            self._due_bytes[entry, job.stage] += job.shard_bytes

    def threads_for(self, job: Job, cores: int | None, is_local: bool) -> int:
        """Share the cores by size among the shards that an entry has yet to run."""
        if not (cores and job.shard_bytes and job.key in self.jobs):
            return self.local_threads.get(job.key, job.threads)
        due = max(self._due_bytes[self._first_entries[job.key], job.stage], job.shard_bytes)
        least = cores if cores < 4 else 2  # Two such jobs need four cores.
        has_workers = is_local and job.stage in _STAGES_WITH_WORKERS
        most = 1 + job.shard_bytes // _BYTES_PER_THREAD if has_workers else job.threads
        return min(most, max(cores * job.shard_bytes // due, least))

    def corpus(
        self,
        paths: Paths,
        reading: Reading,
        shard_bytes: int,
        held_out: frozenset[str] | None = frozenset(),
    ) -> Corpus:
        """List a corpus and group it into shards. A corpus that entries share is listed once.

        `held_out` is as in `list_corpus`.
        """
        self.require(paths)
        key = tuple(as_list(paths)), reading, shard_bytes, held_out
        if key not in self._corpora:
            examine = partial(examine_contents, self.memo, cores=self._cores)
            listing = list_corpus(paths, reading, [self.store.results], examine, held_out)
            if any(source.path == STANDARD_INPUT for source in listing.sources):
                raise InputError("the workflow cannot read standard input, which has no digest")
            reading = replace(reading, held_out=tuple(sorted(held_out or ())))
            self._corpora[key] = Corpus(shards_of(listing, reading, shard_bytes), listing.skipped)
        return self._corpora[key]

    def describe(self, corpora: Collection[Corpus]) -> dict[str, Any]:
        """Describe the corpora for a manifest.

        The result is cached, as it sorts all files' digests.
        """
        shards = [shard for corpus in corpora for shard in corpus.shards]
        described = self.memo.derived(
            digest_code(describe_corpus.__module__),
            digest_value([shard.contents for shard in shards]),
            lambda: json.dumps(describe_corpus([shard.sources for shard in shards])),
        )
        return with_skipped(json.loads(described), *(corpus.skipped for corpus in corpora))

    def publish(self, publication: Publication, needs: Sequence[str] | None = None) -> None:
        """Register a publication.

        `needs` lists the job outputs that it waits for. By default those are the published files. A
        job whose files vary is named by its whole folder.
        """
        outputs = list(publication.files.values() if needs is None else needs)
        self.publications[publication.folder][next(iter(publication.files))] = publication, outputs

    def publish_each(self, folder: str, job: Job, *names: str) -> None:
        for name in names:
            self.publish(Publication(folder, {name: job.file(name)}))


@dataclass(frozen=True)
class EntryPlan:
    """Adds jobs to a plan on behalf of one entry, such as `tokenizers/example`."""

    plan: Plan
    entry: str

    @property
    def name(self) -> str:
        return self.entry.partition("/")[2]

    def add(
        self,
        stage: str,
        settings: Mapping[str, Any] | None = None,
        inputs: Inputs | None = None,
        needs: Needs | None = None,
    ) -> Job:
        """Add a job, or return an equal job that is planned already. Equal work runs once."""
        plan, settings = self.plan, dict(settings or {})
        paths = {k: [v] if isinstance(v, str) else list(v) for k, v in (inputs or {}).items()}
        code = plan.code_of(stage)
        key = key_of(code, settings, paths)
        if key not in plan.jobs:
            name = plan.inventory.name_for(stage, key, self.name)
            job = Job(stage, key, settings, paths, name, code, **vars(needs or Needs()))
            plan.register(job, self.entry)
        plan.keys[self.entry][key] = None
        return plan.jobs[key]
