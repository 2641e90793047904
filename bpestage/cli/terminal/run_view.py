"""Turns Snakemake's log events into progress, a summary, and the causes of failures."""

import os
import re
import sys
import time
from logging import INFO, WARNING, LogRecord
from pathlib import Path
from typing import Any, NamedTuple

from bpestage.cli.terminal.summary import summary
from bpestage.core.errors import escaped
from bpestage.workflow.snakefile.rules import Jobs
from bpestage.workflow.store.store import LOGS_ARE_READ

_LONG_SECONDS = 10  # Without a progress bar, a job that takes this long gets its own line.
_MAX_CAUSES = 5
# Snakemake's routine messages, which have no event type to recognize them by.
_ROUTINE = re.compile(
    r"Using |host: |Assuming |Building DAG|Updating checkpoint|Nothing to be done|Complete log"
    r"|Elapsed time|Some jobs were triggered|\d+ jobs have missing|Reasons:|    |The run involves"
    r"|This was a dry-run|Would remove|Execute \d+|Select jobs|DAG of jobs"
)
_AFTERMATH = re.compile(
    r"RuleException|Exiting because|WorkflowError:\s+At least one|Removing output files"
    r"|Error executing rule|Job failed|Warning: the following output files of rule publish_"
)


class _Job(NamedTuple):
    rule: str
    entry: str
    key: str
    started: float

    @property
    def label(self) -> str:
        return escaped(f"{self.rule} {self.entry}".strip())


class RunView:
    def __init__(self, is_dry_run: bool, is_quiet: bool) -> None:
        self._is_dry_run, self._is_quiet = is_dry_run, is_quiet
        self._running: dict[int, _Job] = {}
        self._ran: set[str] = set()
        self._causes: dict[str, list[str]] = {}  # By the key of the job that failed.
        self._ended: set[str] = set()  # The failed jobs that a signal ended.
        self._errors: list[str] = []
        self._announced: set[str] = set()
        self._is_executing = self._has_nothing_to_do = self._is_interrupted = False
        self._done = self._total = 0
        self._bar: Any = None
        Jobs.watched = True
        os.environ[LOGS_ARE_READ] = "1"

    def show(self, record: LogRecord) -> None:
        details, message = vars(record), record.getMessage()
        match str(details.get("event")):
            case "run_info":
                self._begin(message, details["stats"]["total"])
            case "job_info" if not self._is_dry_run:
                self._start(details)
            case "job_finished":
                self._end(details["job_id"])
            case "job_error":
                self._fail(details)
            case "progress":
                self._done, self._total = details["done"], details["total"]
            case "None" | "error" if record.levelno >= WARNING:
                self._complain(message, is_error=record.levelno > WARNING)
            case "None" if record.levelno == INFO:
                self._has_nothing_to_do |= message.startswith("Nothing to be done")
                self._is_interrupted |= message.startswith("Terminating processes on user")
                if not (self._is_executing or _ROUTINE.match(message)):
                    self._print(message)
        if self._bar:
            self._bar.n, self._bar.total = self._done, self._total
            self._bar.set_postfix_str(", ".join(job.label for job in self._running.values()))

    def finish(self) -> None:
        if self._bar:
            self._bar.close()
            self._bar = None
        jobs = Jobs.current
        warnings = list(jobs.warnings) if jobs else []
        if self._is_interrupted:  # The interrupt explains the jobs that a signal ended.
            self._causes = {k: lines for k, lines in self._causes.items() if k not in self._ended}
            self._errors.append("bpestage: interrupted; run again to go on from here")
        if self._is_dry_run and self._has_nothing_to_do:
            print("Nothing to do: everything is up to date.", flush=True)
        elif jobs and jobs.planner and self._is_dry_run and self._is_executing:
            for unit, waiting in jobs.planner.waiting.items():
                if unit in jobs.wanted:
                    line = f"More jobs follow for {unit}, once {waiting.pattern} is made."
                    print(escaped(line), flush=True)
        elif jobs and jobs.planner and (self._is_executing or self._has_nothing_to_do):
            lines, of_jobs = summary(
                jobs.planner, jobs.wanted, self._ran, set(self._causes), self._is_interrupted
            )
            if not self._is_quiet:
                print("".join(f"{line}\n" for line in lines), end="", flush=True)
            warnings += of_jobs
        for warning in warnings:
            self._print(f"bpestage: warning: {warning}")
        causes = list(dict.fromkeys(line for lines in self._causes.values() for line in lines))
        if len(causes) > _MAX_CAUSES:
            self._print(f"{len(self._causes)} jobs failed.")
        for line in (*self._errors, *causes, *(jobs.faults if jobs else ())):
            self._print(line)

    def _begin(self, table: str, total: int) -> None:
        if self._is_dry_run and not self._is_executing:
            print(table.rstrip(), flush=True)
        self._is_executing, self._total = True, total
        if sys.stderr.isatty() and not (self._is_dry_run or self._is_quiet or self._bar):
            from tqdm import tqdm

            form = "{bar:24} {n}/{total} jobs, {elapsed}{postfix}"
            self._bar = tqdm(total=total, bar_format=form, leave=False, dynamic_ncols=True)

    def _start(self, details: dict[str, Any]) -> None:
        wildcards = details["wildcards"]
        entry, _, key = wildcards.get("job", f"{wildcards.get('entry', '')}-").rpartition("-")
        job = _Job(details["rule_name"], entry, key, time.monotonic())
        self._running[details["jobid"]] = job
        if entry and key and entry not in self._announced and not (self._bar or self._is_quiet):
            self._announced.add(entry)
            self._print(f"[{self._done}/{self._total}] {job.label}")

    def _end(self, number: int) -> None:
        if job := self._running.pop(number, None):
            self._ran.add(job.key)
            self._causes.pop(job.key, None)  # A retry has worked.
            seconds = time.monotonic() - job.started
            if seconds >= _LONG_SECONDS and not (self._bar or self._is_quiet):
                self._print(f"[{self._done + 1}/{self._total}] {job.label} took {seconds:.0f} s")

    def _fail(self, details: dict[str, Any]) -> None:
        job = self._running.pop(details["jobid"], _Job(details["rule_name"], "", "", 0))
        logs = [Path(log) for log in details["log"][:1] if os.path.isfile(log)]
        text = logs[0].read_text("utf-8", "replace") if logs else ""
        lines = [line for line in text.splitlines() if not line.startswith("bpestage: warning: ")]
        if not text.count("bpestage: ") or not lines:
            self._ended.add(job.key or job.label)
            cause = "was interrupted" if lines else "was killed, perhaps for its memory or time"
            lines = [f"bpestage: the job {job.label} {cause}; run again, or see --verbose"]
        self._causes[job.key or job.label] = lines

    def _complain(self, message: str, is_error: bool) -> None:
        if _AFTERMATH.match(message):
            return
        if is_error:
            self._errors.append(message.rstrip())
        else:
            self._print(message)

    def _print(self, line: str) -> None:
        if self._bar:
            self._bar.write(line, sys.stderr)
        else:
            print(line, file=sys.stderr, flush=True)
