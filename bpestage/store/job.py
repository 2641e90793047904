"""One run of one stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bpestage.code_digests import digest_code
from bpestage.digests import digest_value


@dataclass(frozen=True)
class Job:
    """The key is a digest of the stage's code, the settings and the inputs' keys.

    So the outputs under a key never go stale. Hints say where the users' files are, whose digests
    are among the settings, and hold whatever else cannot change the result.
    """

    stage: str
    key: str
    settings: dict[str, Any]
    inputs: dict[str, list[str]]  # Paths within the store.
    hints: dict[str, Any] = field(default_factory=dict)
    threads: int = 1
    mem_mb: int = 512
    minutes: int = 10

    @classmethod
    def of(
        cls,
        stage: str,
        settings: Mapping[str, Any] | None = None,
        inputs: Mapping[str, str | Sequence[str]] | None = None,
        **rest: Any,
    ) -> "Job":
        lists = {k: [v] if isinstance(v, str) else list(v) for k, v in (inputs or {}).items()}
        key = digest_value([digest_code(f"bpestage.stages.{stage}"), settings, lists])
        return cls(stage, key, dict(settings or {}), lists, **rest)

    @property
    def entry(self) -> str:
        """The folder of its outputs, within the store."""
        return f"{self.stage}/{self.key}"

    def file(self, name: str) -> str:
        return f"{self.entry}/{name}"


def entry_of(path: str) -> str:
    """The entry that a path within the store lies in."""
    return "/".join(path.split("/")[:2])
