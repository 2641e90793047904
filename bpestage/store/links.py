"""Readable names under results/, which are links into the store.

A `publish` job makes some of a folder's links. Its job file is its rule's input, and is written
again whenever those links are wrong. Nothing else changes a link that leads to a file.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from bpestage.files import replacing, temporary_beside
from bpestage.store.job import Job
from bpestage.store.store import Store


@dataclass(frozen=True)
class Publication:
    """Links that change together. Each goes from a name in the folder to a file in the store."""

    folder: str
    links: dict[str, str]  # The outputs of one rule.
    followers: dict[str, str] = field(default_factory=dict)  # They vary, so each has its own job.
    optional: dict[str, str] = field(default_factory=dict)  # Only building tells if they exist.
    whole_folder: list[str] = field(default_factory=list)  # Other links there are removed.

    @property
    def names(self) -> list[str]:
        return [*self.links, *self.followers]

    def is_current(self, store: Store) -> bool:
        exist = all((store.results / self.folder / name).exists() for name in self.names)
        return exist and not any(self._corrections(store))

    def replaced(self, store: Store, digest: Callable[[str], str]) -> Iterator[tuple[Path, Path]]:
        """Each file that publishing would destroy, as `sed -i` leaves one, and a place for it."""
        for name, stored in (self.links | self.followers | self.optional).items():
            file, original = store.results / self.folder / name, store.root / stored
            if file.is_symlink() or not file.is_file() or self.is_current(store):
                continue
            content = digest(str(file))
            if not original.is_file() or digest(str(original)) != content:
                yield file, store.root / "edited" / self.folder / content[:8] / name

    def publish(self, store: Store) -> None:
        for link, target in list(self._corrections(store)):
            if target is None:
                link.unlink(missing_ok=True)
                continue
            link.parent.mkdir(parents=True, exist_ok=True)
            temporary = temporary_beside(link)
            temporary.symlink_to(target)
            temporary.replace(link)

    def _corrections(self, store: Store) -> Iterator[tuple[Path, str | None]]:
        """Each link that is wrong, with what it should hold, or None if it should go."""
        folder, root = store.results / self.folder, store.root.resolve()
        for name, file in (self.links | self.followers | self.optional).items():
            link, wanted = folder / name, None
            if name not in self.optional or (root / file).exists():
                wanted = os.path.relpath(root / file, link.parent.resolve())
            if wanted != (os.readlink(link) if link.is_symlink() else None):
                yield link, wanted
        belonging = {folder / name for name in self.whole_folder}
        for link, _ in links_into_store(store, folder):
            if link not in belonging and not link.name.startswith("."):
                yield link, None


def keep(file: Path, copy: Path) -> None:
    """This cannot wait for the `publish` job, whose outputs Snakemake removes beforehand."""
    if not copy.exists():
        with replacing(copy) as temporary:
            shutil.copyfile(file, temporary)


def request_if_outdated(store: Store, job: Job) -> None:
    """Make Snakemake see a `publish` job as due, whatever the clocks say, unless all is right."""
    publication, request = Publication(**job.settings), store.job_file(job.folder)
    for link in (store.results / publication.folder / name for name in publication.names):
        if link.is_symlink() and not link.exists():  # It holds nothing, and would stop Snakemake.
            link.unlink()
    if publication.is_current(store):
        if not request.exists():
            store.save(job)
        os.utime(request, (1, 1))  # Snakemake reads 0 as no time.
        return
    store.save(replace(job, hints={"requested": time.time_ns()}))
    links = (store.results / publication.folder / name for name in publication.links)
    newest = max((link.lstat().st_mtime for link in links if os.path.lexists(link)), default=0)
    if newest >= request.stat().st_mtime:
        os.utime(request, (newest + 2, newest + 2))


def fulfil(store: Store, job: Job) -> None:
    os.utime(store.job_file(job.folder), (1, 1))  # Outputs must not be older than inputs.
    Publication(**job.settings).publish(store)


def links_into_store(store: Store, folder: Path) -> Iterator[tuple[Path, str]]:
    """Each link below `folder` that leads into the store, and where in the store."""
    root = os.path.realpath(store.root) + "/"
    for parent, _, names in os.walk(folder):
        for link in (Path(parent, name) for name in names):
            if link.is_symlink() and (target := os.path.realpath(link)).startswith(root):
                yield link, target.removeprefix(root)
