"""One run of one stage."""

import re
from dataclasses import dataclass, field
from typing import Any

from bpestage.core.digests import digest_value

KEY = "[0-9a-f]{32}"

_NAME = re.compile(f"(?<=/)[^/]*-(?={KEY})")


@dataclass(frozen=True)
class Job:
    """One run of one stage, identified by its key.

    The key is a digest of the stage's code, the settings and the inputs' keys. So the outputs under
    a key never go stale. The other fields must not change the result.
    """

    stage: str
    key: str
    settings: dict[str, Any]
    inputs: dict[str, list[str]]  # Paths within the store.
    name: str = ""  # The config entry that first needed the job, for people to read.
    code: str = ""  # The digest of the stage's code, as it went into the key.
    hints: dict[str, Any] = field(default_factory=dict)  # Such as where the users' files are.
    threads: int = 1
    mem_mb: int = 512
    minutes: int = 10
    gpus: int = 0
    shard_bytes: int = 0  # About how much text the job reads, if it has a shard.

    @property
    def folder(self) -> str:
        """The folder of the job's outputs, within the store."""
        return f"{self.stage}/{self.name}-{self.key}"

    def file(self, name: str) -> str:
        return f"{self.folder}/{name}"

    @property
    def input_folders(self) -> list[str]:
        return [folder_of(path) for paths in self.inputs.values() for path in paths]


def key_of(code: str, settings: dict[str, Any], inputs: dict[str, list[str]]) -> str:
    nameless = {role: list(map(without_name, paths)) for role, paths in inputs.items()}
    return digest_value([code, settings, nameless])


def without_name(path: str) -> str:
    return _NAME.sub("", path, count=1)


def folder_of(path: str) -> str:
    """The job's folder that a path within the store lies in."""
    return "/".join(path.split("/")[:2])
