"""Tokenizers on the Hugging Face Hub: `hf:ORG/NAME` or `hf:ORG/NAME@REVISION`.

The Hub's cache belongs to its client, and other programs share it, so we never change it ourselves.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from bpestage.core import user_cache
from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError
from bpestage.exchange import settings_files
from bpestage.exchange.definition import DEFINITIONS, read_object
from bpestage.exchange.settings_files import CONFIG, MODEL

PREFIX = "hf:"


class _OutOfReach(InputError):
    """The Hub does not answer, and its cache knows nothing of the file."""


@cache
def download(reference: str) -> Path:
    """Download the tokenizer, and return its folder in the Hub's cache, named after its commit.

    Files are requested by name, as transformers does, because a mirror may offer no listing.
    Offline, the folder of the last commit that was seen is returned.
    """
    repository, revision = repository_of(reference), reference.partition("@")[2] or None
    try:
        with _downloading(reference):
            folder = _download(repository, revision)
    except _OutOfReach:
        if not (folder := _cached_folder(repository, revision)):
            raise
        _check_settings_cached(reference, folder)
    if folder is None:
        raise InputError(f"{reference}: it has none of {', '.join(DEFINITIONS)}")
    return folder


def download_beside(reference: str, name: str) -> Path | None:
    """Download another file of the tokenizer's commit. Returns None if there is no such file."""
    repository, commit = repository_of(reference), download(reference).name
    try:
        with _downloading(f"{reference}: {name}"):
            return _fetch_once(repository, name, commit)
    except _OutOfReach:
        if _is_known_absent(repository, name, commit):
            return None
        raise


def download_extras(reference: str, names: Sequence[str]) -> list[str]:
    """Download those of the files that exist. Returns the names that are unknown, being offline."""
    repository, folder = repository_of(reference), download(reference)
    with suppress(_OutOfReach), _downloading(reference):
        for name in names:
            _fetch_once(repository, name, folder.name)
        return []
    missing = (name for name in names if not (folder / name).exists())
    return [name for name in missing if not _is_known_absent(repository, name, folder.name)]


def list_files(reference: str) -> list[str] | None:
    """The paths of all files of the tokenizer's commit, or None if no listing can be had."""
    from huggingface_hub import list_repo_files

    with suppress(Exception):
        return list_repo_files(repository_of(reference), revision=download(reference).name) or None
    return None


def records_absences(reference: str) -> bool:
    """Whether the cache notes the files that this commit lacks. Behind some mirrors it cannot."""
    repository, commit = repository_of(reference), download(reference).name
    return any(_is_marked_absent(repository, name, commit) for name in settings_files.FILES)


def repository_of(reference: str) -> str:
    return reference.removeprefix(PREFIX).partition("@")[0]


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        yield
    except Exception as error:  # The Hub client's errors and its HTTP client's share no base class.
        kind = _OutOfReach if isinstance(error, LocalEntryNotFoundError) else InputError
        cause = " ".join(str(error).split())[:300]
        raise kind(f"{what}: cannot be downloaded: {cause}") from None


def _download(repository: str, revision: str | None) -> Path | None:
    """Fetch a tokenizer's files, all from the commit of the first one that is found.

    An offline load takes tokenizer_config.json and the definition as proof of a whole tokenizer.
    They come last, so that an interrupted download does not pass for one.
    """
    found = (_fetch(repository, name, revision) for name in (MODEL, CONFIG, *DEFINITIONS))
    if not (first := next(filter(None, found), None)):
        return None
    folder = first.parent

    def fetch(name: str) -> Path | None:
        return _fetch_once(repository, name, folder.name)

    for name in settings_files.FILES:
        if name != CONFIG:
            fetch(name)
    for name in [*_more_templates(repository, folder), CONFIG]:
        fetch(name)
    if not (definition := next(filter(None, map(fetch, DEFINITIONS)), None)):
        return None
    fetch("merges.txt" if definition.name == "vocab.json" else "tekken.json")
    return folder


def _cached_folder(repository: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = (try_to_load_from_cache(repository, name, revision=revision) for name in DEFINITIONS)
    return next((Path(path).parent for path in cached if isinstance(path, str)), None)


def _check_settings_cached(reference: str, folder: Path) -> None:
    """Refuse a cached tokenizer that may lack its roles and its chat template."""
    # Unless tokenizer_config.json names a class, config.json does, and the class has roles too.
    names_class = (folder / CONFIG).exists() and read_object(folder / CONFIG).get("tokenizer_class")
    for name in [CONFIG] if names_class else [CONFIG, MODEL]:
        is_absent = _is_known_absent(repository_of(reference), name, folder.name)
        if not (is_absent or (folder / name).exists()):
            raise InputError(
                f"{reference}: the Hub is out of reach, and its cache lacks {name}, so the roles"
                f" and the chat template are unknown; load it once online, or name {folder} to"
                " take only the files there"
            )


def _fetch_once(repository: str, name: str, commit: str) -> Path | None:
    """Like `_fetch`, but without a request if the cache has the file or has marked it absent."""
    from huggingface_hub import try_to_load_from_cache

    if (cached := try_to_load_from_cache(repository, name, revision=commit)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    if not (path := _fetch(repository, name, commit)):
        user_cache.write(_absence_note(repository, name, commit), b"")
    return path


def _fetch(repository: str, name: str, revision: str | None) -> Path | None:
    """The file in the Hub's cache, or None if the repository has no such file."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except LocalEntryNotFoundError as error:
        # A mirror may answer 404 without the header by which the client knows a missing file.
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:
            return None
        raise


def _is_marked_absent(repository: str, name: str, commit: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return not isinstance(try_to_load_from_cache(repository, name, revision=commit), str | None)


def _is_known_absent(repository: str, name: str, commit: str) -> bool:
    """Our own note of a mirror's 404 counts only offline, as the mirror may get the file later."""
    is_noted = user_cache.read(_absence_note(repository, name, commit)) is not None
    return is_noted or _is_marked_absent(repository, name, commit)


def _absence_note(repository: str, name: str, commit: str) -> str:
    return f"absent-{digest_value([repository, commit, name])}"


def _more_templates(repository: str, folder: Path) -> list[str]:
    """List the repository's additional chat templates. If the listing fails, there are none."""
    from huggingface_hub import list_repo_tree

    if (folder / settings_files.TEMPLATE).exists():
        with suppress(Exception):
            found = list_repo_tree(repository, settings_files.MORE_TEMPLATES, revision=folder.name)
            return [entry.path for entry in found if entry.path.endswith(".jinja")]
    return []
