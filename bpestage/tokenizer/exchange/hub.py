"""Tokenizers on the Hugging Face Hub: `hf:ORG/NAME` or `hf:ORG/NAME@REVISION`."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from bpestage.core.errors import InputError
from bpestage.tokenizer.exchange import settings_files
from bpestage.tokenizer.exchange.definition import DEFINITIONS

PREFIX = "hf:"


@cache
def download(reference: str) -> Path:
    """The tokenizer's folder in the Hub's cache, which is named after its commit.

    Files are asked for by name, as transformers does, since a mirror may offer no listing.
    Offline, the folder is that of the last commit that was seen.
    """
    repository, _, revision = reference.removeprefix(PREFIX).partition("@")
    try:
        folder = _download(repository, revision or None)
    except Exception as error:  # Those of its HTTP client share no class with its own.
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{reference}: cannot be downloaded: {cause}") from None
    if folder is None:
        raise InputError(f"{reference}: it has none of {', '.join(DEFINITIONS)}")
    return folder


def _download(repository: str, revision: str | None) -> Path | None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    def is_settled(name: str, revision: str | None) -> bool:
        """Whether the cache holds the file, or knows that the commit has none."""
        return try_to_load_from_cache(repository, name, revision=revision) is not None

    cached = [try_to_load_from_cache(repository, name, revision=revision) for name in DEFINITIONS]
    names = [name for name, path in zip(DEFINITIONS, cached, strict=True) if isinstance(path, str)]
    for name in DEFINITIONS:
        try:
            file = hf_hub_download(repository, name, revision=revision)
            break
        except RemoteEntryNotFoundError:
            continue
        except LocalEntryNotFoundError:  # The Hub is out of reach.
            if not names:
                raise
    else:
        return None
    folder = Path(file).parent
    try:
        for name in ("tekken.json", *settings_files.FILES):
            if not is_settled(name, folder.name):
                with suppress(RemoteEntryNotFoundError):
                    hf_hub_download(repository, name, revision=folder.name)
        for name in _more_templates(repository, folder):
            hf_hub_download(repository, name, revision=folder.name)
    except LocalEntryNotFoundError:
        if file not in cached:  # The connection broke, and what arrived is not whole.
            raise
    return folder


def _more_templates(repository: str, folder: Path) -> list[str]:
    """Only a listing names further chat templates, so without one we do without them."""
    from huggingface_hub import list_repo_tree

    if (folder / settings_files.TEMPLATE).exists():
        with suppress(Exception):
            found = list_repo_tree(repository, settings_files.MORE_TEMPLATES, revision=folder.name)
            return [entry.path for entry in found if entry.path.endswith(".jinja")]
    return []
