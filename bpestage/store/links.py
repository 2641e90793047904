"""Readable names under results/, which are links into the store.

A `publish` job makes some of a folder's links. Its job file is its rule's input, and is written
again whenever those links are wrong.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bpestage.store.job import Job
from bpestage.store.store import Store


def declared_links(job: Job) -> list[str]:
    return [f"{job.settings['folder']}/{name}" for name in job.settings["links"]]


def request_if_outdated(store: Store, job: Job) -> None:
    """Make Snakemake see the job as due, whatever the clocks say, unless its links are right."""
    links = [store.results / name for name in declared_links(job)]
    for link in links:
        if link.is_symlink() and not link.exists():  # Snakemake would stop at it.
            link.unlink()
    if store.job_file(job.entry).exists() and not any(_corrections(store, job)):
        return
    store.save(replace(job, hints={"requested": time.time_ns()}))
    requested = store.job_file(job.entry).stat().st_mtime_ns
    for link in links:
        if os.path.lexists(link) and link.lstat().st_mtime_ns >= requested:
            os.utime(link, (1, 1), follow_symlinks=False)  # Snakemake reads 0 as no time.


def publish(store: Store, job: Job) -> None:
    for link, target in list(_corrections(store, job)):
        link.unlink(missing_ok=True)
        if target:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)


def links_into_store(store: Store, folder: Path) -> Iterator[tuple[Path, str]]:
    """Each link below `folder` that leads into the store, and where in the store."""
    root = os.path.realpath(store.root) + "/"
    for parent, _, names in os.walk(folder):
        for link in (Path(parent, name) for name in names):
            if link.is_symlink() and (target := os.path.realpath(link)).startswith(root):
                yield link, target.removeprefix(root)


def _corrections(store: Store, job: Job) -> Iterator[tuple[Path, str | None]]:
    """Each link that is wrong, with what it should hold, or None if it should go."""
    folder = store.results / job.settings["folder"]
    links, optional = job.settings["links"], job.settings["optional"]
    for name, file in (links | optional).items():
        link, source = folder / name, store.root / file
        wanted = None
        if name in links or source.exists():
            real_source = store.root.resolve() / file
            wanted = os.path.relpath(real_source, link.parent.resolve())
        if wanted != (os.readlink(link) if link.is_symlink() else None):
            yield link, wanted
    belonging = {folder / name for name in job.settings["whole_folder"]}
    for link, _ in links_into_store(store, folder):
        if link not in belonging:
            yield link, None
