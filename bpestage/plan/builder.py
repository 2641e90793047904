"""Collects the jobs of a run, and writes them to the store."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from bpestage.corpus.paths import Paths, as_list, find_corpus, reading_of
from bpestage.plan.shards import DEFAULT_SHARD_BYTES, Shard, shards_of
from bpestage.store import links
from bpestage.store.job import Job
from bpestage.store.memo import Memo
from bpestage.store.store import Store


class Plan:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.memo = Memo(store.root / "digests.json")
        self.jobs: dict[str, Job] = {}
        self._links: list[tuple[dict[str, Any], list[str]]] = []
        self._shards: dict[str, list[Shard]] = {}

    def shards(self, paths: Paths, entry: Mapping[str, Any]) -> list[Shard]:
        """Entries often share a corpus, which is then listed once."""
        reading = reading_of(*map(entry.get, ("text_field", "include", "exclude")))
        shard_bytes = entry.get("shard_bytes", DEFAULT_SHARD_BYTES)
        key = repr([as_list(paths), reading, shard_bytes])
        if key not in self._shards:
            files = find_corpus(paths, reading, [self.store.results])
            self._shards[key] = shards_of(files, reading, shard_bytes, self.memo)
        return self._shards[key]

    def add(self, job: Job) -> Job:
        """Add a job, unless an equal one is there: equal work is done once."""
        return self.jobs.setdefault(job.entry, job)

    def publish(
        self,
        folder: str,
        files: Mapping[str, str],
        *,
        optional: Mapping[str, str] | None = None,
        after: Iterable[str] | None = None,
    ) -> None:
        """Link `files` into a results folder. `after` stands in for files that no rule declares."""
        settings = {"folder": folder, "links": dict(files), "optional": dict(optional or {})}
        self._links.append((settings, list(files.values() if after is None else after)))

    def save(self) -> list[Job]:
        """Write the jobs to the store. Returns those that publish."""
        for job in self.jobs.values():
            self.store.save(job)
            self.store.discard_if_damaged(job, self.memo.digest)
        names: dict[str, list[str]] = defaultdict(list)
        for settings, _ in self._links:
            names[settings["folder"]] += [*settings["links"], *settings["optional"]]
        publications = [
            Job.of(
                "publish", {**settings, "whole_folder": names[settings["folder"]]}, {"files": needs}
            )
            for settings, needs in self._links
        ]
        for job in publications:
            links.request_if_outdated(self.store, job)
        self.memo.save()
        return publications
