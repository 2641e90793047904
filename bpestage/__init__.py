"""A build system for tokenizers. The names in `__all__` are public, and all else is private."""

from bpestage.bundle import snakefile
from bpestage.version import VERSION as __version__

__all__ = ["__version__", "snakefile"]
