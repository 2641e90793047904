"""The store: a folder of outputs for each job, with its description and its log beside it.

    STAGE/KEY.json  STAGE/KEY.log  STAGE/KEY/OUTPUT...

A folder appears whole, by one rename, and carries a seal that shows later damage.
"""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from bpestage.digests import digest_file
from bpestage.errors import InputError
from bpestage.files import write_bytes
from bpestage.store.job import Job

_SEAL = ".seal"
_DIGESTED_BYTES = 1 << 26  # Larger outputs are sealed by their size alone.


class Store:
    def __init__(self, results: Path) -> None:
        self.results = results
        self.root = results / "store"

    def job_file(self, entry: str) -> Path:
        return self.root / f"{entry}.json"

    def load(self, entry: str) -> Job:
        return Job(**json.loads(self.job_file(entry).read_bytes()))

    def save(self, job: Job) -> None:
        content, path = json.dumps(vars(job)).encode(), self.job_file(job.entry)
        if not path.is_file() or path.read_bytes() != content:
            write_bytes(path, content)

    @contextlib.contextmanager
    def building(self, job: Job) -> Iterator[Path]:
        """Yield an empty folder, which becomes the job's entry if the block succeeds."""
        final = self.root / job.entry
        folder = final.with_suffix(f".{os.urandom(6).hex()}.tmp")
        folder.mkdir()
        try:
            yield folder
            seal = {path.name: _measure(path, digest_file) for path in folder.iterdir()}
            (folder / _SEAL).write_text(json.dumps(seal))
            shutil.rmtree(final, ignore_errors=True)
            folder.rename(final)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def discard_if_damaged(self, job: Job, digest: Callable[[str], str]) -> None:
        """Remove an entry with a missing, cut or edited file, so that it is built again."""
        folder = self.root / job.entry
        if not folder.is_dir() or not any(folder.iterdir()):
            return
        try:
            seal = json.loads((folder / _SEAL).read_bytes())
            intact = all(_measure(folder / name, digest) == seal[name] for name in seal)
        except (FileNotFoundError, ValueError):
            intact = False
        if not intact:
            shutil.rmtree(folder)

    def lock(self, *, alone: bool = False) -> None:
        """Until this process ends, keep `gc` out; or, as `gc`, keep every run out."""
        self.root.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.root / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            raise InputError(f"{self.root}: a run is using it; try again when that ends") from None
        except OSError:  # Some cluster file systems have no locks.
            os.close(descriptor)


def _measure(path: Path, digest: Callable[[str], str]) -> list[int | str]:
    size = path.stat().st_size
    return [size, digest(str(path)) if size <= _DIGESTED_BYTES else ""]
