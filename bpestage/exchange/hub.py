"""Tokenizers on the Hugging Face Hub: `hf:ORG/NAME` or `hf:ORG/NAME@REVISION`."""

from functools import cache
from pathlib import Path

from bpestage.errors import InputError
from bpestage.exchange import settings_files

PREFIX = "hf:"

_DEFINITIONS = ("tokenizer.json", "tekken.json", "tokenizer.model")


@cache
def download(reference: str) -> Path:
    """Its folder in the Hub's cache, named after the commit. Offline, the last one seen."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    repository, _, revision = reference.removeprefix(PREFIX).partition("@")
    disable_progress_bars("huggingface_hub.snapshot_download")
    try:
        wanted = [*_DEFINITIONS, *settings_files.PATTERNS]
        folder = Path(
            snapshot_download(repository, revision=revision or None, allow_patterns=wanted)
        )
    except Exception as error:  # Those of its HTTP client share no class with its own.
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{reference}: cannot be downloaded: {cause}") from None
    if not any((folder / name).exists() for name in _DEFINITIONS):
        raise InputError(f"{reference}: it has none of {', '.join(_DEFINITIONS)}")
    return folder
