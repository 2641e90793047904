"""Collects the jobs of a run, and writes them to the store."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from bpestage.errors import InputError, excerpt
from bpestage.inputs.paths import Paths, as_list, find_files
from bpestage.plan import links
from bpestage.plan.job import Job
from bpestage.plan.memo import Memo
from bpestage.plan.shards import Shard, find_shards
from bpestage.plan.store import Store

# Braces would be Snakemake wildcards, and the rest could leave the results folder.
_UNFIT_NAME = re.compile(r"^\.|^$|[/\\{}\x00-\x1f\ud800-\udfff]")


class Plan:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.memo = Memo(store.root / "digests.json")
        self.jobs: dict[str, Job] = {}
        self.publications: list[Job] = []
        self._shards: dict[str, list[Shard]] = {}

    def shards(self, paths: Paths, entry: Mapping[str, Any]) -> list[Shard]:
        """Entries often share a corpus, which is then listed once."""
        reading = [entry.get(key) for key in ("include", "exclude", "text_field", "shard_bytes")]
        key = repr([as_list(paths), reading])
        if key not in self._shards:
            self._shards[key] = find_shards(self.memo, paths, entry)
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
        needs = list(files.values() if after is None else after)
        self.publications.append(
            links.publishing_job(folder, dict(files), dict(optional or {}), needs)
        )

    def save(self) -> None:
        for job in self.jobs.values():
            self.store.save(job)
            self.store.discard_if_damaged(job, self.memo.digest)
        names: dict[str, list[str]] = defaultdict(list)
        for job in self.publications:
            names[job.settings["folder"]] += [*job.settings["links"], *job.settings["optional"]]
        for job in self.publications:
            hints = {"whole_folder": names[job.settings["folder"]]}
            links.request_if_outdated(self.store, replace(job, hints=hints))
        self.memo.save()


def check_name(name: str, origin: str) -> str:
    if _UNFIT_NAME.search(name) or len(name.encode()) > 200:
        raise InputError(
            f"{origin}: {excerpt(name)} cannot name a results folder; a name has 1 to 200 bytes,"
            " no leading dot, and no slash, brace or control character"
        )
    return name


def files_by_stem(paths: Paths) -> dict[str, str]:
    """The files of a section whose jobs are named after them."""
    named: dict[str, str] = {}
    for file in find_files(paths):
        stem = check_name(file.name.rpartition("/")[2].rsplit(".", 1)[0], file.path)
        if named.setdefault(stem, file.path) != file.path:
            raise InputError(
                f"{named[stem]} and {file.path} would both be named {stem!r}; rename one"
            )
    return named


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the config entry in front of the block's errors."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
