"""Tokenizers on the Hugging Face Hub: `hf:ORG/NAME` or `hf:ORG/NAME@REVISION`."""

from functools import cache
from pathlib import Path
from typing import Any

from bpestage.errors import InputError
from bpestage.exchange import settings_files

PREFIX = "hf:"

_DEFINITIONS = ("tokenizer.json", "tekken.json", "tokenizer.model")


@cache
def download(reference: str) -> Path:
    """Its folder in the Hub's cache, named after the commit. Offline, the last one seen."""
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Silent(tqdm):  # type: ignore[misc]
        """Its own bar would show at every load, even from the cache."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **{**options, "disable": True})

    repository, _, revision = reference.removeprefix(PREFIX).partition("@")
    try:
        wanted = [*_DEFINITIONS, *settings_files.PATTERNS]
        folder = Path(
            snapshot_download(
                repository, revision=revision or None, allow_patterns=wanted, tqdm_class=Silent
            )
        )
    except Exception as error:  # Those of its HTTP client share no class with its own.
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{reference}: cannot be downloaded: {cause}") from None
    if not any((folder / name).exists() for name in _DEFINITIONS):
        raise InputError(f"{reference}: it has none of {', '.join(_DEFINITIONS)}")
    return folder
