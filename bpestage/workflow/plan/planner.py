"""Plans the jobs of a whole config, one unit at a time.

A unit is what is planned at once: the `problems` section, the `words` section, or one entry of
another section. Planning needs the contents of a unit's inputs. So if an input is still to be made,
by us or by a user's rule, the unit waits until that file exists.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError, naming, warn
from bpestage.core.parallel import thread_count
from bpestage.corpus.objects import is_remote
from bpestage.corpus.paths import Paths, as_list
from bpestage.workflow.plan import language_models
from bpestage.workflow.plan.builder import EntryPlan, Plan
from bpestage.workflow.plan.comparisons import plan_comparison
from bpestage.workflow.plan.config import ComparisonEntry, DatasetEntry
from bpestage.workflow.plan.datasets import plan_dataset
from bpestage.workflow.plan.names import check_name, files_by_stem, place_in_results
from bpestage.workflow.plan.problems import plan_problem
from bpestage.workflow.plan.tokenizers import Tokenizers
from bpestage.workflow.plan.words import plan_words
from bpestage.workflow.store import links, requests
from bpestage.workflow.store.job import Job, folder_of
from bpestage.workflow.store.links import ResultFolder
from bpestage.workflow.store.store import Store

# The sections whose entries make one results folder each: an entry's keys, and what plans it.
_ENTRIES: dict[str, tuple[type, Callable[[EntryPlan, Any, Tokenizers], None]]] = {
    "datasets": (DatasetEntry, plan_dataset),
    "comparisons": (ComparisonEntry, plan_comparison),
}


class Waiting(Exception):
    """Raised when a unit's inputs are not made yet.

    `pattern` is the path that the config names, and `files` must be made first.
    """

    def __init__(self, pattern: str, files: list[str]) -> None:
        self.pattern, self.files, self.key = pattern, files, digest_value(files)


class Planner:
    """Plans a config's units.

    `upstream` maps a path or glob to the files that users' rules make. At most `cores` digest the
    sources.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        store: Store,
        upstream: Callable[[str], list[str]] = lambda _: [],
        cores: int | None = None,
    ) -> None:
        self._config, self._upstream = config, upstream
        self.plan = Plan(store, self._require, min(thread_count(), cores or thread_count()))
        self._tokenizers = Tokenizers(self.plan, config.get("tokenizers", {}))
        self.units = [section for section in ("problems", "words") if config.get(section)]
        for section in ("tokenizers", *_ENTRIES):
            self.units += [f"{section}/{check_name(n, section)}" for n in config.get(section, {})]
        self.arrived: set[str] = set()
        self.waiting: dict[str, Waiting] = {}
        self.entries: dict[str, str] = {}  # The entry that makes each planned results folder.
        self.folders: dict[str, ResultFolder] = {}
        # By folder and link, the `publish` job that makes the link. A folder's last job makes all
        # of its links.
        self.requests: dict[str, dict[str, Job]] = {}
        # By folder: each file that has taken the place of a link, and where its copy goes.
        self.replaced: dict[str, dict[Path, Path]] = {}
        self._started: set[str] = set()
        self._finished: set[str] = set()
        self._saved: set[str] = set()

    def advance(self) -> None:
        """Plan each unit whose inputs are ready, and note which units must wait."""
        for unit in self.units:
            try:
                self._plan_unit(unit)
                self.waiting.pop(unit, None)
            except Waiting as waiting:
                self.waiting[unit] = waiting

    def save(self) -> None:
        """Write the new jobs' files to the store. This builds no result."""
        store = self.plan.store
        for replaced in self.replaced.values():
            for file, copy in replaced.items():
                links.keep(file, copy)
        for job in [job for job in self.plan.jobs.values() if job.key not in self._saved]:
            self._saved.add(job.key)
            (requests.request_if_outdated if job.stage == "publish" else Store.save)(store, job)
        requests.record_plan(store, [[*jobs.values()][-1] for jobs in self.requests.values()])
        self.plan.memo.save()

    def unit_of(self, folder: str) -> str:
        section, _, name = folder.partition("/")
        if section == "tokenizers":
            return f"tokenizers/{self._tokenizers.entry_of.get(name)}"
        return folder if section in _ENTRIES else section

    def links_in(self, folder: str) -> list[str]:
        return [f"{self.plan.store.results}/{folder}/{name}" for name in self.requests[folder]]

    def last_link_in(self, folder: str) -> str:
        """The link to ask Snakemake for, to build the whole folder and publish it in one job."""
        return self.links_in(folder)[-1]

    def is_current(self, folder: str) -> bool:
        return self.folders[folder].is_current(self.plan.store)

    def is_outdated_by(self, folder: str, others: set[str]) -> bool:
        """Whether the folder's results come from an older version of a tokenizer in `others`."""
        store = self.plan.store
        tokenizers = [each for each in others & self.requests.keys() if each != folder]
        if folder in others or not tokenizers or self.is_current(folder):
            return False
        new = {
            job.folder for each in tokenizers for job in self.jobs_of(each) if job.stage == "finish"
        }
        read = {each for job in self.jobs_of(folder) for each in job.input_folders}
        linked = links.links_into_store(store, store.results / folder)
        shown = store.ancestry(folder_of(file) for _, file in linked)
        return any(store.seal(model) and model not in shown for model in new & read)

    def jobs_of(self, folder: str) -> list[Job]:
        """The jobs of the folder's own entry that its results need, in the order of planning."""
        own = [self.plan.jobs[key] for key in self.plan.keys[self.entries[folder]]]
        needed = {each for job in self.requests[folder].values() for each in job.input_folders}
        for job in reversed(own):
            if job.folder in needed:
                needed.update(job.input_folders)
        return [job for job in own if job.folder in needed]

    def forecast(self, folder: str, cores: int | None, is_local: bool) -> str:
        """Say how long the folder's language models will take, if any are still to be trained."""
        jobs, built = self.jobs_of(folder), self.plan.inventory.intact
        due = [
            job for job in jobs if job.stage == language_models.STAGE and job.folder not in built
        ]
        if not due:
            return ""
        with naming(folder.replace("/", ".", 1)):
            return f"{folder}: {language_models.forecast(self.plan, due, cores, is_local)}"

    def _plan_unit(self, unit: str) -> None:
        if unit in self._finished:
            return
        if unit in self._started:
            raise InputError(
                f"it reads a result of {unit}, which needs it in turn; copy that result out with"
                " `cp -rL`, and name the copy"
            )
        self._started.add(unit)
        try:
            for folder, entry in list(self._plan_entries(unit)):
                self._request(folder, entry)
            self._finished.add(unit)
        finally:
            self._started.remove(unit)

    def _plan_entries(self, unit: str) -> Iterator[tuple[str, EntryPlan]]:
        section, _, name = unit.partition("/")
        if section == "tokenizers":
            for result in self._tokenizers.plan_entry(name):
                yield f"tokenizers/{result}", EntryPlan(self.plan, unit)
        elif section in _ENTRIES:
            entry, (spec, plan_entry) = EntryPlan(self.plan, unit), _ENTRIES[section]
            with naming(f"{section}.{name}"):
                plan_entry(entry, spec(**self._config[section][name]), self._tokenizers)
            yield unit, entry
        else:
            self._require(self._config[section])
            for stem, path in files_by_stem(self._config[section], self.plan.store).items():
                entry = EntryPlan(self.plan, f"{section}/{stem}")
                (plan_problem if section == "problems" else plan_words)(entry, path)
                yield entry.entry, entry

    def _request(self, folder: str, entry: EntryPlan) -> None:
        planned = list(self.plan.publications[folder].values())
        whole = self.folders[folder] = ResultFolder(folder, [each for each, _ in planned])
        self.entries[folder], self.requests[folder] = entry.entry, {}
        for publication, needs in planned:
            names = list(publication.files)
            if publication is planned[-1][0]:
                names = list(whole.files)
                needs = list(dict.fromkeys(path for _, paths in planned for path in paths))
            settings = {"folder": whole.to_json(), "names": names}
            job = entry.add("publish", settings, {"files": needs})
            # A publication's first link goes last, since that is the one to ask for.
            self.requests[folder] |= dict.fromkeys(reversed(publication.files), job)
        store = self.plan.store
        self.replaced[folder] = dict(whole.replaced(store, self.plan.memo.digest))
        for file, copy in self.replaced[folder].items():
            warn(f"{file}: a file has replaced this link; a run restores it, and keeps {copy}")
        linked = {
            folder_of(file) for _, file in links.links_into_store(store, store.results / folder)
        }
        for damaged in sorted(linked & self.plan.inventory.damaged):
            warn(
                f"{store.results}/{folder}: a file of its {damaged.partition('/')[0]} stage was"
                " edited or damaged, so a run builds it again; `bpestage gc` then frees the old one"
            )

    def _require(self, paths: Paths) -> None:
        patterns = [os.path.expanduser(each) for each in as_list(paths) if not is_remote(each)]
        awaited: dict[str, str] = {}  # By file, the pattern that reaches it.
        for pattern in patterns:
            outdated = [each for each in self._plan_reached(pattern) if not self.is_current(each)]
            ours = list(map(self.last_link_in, outdated))
            for file in ours or self._upstream(pattern):
                if file not in self.arrived:
                    awaited.setdefault(file, pattern)
        if awaited:
            raise Waiting(next(iter(awaited.values())), list(awaited))

    def _plan_reached(self, pattern: str) -> list[str]:
        """Plan the results that a path or a glob reaches, and return their folders."""
        store = self.plan.store
        place = place_in_results(pattern, store)
        if place is None:
            return []
        section, name = [*place, "*", "*"][:2]

        def is_reached(folder: str) -> bool:
            top, _, below = folder.partition("/")
            return fnmatchcase(top, section) and (below in ("", name) or fnmatchcase(below, name))

        results = [f"tokenizers/{result}" for result in self._tokenizers.entry_of]
        for unit in (*self.units, *results):
            if is_reached(unit) and self.unit_of(unit) in self.units:
                self._plan_unit(self.unit_of(unit))
        for path in sorted(store.results.glob("*/*")):
            folder = f"{path.parent.name}/{path.name}"
            is_left = path.parent != store.root and folder not in self.requests
            if is_left and is_reached(folder) and any(links.links_into_store(store, path)):
                raise InputError(
                    f"{pattern}: no entry of this config makes {path}, so it may be stale; name"
                    " a current entry or a copy made with `cp -rL`, or delete that folder"
                )
        return [folder for folder in self.requests if is_reached(folder)]
