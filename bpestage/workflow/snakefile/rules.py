"""What the Snakemake rules ask of a plan."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bpestage.core.collecting import no_collecting
from bpestage.core.errors import InputError, InputWarning, describe, escaped
from bpestage.workflow.snakefile.invocation import Invocation
from bpestage.workflow.store.job import KEY, Job
from bpestage.workflow.store.store import SEAL, Store

if TYPE_CHECKING:
    from bpestage.workflow.plan.planner import Planner

Wildcards = Any

_SECTIONS = ("problems", "words", "tokenizers", "datasets", "comparisons")


class RuleJobs:
    """Gives one rule its inputs, outputs, settings and resources.

    The rule's wildcard names a job, and everything else comes from that job's file. So a cluster
    job, which parses the Snakefile again, has nothing to list or digest.
    """

    def __init__(
        self, store: Store, name: str, load: Callable[[str], Job], threads: Callable[[Job], int]
    ) -> None:
        self._threads = threads
        self._store, self._name, self._load = store, name, cache(load)
        # With the entry and the key in one wildcard, `--dag` shows the entry on every job.
        self.folder = f"{store.root}/{name}/{{job,[^/]+-{KEY}}}"
        self.log = f"{self.folder}.log"
        self.seal = self.output(SEAL)

    def output(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def input(self, role: str) -> Callable[[Wildcards], list[str]]:
        root = self._store.root
        return lambda job: [f"{root}/{path}" for path in self._job(job).inputs.get(role, [])]

    def setting(self, name: str) -> Callable[[Wildcards], Any]:
        return lambda job: self._job(job).settings[name]

    def job_file(self, wildcards: Wildcards) -> str:
        return str(self._store.job_file(self._job(wildcards).folder))

    def threads(self, wildcards: Wildcards) -> int:
        return self._threads(self._job(wildcards))

    def mem_mb(self, wildcards: Wildcards, attempt: int) -> int:
        """The job's memory request in MiB. Each retry doubles it."""
        return self._job(wildcards).mem_mb << (attempt - 1)

    def runtime(self, wildcards: Wildcards, attempt: int) -> int:
        return self._job(wildcards).minutes << (attempt - 1)

    def gpus(self, wildcards: Wildcards) -> int | None:
        """None, and not 0, leaves the resource out of a job's request."""
        return self._job(wildcards).gpus or None

    def _job(self, wildcards: Wildcards) -> Job:
        return self._load(f"{self._name}/{wildcards.job}")


class Jobs:
    """The Snakefile's view of the run's plan. Only the process that the user started plans."""

    # Whether our logger is active, and will report errors and warnings.
    watched: ClassVar[bool] = False
    current: ClassVar["Jobs | None"] = None

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self.store = Store(Path(invocation.results))
        self.planner: Planner | None = None
        self.warnings: list[str] = []
        self.faults: list[str] = []
        self.wanted: set[str] = set()  # The folders and units that the targets have asked for.
        self._is_planned = self._has_failed = False
        self._forecast: set[str] = set()  # The folders whose time has been forecast.
        self._awaited: dict[str, list[str]] = {}
        if not invocation.is_main_process:
            return
        from bpestage.workflow.plan import planner
        from bpestage.workflow.plan.config import complete_config

        Jobs.current = self
        with self._reporting():
            invocation.check()
            config = complete_config(
                invocation.config, invocation.config_files, invocation.is_module
            )
            self.store.lock()
            self.planner = planner.Planner(
                config, self.store, invocation.upstream, invocation.cores
            )
        atexit.register(self._correct_results)  # Snakemake runs no handler if all jobs were cached.
        if not invocation.is_module:  # In a module, the user's rules are not all known yet.
            self._planned()
            atexit.register(gc.freeze)  # Collecting Snakemake's objects would delay the exit.

    def stage(self, name: str) -> RuleJobs:
        return RuleJobs(self.store, name, self._job_in, self._threads_of)

    def _threads_of(self, job: Job) -> int:
        cores, is_local = self._invocation.cores, self._invocation.is_local()
        return self.planner.plan.threads_for(job, cores, is_local) if self.planner else job.threads

    def _job_in(self, folder: str) -> Job:
        """The job of a store folder.

        The plan is tried first, as a job's file may be large to read.
        """
        job = self.planner.plan.jobs.get(folder.rpartition("-")[2]) if self.planner else None
        return job if job and job.folder == folder else self.store.load(folder)

    def results(self, section: str = "") -> Callable[[Wildcards], list[str]]:
        """An input function for a section's links, as far as the section is planned."""

        def links(_: Wildcards) -> list[str]:
            planner = self._planned()
            folders = [folder for folder in planner.requests if folder.startswith(section)]
            return [link for folder in folders for link in self._links_to_ask_for(folder)]

        return links

    def remaining(self, section: str = "") -> Callable[[Wildcards], list[str]]:
        """Like `results`, but it first waits for the inputs of units that are not yet planned."""

        def links(wildcards: Wildcards) -> list[str]:
            units = [unit for unit in self._planned().units if unit.startswith(section)]
            self.wanted.update(units)
            for unit in units:
                self._wait_for(unit)
            return self.results(section)(wildcards)

        return links

    def folder_targets(self) -> dict[str, list[Callable[[Wildcards], list[str]]]]:
        """Map each results folder on the command line to the inputs of a rule with that name.

        The folder cannot be a rule's output, because Snakemake would remove it before every run.
        """
        targets = {}
        for argument in self._invocation.arguments if self.planner else ():
            place = Path(os.path.relpath(argument or ".", self.store.results)).parts
            if (
                self._invocation.is_module
                or len(place) > 2
                or (place and place[0] not in _SECTIONS)
            ):
                continue
            name = "/".join(place)
            whole = [self.results(name), self.remaining(name)]
            targets[argument] = [self._folder(name)] if len(place) == 2 else whole
        return targets

    def _folder(self, folder: str) -> Callable[[Wildcards], list[str]]:
        def links(_: Wildcards) -> list[str]:
            planner = self._planned()
            self._wait_for(planner.unit_of(folder))
            if folder not in planner.requests:
                return self._unknown(folder)
            return self._links_to_ask_for(folder)

        return links

    def _unknown(self, result: str) -> list[str]:
        """Refuse a target that the config does not make."""
        if self._invocation.is_module:
            # A user's rule may make it. An impossible input makes Snakemake skip our rule.
            return [f"{self.store.root}/no entry of the config makes {result}"]
        with self._reporting():
            raise InputError(f"{result} is no result of this config")

    def _links_to_ask_for(self, folder: str) -> list[str]:
        planner = self._planned()
        is_cleaning = "--delete-all-output" in self._invocation.arguments
        return planner.links_in(folder) if is_cleaning else [planner.last_link_in(folder)]

    def note_failure(self) -> None:
        self._has_failed = True

    def _correct_results(self) -> None:
        """After a run that built only some of the config, remove or renew the links it outdated."""
        if not (self.planner and self._invocation.has_run()) or self._has_failed:
            return
        # `--until` and `--omit-from` leave out the `publish` jobs.
        partial = self.wanted if self._invocation.stops_early() else set()
        for name, folder in self.planner.folders.items():
            if name in partial or self.planner.is_outdated_by(name, self.wanted):
                folder.publish(self.store)

    def awaited(self, wildcards: Wildcards) -> list[str]:
        return self._awaited[wildcards.key]

    def published(self, section: str = "", file: str = "") -> Callable[[Wildcards], list[str]]:
        """An input function for a `publish` rule: the store's files, and the job's own file."""

        def inputs(wildcards: Wildcards) -> list[str]:
            folder, name, job = self._request(wildcards, section, file)
            if job is None:
                return self._unknown(f"{folder}/{name}")
            self._tell_forecast(folder)
            files = [f"{self.store.root}/{path}" for path in job.inputs["files"]]
            return [*files, str(self.store.job_file(job.folder))]

        return inputs

    def _tell_forecast(self, folder: str) -> None:
        if folder.startswith("comparisons/") and folder not in self._forecast:
            self._forecast.add(folder)
            cores, is_local = self._invocation.cores, self._invocation.is_local()
            with self._reporting():
                if forecast := self._planned().forecast(folder, cores, is_local):
                    print(escaped(forecast), file=sys.stderr, flush=True)

    def request(self, section: str = "", file: str = "") -> Callable[[Wildcards], str]:
        def job_file(wildcards: Wildcards) -> str:
            _, _, job = self._request(wildcards, section, file, waits=False)
            return str(self.store.job_file(job.folder)) if job else ""

        return job_file

    def _request(
        self, wildcards: Wildcards, section: str, file: str, waits: bool = True
    ) -> tuple[str, str, Job | None]:
        folder, name = f"{section or wildcards.section}/{wildcards.entry}", file or wildcards.file
        planner = self._planned()
        self.wanted.add(folder)
        if waits:
            self._wait_for(planner.unit_of(folder))
        return folder, name, planner.requests.get(folder, {}).get(name)

    def _wait_for(self, unit: str) -> None:
        planner = self._planned()
        self.wanted.add(unit)
        while waiting := planner.waiting.get(unit):
            self._awaited[waiting.key] = waiting.files
            self._invocation.wait(waiting.key)  # Raises, until Snakemake has made the files.
            planner.arrived.update(waiting.files)
            self._is_planned = False
            self._planned()

    def _planned(self) -> "Planner":
        assert self.planner, "only the main process publishes"
        if not self._is_planned:
            with self._reporting(), no_collecting():
                self.planner.advance()
                self.planner.save()
            self._is_planned = True
        return self.planner

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            try:
                yield
            except (InputError, OSError) as error:
                self.faults.append(f"bpestage: {describe(error)}")
                if not self.watched:
                    print(self.faults[-1], file=sys.stderr)
                # Snakemake would take any other exception as a cue to use the old results.
                raise SystemExit(2) from None
        for message in (str(each.message) for each in caught):
            if message not in self.warnings:
                self.warnings.append(message)
                if not self.watched:
                    print(f"bpestage: warning: {message}", file=sys.stderr)
