"""What would run and why, and what each stage took."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from bpestage.core.display import aligned
from bpestage.core.errors import excerpt
from bpestage.corpus.sources import Sources
from bpestage.workflow.plan.planner import Planner
from bpestage.workflow.store.job import Job, folder_of, without_name
from bpestage.workflow.store.links import links_into_store

_MAX_NAMED = 3
_DIGESTS = ("contents", "names", "digest", "meaning", "token_list")  # Digests of users' files.
_DERIVED = ("corpus", "facts", "pattern")  # Settings that follow from others.


def status(planner: Planner) -> Iterator[str]:
    rows = [["result", "stage", "state", "time", "memory", "because"]]
    for folder in planner.requests:
        rows += _rows(planner, folder)
    for unit, waiting in planner.waiting.items():
        because = f"it reads {waiting.pattern}, which is to be made"
        rows.append([unit, "", "waiting", "", "", because])
    return aligned(rows, right={3, 4})


def _rows(planner: Planner, folder: str) -> Iterator[list[str]]:
    store, inventory = planner.plan.store, planner.plan.inventory
    linked = (folder_of(file) for _, file in links_into_store(store, store.results / folder))
    earlier: dict[str, dict[str, Job]] = defaultdict(dict)  # By stage, then by folder.
    planned: dict[str, list[Job]] = defaultdict(list)
    for place, job in store.ancestry(linked).items():
        if job:
            earlier[job.stage][place] = job
    for job in planner.jobs_of(folder):
        planned[job.stage].append(job)
    replaced = ", ".join(file.name for file in planner.replaced[folder])
    because = f"a file has replaced the link {replaced}" if replaced else ""
    yield [folder, "", "up to date" if planner.is_current(folder) else "to run", "", "", because]
    for stage, jobs in planned.items():
        due = [job for job in jobs if job.folder not in inventory.intact]
        last = list(earlier[stage]) if due else [job.folder for job in jobs]
        seals = [seal for seal in map(store.seal, last) if seal]
        state = "to run" if len(due) == len(jobs) else f"{len(due)} of {len(jobs)} to run"
        is_damaged = any(job.key in place for job in due for place in inventory.damaged)
        yield [
            "",
            stage,
            state if due else "up to date",
            f"{sum(seal.seconds for seal in seals):.1f} s" if seals else "",
            f"{max(seal.peak_mb for seal in seals):,} MiB" if seals else "",
            "its files were edited or damaged"
            if is_damaged
            else _reason(due, jobs, list(earlier[stage].values())),
        ]


def _reason(due: list[Job], planned: list[Job], earlier: list[Job]) -> str:
    if not due:
        return ""
    if not earlier:
        return "it is new"
    if any(job.key == each.key for job in due for each in earlier):
        return "its files are gone"
    if earlier[0].code != due[0].code:
        return "bpestage's code for it changed"
    now, before = _files(planned), _files(earlier)
    changes = [
        f"{path} {'is gone' if path not in now else 'changed' if path in before else 'is new'}"
        for path in {**before, **now}
        if now.get(path) != before.get(path)
    ]
    nearest = min((list(_differences(each, due[0])) for each in earlier), key=len)
    changes += nearest
    more = f", and {len(changes) - _MAX_NAMED:,} more" if len(changes) > _MAX_NAMED else ""
    return "; ".join(changes[:_MAX_NAMED]) + more or "its sources are grouped or ordered anew"


def _files(jobs: list[Job]) -> dict[str, str]:
    """The users' files that the jobs read, with their digests."""
    files: dict[str, str] = {}
    for job in jobs:
        files.update(job.hints.get("files", []))
        units = job.hints.get("shards", {"": [job.hints["shard"]]} if "shard" in job.hints else {})
        for sources in (Sources(each) for shards in units.values() for each in shards):
            files.update(zip(sources.paths, sources.digests, strict=True))
        if "digest" in job.settings:
            files[job.hints["path"]] = job.settings["digest"]
        if "token_list" in job.settings:
            files[job.hints["tokenizer"]] = job.settings["token_list"]
    return files


def _differences(before: Job, now: Job) -> Iterator[str]:
    yield from _changed_settings(before.settings, now.settings)
    old = {without_name(path) for path in before.input_folders}
    new = {without_name(path) for path in now.input_folders}
    for stage in sorted({path.partition("/")[0] for path in (new - old or old - new)}):
        yield f"it follows {stage}"


def _changed_settings(before: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    for name in (name for name in {**before, **now} if name not in (*_DIGESTS, *_DERIVED)):
        old, new = before.get(name), now.get(name)
        if _plain(old) == _plain(new):
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            yield from (f"{name}.{change}" for change in _changed_settings(old, new))
        elif len(repr(old)) + len(repr(new)) < 60:
            yield f"{name} was {excerpt(old)}, is {excerpt(new)}"
        else:
            yield f"{name} changed"


def _plain(value: Any) -> str:
    """The value as JSON text, so that a tuple and a list compare equal."""
    return json.dumps(value, sort_keys=True)
