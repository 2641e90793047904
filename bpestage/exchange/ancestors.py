"""The `ancestors` of a manifest: the tokenizers that a tokenizer was extended from, latest first.

Each is a dict with a `name`, a `digest`, and `compatible`, which says whether the IDs of that
ancestor still spell the same bytes.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

Ancestor = dict[str, Any]


class Lineage(NamedTuple):
    """What an extension records about its base, besides the base's digest."""

    name: str | None  # None for a tokenizer that was only in memory.
    ancestors: list[Ancestor]

    def continued(self, digest: str, is_compatible: bool) -> list[Ancestor]:
        """The ancestors of an extension of this tokenizer."""
        rows = [{"name": self.name, "digest": digest, "compatible": True}, *self.ancestors]
        return [{**row, "compatible": row["compatible"] and is_compatible} for row in rows]


def ancestors_in(manifest: Mapping[str, Any]) -> list[Ancestor]:
    # Manifests of format version 2 give only the digest of their base.
    unnamed = [{"digest": manifest["extends"]}] if manifest.get("extends") else []
    listed = manifest["ancestors"] if isinstance(manifest.get("ancestors"), list) else unnamed
    rows = [row for row in listed if isinstance(row, dict) and isinstance(row.get("digest"), str)]
    return [{"name": None, **row, "compatible": row.get("compatible") is True} for row in rows]


def decodable_digests(digest: str, manifest: Mapping[str, Any]) -> set[str]:
    """A tokenizer's own digest, and those of the ancestors whose IDs it can decode."""
    return {digest, *(row["digest"] for row in ancestors_in(manifest) if row["compatible"])}
