"""The store: a folder of outputs for each job, with its description and its log beside it.

    STAGE/NAME-KEY.json  STAGE/NAME-KEY.log  STAGE/NAME-KEY/OUTPUT...

A folder appears whole, by one rename. Its files are read-only, and a seal shows later damage.
"""

import contextlib
import fcntl
import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from bpestage.core.digests import digest_file
from bpestage.core.errors import InputError
from bpestage.core.files import write_bytes
from bpestage.core.memo import stamp_of
from bpestage.core.parallel import ordered_map
from bpestage.workflow.store.job import KEY, Job

SEAL = ".seal"
LOGS_ARE_READ = "_BPESTAGE_LOGS_ARE_READ"  # If set, jobs need not print their errors.

_LARGE_BYTES = 1 << 20  # A larger output is digested again only if its stamp has changed.
_JOB_FOLDER = re.compile(f"(.+)-({KEY})")


@dataclass
class Seal:
    """The record of a finished job: its files' digests, its time and memory, and its messages."""

    files: dict[str, list[int | str]] = field(default_factory=dict)  # Size, digest and stamp.
    seconds: float = 0
    peak_mb: int = 0
    headline: str = ""
    warnings: list[str] = field(default_factory=list)


class Store:
    def __init__(self, results: Path) -> None:
        self.results = results
        self.root = results / "store"

    @classmethod
    def holding(cls, path: Path) -> "tuple[Store, Job] | None":
        """The store and the job that a file comes from, even through a link."""
        folder = Path(os.path.realpath(path)).parent
        if folder.parent.parent.name != "store":
            return None
        store = cls(folder.parents[2])
        job = store.find(f"{folder.parent.name}/{folder.name}")
        return (store, job) if job else None

    def job_file(self, folder: str) -> Path:
        return self.root / f"{folder}.json"

    def load(self, folder: str) -> Job:
        try:
            job = Job(**json.loads(self.job_file(folder).read_bytes()))
            _ = job.input_folders, dict(job.settings), dict(job.hints)
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{self.job_file(folder)}: this job's file is damaged") from None
        return job

    def find(self, folder: str) -> Job | None:
        try:
            return self.load(folder)
        except (FileNotFoundError, InputError):
            return None

    def ancestry(self, folders: Iterable[str]) -> dict[str, Job | None]:
        """The jobs of these folders, and all the jobs that they were made from."""
        found: dict[str, Job | None] = {}
        waiting = list(folders)
        while waiting:
            if (folder := waiting.pop()) not in found:
                job = found[folder] = self.find(folder)
                waiting += job.input_folders if job else ()
        return found

    def save(self, job: Job) -> None:
        content, path = json.dumps(vars(job)).encode(), self.job_file(job.folder)
        if not path.is_file() or path.read_bytes() != content:
            write_bytes(path, content)

    @contextlib.contextmanager
    def building(self, job: Job, seal: Seal, threads: int = 1) -> Iterator[Path]:
        """Yield an empty folder, which becomes the job's if the block succeeds."""
        final = self.root / job.folder
        folder = final.with_name(f"{final.name}.{os.urandom(6).hex()}.tmp")
        folder.mkdir()
        try:
            yield folder
            seal.files = dict(ordered_map(_sealed, sorted(folder.iterdir()), threads))
            (folder / SEAL).write_text(json.dumps(vars(seal)))
            shutil.rmtree(final, ignore_errors=True)
            folder.rename(final)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def seal(self, folder: str) -> Seal | None:
        try:
            return Seal(**json.loads((self.root / folder / SEAL).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def lock(self, *, alone: bool = False) -> None:
        """Lock the store until this process ends.

        Runs share the lock, and `gc` takes it `alone`.
        """
        self.root.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.root / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            raise InputError(f"{self.root}: a run is using it; try again when that ends") from None
        except OSError:  # Some cluster file systems have no locks.
            os.close(descriptor)


class Inventory:
    """A read-only view of the jobs that a store holds, for a plan to build on."""

    def __init__(self, store: Store, digest: Callable[[str], str]) -> None:
        self._store, self._digest = store, digest
        self._names: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.intact: set[str] = set()
        self.damaged: set[str] = set()
        for path in sorted(store.root.glob("*/*")):
            if found := _JOB_FOLDER.fullmatch(path.name):
                self._names[path.parent.name, found[2]].append(found[1])

    def name_for(self, stage: str, key: str, wanted: str) -> str:
        """The name that the job was built under, or else one under which it can be built.

        A damaged folder is passed over and left as it is, since results may still lead there.
        """
        for name in self._names[stage, key]:
            if self._is_intact(f"{stage}/{name}-{key}"):
                return name
        wanted = re.sub(r"\W+", "_", wanted)[:40]
        names = (f"{wanted}.{n}" if n > 1 else wanted for n in count(1))
        return next(name for name in names if f"{stage}/{name}-{key}" not in self.damaged)

    def _is_intact(self, folder: str) -> bool:
        path, seal = self._store.root / folder, self._store.seal(folder)
        with contextlib.suppress(FileNotFoundError):
            if seal and all(self._is_as_sealed(path / n, *m) for n, m in seal.files.items()):
                self.intact.add(folder)
                return True
        if any(path.glob("*")):
            self.damaged.add(folder)
        return False

    def _is_as_sealed(self, path: Path, size: object, digest: object, stamp: object = "") -> bool:
        status = path.stat()
        is_untouched = status.st_size > _LARGE_BYTES and stamp == stamp_of(status)
        return is_untouched or (status.st_size == size and self._digest(str(path)) == digest)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes out of the block."""
    with open(path, "a") as file:
        with contextlib.suppress(OSError):  # Some cluster file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _sealed(path: Path) -> tuple[str, list[int | str]]:
    """Make an output read-only, and return its name and its description."""
    path.chmod(path.stat().st_mode & 0o555)
    status = path.stat()
    return path.name, [status.st_size, digest_file(path), stamp_of(status)]
