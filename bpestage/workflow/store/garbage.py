"""Finds and removes the jobs' folders that neither a result nor the latest plan needs."""

import os
import re
import shutil
from pathlib import Path

from bpestage.core.errors import InputError
from bpestage.workflow.store.job import KEY, folder_of
from bpestage.workflow.store.links import links_into_store
from bpestage.workflow.store.requests import unfinished
from bpestage.workflow.store.store import Store

# Only paths that match the names a run creates are ever removed.
_OURS = re.compile(rf"\.?((?:[\w.]+-)?{KEY})(\.json|\.log)?(\.[0-9a-f]{{12}}\.tmp)?")


def collect_garbage(store: Store, *, dry_run: bool) -> dict[Path, int]:
    """Remove what is unused, and return the size of each such path."""
    if not store.root.is_dir():
        raise InputError(f"{store.root}: no store here; run this in the folder that holds results/")
    store.lock(alone=True)
    used = _used_folders(store)
    garbage = {}
    for stage in sorted(store.root.iterdir()):
        for path in sorted(stage.iterdir()) if _is_folder(stage) else []:
            name = _OURS.fullmatch(path.name)
            if name and (name[3] or f"{stage.name}/{name[1]}" not in used):
                garbage[path] = _size(path)
    for path in () if dry_run else garbage:
        shutil.rmtree(path) if _is_folder(path) else path.unlink()
    return garbage


def _used_folders(store: Store) -> set[str]:
    """The jobs that results link to or still wait for, and all that those are made from."""
    sections = [path for path in store.results.iterdir() if path.is_dir() and path != store.root]
    # A walk does not enter a linked folder, which a result's own folder may be.
    folders = [
        *sections,
        *(path for section in sections for path in section.iterdir() if path.is_symlink()),
    ]
    linked = (folder_of(file) for folder in folders for _, file in links_into_store(store, folder))
    ancestry = store.ancestry([*linked, *unfinished(store)])
    for folder, job in ancestry.items():
        if job is None and store.job_file(folder).exists():
            raise InputError(
                f"{store.job_file(folder)}: this job's file is damaged, so we cannot tell what the"
                " results were made from, and nothing was freed; `bpestage run` writes it again"
            )
    used = set(ancestry)
    for folder in (f"publish/{path.stem}" for path in store.root.glob("publish/*.json")):
        if (job := store.find(folder)) and used.issuperset(job.input_folders):
            used.add(folder)
    return used


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _size(path: Path) -> int:
    return sum(map(_size, path.iterdir())) if _is_folder(path) else os.lstat(path).st_size
