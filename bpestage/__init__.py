"""A build system for tokenizers. The names in `__all__` are public, and all else is private."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from bpestage.core import installed as installed
from bpestage.core.bundle import snakefile
from bpestage.core.version import VERSION as __version__

if TYPE_CHECKING:
    from bpestage.api.compare import compare
    from bpestage.api.datasets import build_dataset, open_dataset
    from bpestage.api.diff import diff
    from bpestage.api.loading import load
    from bpestage.api.model import BPE, Model
    from bpestage.api.train import train
    from bpestage.api.transplant import transplant
    from bpestage.tokenizer.longest_match.tokenizer import Tokenizer

__all__ = [
    "BPE",
    "Model",
    "Tokenizer",
    "__version__",
    "build_dataset",
    "compare",
    "diff",
    "load",
    "open_dataset",
    "snakefile",
    "train",
    "transplant",
]

_HOMES = {
    "BPE": "api.model",
    "Model": "api.model",
    "Ragged": "core.arrays",  # Only for pickles of what `encode_batch` returns.
    "build_dataset": "api.datasets",
    "compare": "api.compare",
    "diff": "api.diff",
    "load": "api.loading",
    "open_dataset": "api.datasets",
    "train": "api.train",
    "transplant": "api.transplant",
    "Tokenizer": "tokenizer.longest_match.tokenizer",
}

# Pickles that users have stored look for `Tokenizer` and `Ragged` under these names.
for _name in ("arrays", "longest_match", "longest_match.tokenizer"):
    sys.modules[f"bpestage.{_name}"] = sys.modules[__name__]


def __getattr__(name: str) -> object:
    """Import on first use, since planning and most stages must not pay for numpy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'bpestage' has no attribute {name!r}")
    return getattr(import_module(f"bpestage.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
