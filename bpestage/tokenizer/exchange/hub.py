"""Tokenizers on the Hugging Face Hub: `hf:ORG/NAME` or `hf:ORG/NAME@REVISION`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from bpestage.core.errors import InputError
from bpestage.tokenizer.exchange import settings_files
from bpestage.tokenizer.exchange.definition import DEFINITIONS

PREFIX = "hf:"


@cache
def download(reference: str) -> Path:
    """Download the tokenizer, and return its folder in the Hub's cache, named after its commit.

    Files are requested by name, as transformers does, because a mirror may offer no listing.
    Offline, the folder of the last commit that was seen is returned.
    """
    with _downloading(reference):
        folder = _download(repository_of(reference), reference.partition("@")[2] or None)
    if folder is None:
        raise InputError(f"{reference}: it has none of {', '.join(DEFINITIONS)}")
    return folder


def download_beside(reference: str, name: str) -> Path | None:
    """Download another file of the tokenizer's commit. Returns None if there is no such file."""
    from huggingface_hub import try_to_load_from_cache

    repository, commit = repository_of(reference), download(reference).name
    with _downloading(f"{reference}: {name}"):
        if (cached := try_to_load_from_cache(repository, name, revision=commit)) is None:
            return _fetch(repository, name, commit)
    return Path(cached) if isinstance(cached, str) else None  # The cache knows of absent files too.


def repository_of(reference: str) -> str:
    return reference.removeprefix(PREFIX).partition("@")[0]


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The Hub client's errors and its HTTP client's share no base class.
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{what}: cannot be downloaded: {cause}") from None


def _download(repository: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError

    cached = [try_to_load_from_cache(repository, name, revision=revision) for name in DEFINITIONS]
    earlier = next((Path(path) for path in cached if isinstance(path, str)), None)
    file = None
    try:
        file = next(
            filter(None, (_fetch(repository, name, revision) for name in DEFINITIONS)), None
        )
        if file is None:
            return None
        commit = file.parent.name
        merges = ["merges.txt"] if file.name == "vocab.json" else []
        for name in ("tekken.json", *merges, *settings_files.FILES):
            if try_to_load_from_cache(repository, name, revision=commit) is None:
                _fetch(repository, name, commit)
        for name in _more_templates(repository, file.parent):
            _fetch(repository, name, commit)
    except BaseException as error:
        if isinstance(error, LocalEntryNotFoundError) and earlier and file in (None, earlier):
            return earlier.parent  # The Hub is out of reach.
        if file and file != earlier:
            file.unlink()  # Otherwise the next run would take the half-fetched folder as complete.
        raise
    return file.parent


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


def _more_templates(repository: str, folder: Path) -> list[str]:
    """List the repository's additional chat templates. If the listing fails, there are none."""
    from huggingface_hub import list_repo_tree

    if (folder / settings_files.TEMPLATE).exists():
        with suppress(Exception):
            found = list_repo_tree(repository, settings_files.MORE_TEMPLATES, revision=folder.name)
            return [entry.path for entry in found if entry.path.endswith(".jinja")]
    return []
