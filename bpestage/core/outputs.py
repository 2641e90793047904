"""The outputs that users name: what may be replaced, and how new files take the old ones' place.

Every command and function keeps to one rule. A file is replaced only if an earlier run wrote it
as the same kind of output, or if the user passes `force`.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bpestage.core.errors import InputError
from bpestage.core.formats import manifest

_RUN = "run-"  # What the name of one run's scratch folder starts with.


def check_replaceable(path: Path, is_ours: Callable[[Path], bool], force: bool) -> None:
    """Refuse to replace a file, unless `is_ours` recognizes it as an earlier run's output."""
    if force or not os.path.lexists(path):
        return
    with suppress(InputError):
        if path.is_file() and not path.is_symlink() and is_ours(path):
            return
    raise InputError(
        f"{path}: it is another tool's file, a link, or was edited, so nothing was written; choose"
        " another output, or pass --force (force=True) to write there anyway"
    )


def check_single_file(path: Path, is_ours: Callable[[Path], bool], force: bool) -> None:
    """Check an output of one file, which must not be a part of a tokenizer or a dataset."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: it is not a regular file, so it cannot be an output")
    if whole := manifest.folder_listing(path):
        raise InputError(
            f"{path}: it is one file of the {whole.get('kind', 'folder')} there; name a new file"
        )
    check_replaceable(path, is_ours, force)


def check_can_be_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: not a folder")


def write_single_file(path: Path, content: bytes) -> None:
    with scratch_in(path.parent, path.name) as scratch:
        (scratch / path.name).write_bytes(content)
        (scratch / path.name).replace(path)


@contextmanager
def staging_in(folder: Path, stale: Callable[[], Iterable[Path]]) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace those that `stale` lists."""
    with scratch_in(folder) as scratch:
        (staging := scratch / "staging").mkdir()
        yield staging
        found = filter(Path.is_file, staging.rglob("*"))
        files = {folder / path.relative_to(staging): path for path in found}
        move_in(files, folder / manifest.NAME, stale(), scratch)


def move_in(
    files: Mapping[Path, Path], listing: Path, stale: Iterable[Path], scratch: Path
) -> None:
    """Move each of the `files` to its key, and remove the `stale` ones. A failure undoes it all.

    `listing` is the place of the manifest. The old manifest leaves last, and the new one comes
    first. So at any moment, also after a kill, each file is the one that the manifest lists.
    """
    old = sorted(filter(os.path.lexists, {*stale, *files}), key=lambda path: path == listing)
    if folder := next((path for path in old if path.is_dir() and not path.is_symlink()), None):
        raise InputError(f"{folder}: it is a folder, so no file can replace it")
    moves = [(path, scratch / f"old-{number}") for number, path in enumerate(old)]
    moves += [(files[path], path) for path in sorted(files, key=lambda path: path != listing)]
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            undo.callback(source.rename(target).rename, source)
        undo.pop_all()


@contextmanager
def scratch_in(folder: Path, name: str = "") -> Iterator[Path]:
    """Yield a hidden temporary folder, from which files move into `folder` without copying.

    `name` is the output's name, unless `folder` itself is the output. Runs with the same output
    take turns, and each first clears what a killed run has left.
    """
    check_can_be_folder(folder)
    room = folder / f"{name and '.'}{name[:50]}.bpestage.tmp"
    try:
        with _occupying(room):
            for abandoned in room.glob(f"{_RUN}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=_RUN, dir=room) as scratch:
                yield Path(scratch).absolute()
    except OSError as error:
        if error.errno and room.name in str(error.filename or room):
            error.filename = str(folder / name)
        raise


@contextmanager
def _occupying(room: Path) -> Iterator[None]:
    """Make the folder and keep other runs out of it. The system unlocks it if this run dies."""
    lock = room / "lock"
    while True:
        with suppress(FileExistsError):  # `exist_ok` fails if another run removes it just then.
            room.mkdir(parents=True)
        with ExitStack() as held:
            held.callback(_remove_if_empty, room)
            try:
                file = held.enter_context(open(lock, "a"))
                with suppress(OSError):  # Some cluster file systems have no locks.
                    fcntl.flock(file, fcntl.LOCK_EX)
                if not os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                    continue
            except FileNotFoundError:  # The run that we waited for has removed the room.
                if any(each.is_symlink() and not each.exists() for each in (lock, *lock.parents)):
                    raise
                continue
            held.callback(lock.unlink, missing_ok=True)
            yield
            return


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
