"""A layout: bands of fixed tokens at stable IDs, and seeds."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any

from bpestage.core.digests import digest_value
from bpestage.core.lazy import cached_property
from bpestage.text.splits import Split


@dataclass(frozen=True)
class Band:
    name: str
    first: int
    last: int
    tokens: list[tuple[str, int]]  # Each token with its ID, space twins included.
    special: bool = False
    space_twins: bool = False
    prune: bool = False
    freed: list[int] = field(default_factory=list)  # IDs that pruning gave to learned tokens.

    @property
    def proposed(self) -> list[str]:
        """The tokens as listed, without their space twins (their copies with a leading space)."""
        tokens = [token for token, _ in self.tokens]
        return tokens[: len(tokens) // 2] if self.space_twins else tokens

    def moved(self, shift: int) -> "Band":
        return replace(
            self,
            first=self.first + shift,
            last=self.last + shift,
            tokens=[(token, i + shift) for token, i in self.tokens],
            freed=[i + shift for i in self.freed],
        )


@dataclass(frozen=True)
class Layout:
    bands: list[Band]  # In the order of their IDs.
    morphemes: list[str]
    namespaces: list[str]
    dropped: list[str]  # Dropped tokens. They stay pre-tokens, so pruning keeps the split.

    @classmethod
    def of_json(cls, data: dict[str, Any]) -> "Layout":
        return cls(**{**data, "bands": [Band(**band) for band in data["bands"]]})

    def to_json(self) -> dict[str, Any]:
        lists = {name: getattr(self, name) for name in ("morphemes", "namespaces", "dropped")}
        return {"bands": [vars(band) for band in self.bands], **lists}

    @property
    def digest(self) -> str:
        return f"xxh128:{digest_value(self.to_json())}"

    @cached_property
    def fixed(self) -> dict[str, int]:
        return {token: i for band in self.bands if not band.special for token, i in band.tokens}

    @cached_property
    def specials(self) -> list[str]:
        return [token for band in self.bands if band.special for token, _ in band.tokens]

    @property
    def audited(self) -> list[str]:
        """The proposed tokens that the audit counts: all but the special ones."""
        return [token for band in self.bands if not band.special for token in band.proposed]

    @property
    def seeds(self) -> list[str]:
        return self.morphemes + self.namespaces

    @property
    def prunes(self) -> bool:
        return any(band.prune for band in self.bands)

    @property
    def unlisted_bytes(self) -> list[int]:
        return [byte for byte in range(256) if byte >= 128 or chr(byte) not in self.fixed]

    @property
    def end(self) -> int:
        """The first ID after the bands."""
        return self.bands[-1].last + 1 if self.bands else 0

    @property
    def extent(self) -> int:
        """The number of IDs that the bands and the unlisted bytes after them take."""
        return self.end + len(self.unlisted_bytes)

    def apply_to(self, split: Split) -> Split:
        return split.keeping_whole([*self.fixed, *self.seeds, *self.dropped])

    def locked(self, pruned: Container[str], taken: Container[str] = ()) -> "Layout":
        """Return a copy without the `pruned` tokens and their twins, or those `taken` by a base."""
        bands, dropped = [], set(self.dropped)
        for band in self.bands:
            gone = {token for token in band.proposed if band.prune and token in pruned}
            gone |= {" " + token for token in gone if band.space_twins}
            gone |= {token for token, _ in band.tokens if token in taken}
            dropped |= set() if band.special else gone
            kept = [(token, i) for token, i in band.tokens if token not in gone]
            freed = sorted(band.freed + [i for token, i in band.tokens if token in gone])
            if kept or not band.prune:
                bands.append(replace(band, tokens=kept, freed=freed, prune=False))
        return replace(self, bands=bands, dropped=sorted(dropped))
