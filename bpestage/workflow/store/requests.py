"""How Snakemake is told that links under results/ are wrong.

Snakemake reruns a job whose input is newer than its output. A link can be wrong although the file
that it should lead to is older, as after going back to an earlier setting, and Snakemake's other
triggers depend on `.snakemake` and on a profile. So a `publish` job's own description is an input
of its rule, and this module sets that file's time: later than the links if they are wrong, and
long ago if they are right. No other code sets a timestamp.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bpestage.core.files import write_bytes
from bpestage.workflow.store.job import Job
from bpestage.workflow.store.links import ResultFolder
from bpestage.workflow.store.store import Store

_LONG_AGO = (1, 1)  # Snakemake reads 0 as no time at all.
_REQUESTED = "requested"


def request_if_outdated(store: Store, job: Job) -> None:
    """Make Snakemake see a `publish` job as due if its links are wrong, whatever the clocks say."""
    folder, names = ResultFolder.of_json(job.settings["folder"]), job.settings["names"]
    links = [store.results / folder.name / name for name in names]
    for link in links:
        if link.is_symlink() and not link.exists():  # A broken link would stop Snakemake.
            link.unlink()
    if folder.shows(store, names):
        _settle(store, job)
        return
    store.save(replace(job, hints={_REQUESTED: time.time_ns()}))
    request = store.job_file(job.folder)
    newest = max((link.lstat().st_mtime for link in links if os.path.lexists(link)), default=0)
    if newest >= request.stat().st_mtime:
        os.utime(request, (newest + 2, newest + 2))


def fulfil(store: Store, job: Job) -> None:
    ResultFolder.of_json(job.settings["folder"]).publish(store)
    _settle(store, job)


def record_plan(store: Store, last_jobs: list[Job]) -> None:
    """Note the job that completes each planned folder, for `unfinished`."""
    content = json.dumps([job.folder for job in last_jobs]).encode()
    if not _plan_file(store).exists() or _plan_file(store).read_bytes() != content:
        write_bytes(_plan_file(store), content)


def unfinished(store: Store) -> list[str]:
    """The `publish` jobs of the latest plan that are still due, as after a failed run."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        jobs = map(store.find, json.loads(_plan_file(store).read_bytes()))
        return [job.folder for job in jobs if job and _REQUESTED in job.hints]
    return []


def _settle(store: Store, job: Job) -> None:
    store.save(replace(job, hints={}))
    os.utime(store.job_file(job.folder), _LONG_AGO)


def _plan_file(store: Store) -> Path:
    return store.root / "plan.json"
