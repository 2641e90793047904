"""What becomes of a dataset's encoded documents, and the names of its files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bpestage.core.errors import InputError, excerpt

TRAIN, VALIDATION = "train", "validation"
FORMATS = ("parquet", "bin", "megatron", "llmc")
METHODS = ("best_fit", "concat")
MAX_ROW_LENGTH = 1 << 20

_OWN_COLUMNS = ("source", "record", "input_ids", "seq_lengths")


class Packing(NamedTuple):
    length: int
    method: str
    pad: str | None

    @classmethod
    def of(cls, length: int, method: str | None = None, pad: str | None = None) -> "Packing":
        method = method or ("best_fit" if pad else "concat")
        if not 1 <= length <= MAX_ROW_LENGTH:
            raise InputError(
                f"pack: expected a length from 1 to {MAX_ROW_LENGTH:,}, found {length}"
            )
        if method == "best_fit" and not pad:
            raise InputError("pack: best_fit needs `pad`, the token that fills up a row")
        if method == "concat" and pad:
            raise InputError("pack: concat fills every row, so it takes no `pad`")
        return cls(length, method, pad)


@dataclass(frozen=True)
class Arrangement:
    keep: Sequence[str] = ()
    validation: float = 0
    shuffle: int | None = None
    pack: Packing | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Arrangement":
        """From a dataset's keys, or from `to_json`."""
        keep, share = settings.get("keep") or [], settings.get("validation") or 0
        keep = [keep] if isinstance(keep, str) else list(keep)
        if not 0 <= share < 1:
            raise InputError(f"validation: expected a share from 0 to below 1, found {share}")
        for name in keep:
            if name in _OWN_COLUMNS or keep.count(name) > 1:
                raise InputError(f"keep: the dataset has a column {excerpt(name)} already")
        if keep and "parquet" not in settings.get("formats", ["parquet"]):
            raise InputError("keep: only the format parquet has columns, so add it to `formats`")
        pack = Packing.of(**settings["pack"]) if settings.get("pack") else None
        return cls(keep, float(share), settings.get("shuffle"), pack)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "pack": self.pack and self.pack._asdict()}

    @property
    def pad(self) -> str | None:
        return self.pack.pad if self.pack else None

    @property
    def is_needed(self) -> bool:
        """If not, the shards are the dataset as they are."""
        return bool(self.keep or self.validation or self.pack) or self.shuffle is not None

    def chunks(self, in_all: int) -> dict[str, int]:
        """How many files each split has."""
        if not self.validation:
            return {TRAIN: in_all}
        shares = {TRAIN: 1 - self.validation, VALIDATION: self.validation}
        return {split: math.ceil(in_all * share) for split, share in shares.items()}


def chunk_names(split: str, count: int) -> list[str]:
    return [f"{split}-{i:05}-of-{count:05}" for i in range(count)]


def table_links(split: str, count: int) -> list[str]:
    return [f"data/{name}.parquet" for name in chunk_names(split, count)]


def flat_name(split: str, name: str) -> str:
    return name if split == TRAIN else f"{split}-{name}"


def flat_links(chunks: Mapping[str, int], formats: Sequence[str]) -> dict[str, str]:
    """Each file that spans a split's parts: its name in the dataset, and as it is written."""
    links: dict[str, str] = {}
    for split, count in chunks.items():
        files = {"documents.parquet": "documents.parquet"}
        if "bin" in formats:
            files["tokens.bin"] = "tokens.bin"
        if "megatron" in formats:
            files |= {"megatron.bin": "tokens.bin", "megatron.idx": "megatron.idx"}
        links |= {flat_name(split, link): flat_name(split, file) for link, file in files.items()}
        if "llmc" in formats:
            links |= {f"llmc/{name}.bin": f"{name}.bin" for name in chunk_names(split, count)}
    return links
