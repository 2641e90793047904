"""The readable names under results/, which are links into the store.

All the links of one folder belong to one plan. Whenever a `publish` job runs, it links the planned
files that are built and removes every other link, so a folder never mixes old files with new ones.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bpestage.core.files import replacing
from bpestage.workflow.store.store import Store, locked


@dataclass(frozen=True)
class Publication:
    """Files that are shown together or not at all, as links to paths in the store."""

    folder: str
    files: dict[str, str]
    optional: dict[str, str] = field(default_factory=dict)  # Files that the job may not write.


@dataclass(frozen=True)
class ResultFolder:
    """A folder such as results/problems/weather, as the plan wants it."""

    name: str
    publications: list[Publication]

    @classmethod
    def of_json(cls, data: dict[str, Any]) -> "ResultFolder":
        return cls(data["name"], [Publication(**each) for each in data["publications"]])

    def to_json(self) -> dict[str, object]:
        return {"name": self.name, "publications": list(map(vars, self.publications))}

    @property
    def files(self) -> dict[str, str]:
        return {name: file for each in self.publications for name, file in each.files.items()}

    def shows(self, store: Store, names: list[str]) -> bool:
        """Whether these links are there, and the folder needs no correction."""
        exist = all((store.results / self.name / name).exists() for name in names)
        return exist and not self._corrections(store)

    def is_current(self, store: Store) -> bool:
        return self.shows(store, list(self.files))

    def replaced(self, store: Store, digest: Callable[[str], str]) -> Iterator[tuple[Path, Path]]:
        """Yield each edited file that replaced a link, as after `sed -i`, and its backup path."""
        optional = {
            name: file for each in self.publications for name, file in each.optional.items()
        }
        for name, stored in (self.files | optional).items():
            file, original = store.results / self.name / name, store.root / stored
            if file.is_file() and not file.is_symlink():
                content = digest(str(file))
                if not original.is_file() or digest(str(original)) != content:
                    yield file, store.root / "edited" / self.name / content[:8] / name

    def publish(self, store: Store) -> None:
        # Two targets in one folder have a job each, and those jobs may run at the same time.
        with locked(store.root / ".publishing"):
            corrections = self._corrections(store)
            for link in corrections:  # All old links go first, so no reader sees two plans' files.
                remove_megatron_cache(link)
                link.unlink(missing_ok=True)
            for link, target in corrections.items():
                if target:
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(target)

    def _corrections(self, store: Store) -> dict[Path, str | None]:
        """Map each wrong or missing link to its right target, or to None if it should go."""
        folder, root = store.results / self.name, store.root.resolve()
        wanted: dict[Path, str | None] = {
            link: None for link, _ in links_into_store(store, folder) if link.name[0] != "."
        }
        for each in self.publications:
            if all((root / file).exists() for file in each.files.values()):
                built = {
                    name: file for name, file in each.optional.items() if (root / file).exists()
                }
                for name, file in (each.files | built).items():
                    link = folder / name
                    wanted[link] = os.path.relpath(root / file, link.parent.resolve())
        return {link: target for link, target in wanted.items() if target != _target_of(link)}


def keep(file: Path, copy: Path) -> None:
    """Back up a file that replaced a link. Snakemake would delete it before `publish` runs."""
    if not copy.exists():
        with replacing(copy) as temporary:
            shutil.copyfile(file, temporary)


def links_into_store(store: Store, folder: Path) -> Iterator[tuple[Path, str]]:
    """Each link below `folder` that leads into the store, and its path within the store."""
    root = os.path.realpath(store.root) + "/"
    for parent, _, names in os.walk(folder):
        for link in (Path(parent, name) for name in names):
            target = _target_of(link)
            if target and (path := os.path.realpath(Path(parent, target))).startswith(root):
                yield link, path.removeprefix(root)


def _target_of(link: Path) -> str | None:
    """A link's target, or None. It takes one system call, as Snakemake may remove the link."""
    try:
        return os.readlink(link)
    except OSError:
        return None


def remove_megatron_cache(link: Path) -> None:
    """Remove Megatron's cache for PREFIX.idx.

    Megatron keeps it in PREFIX/cache and finds it by path alone, so it would go stale when the
    index changes.
    """
    if link.suffix == ".idx":
        shutil.rmtree(link.with_suffix("") / "cache", ignore_errors=True)
        with suppress(OSError):
            link.with_suffix("").rmdir()


def is_in_megatron_cache(path: Path) -> bool:
    return path.parent.name == "cache" and path.parents[1].with_suffix(".idx").exists()
