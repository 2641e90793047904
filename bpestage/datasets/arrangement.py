"""How a dataset's documents are chosen, shuffled and packed, and how its files are named."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from bpestage.corpus.parts import WHOLE

MASK = "mask.bin"  # A byte for each token: 1 if the token is trained on, and otherwise 0.
SKIPPED = "skipped.parquet"
TOKENS = "parquet"  # The kind of a chunk's file that holds its tokens.
TRAIN, VALIDATION = "train", "validation"
# Any name that a file of a dataset's folder may have.
FILE_NAME = (
    r"(data|llmc)/(train|validation)-\d{5,}-of-\d{5,}\.(parquet|bin)|manifest\.json|skipped\.parquet"
    r"|(validation-)?(documents\.parquet|tokens\.bin|mask\.bin|megatron\.(bin|idx))"
)

Place = TypeVar("Place")


class Packing(NamedTuple):
    length: int
    method: str
    pad: str | None
    too_long: str

    @property
    def fills_rows(self) -> bool:
        """Whether every row has exactly `length` tokens."""
        return self.method == "concat" or self.pad is not None


@dataclass(frozen=True)
class Arrangement:
    keep: Sequence[str] = ()
    validation: float = 0
    shuffle: int | None = None
    pack: Packing | None = None
    shares: Sequence[tuple[str, float | None]] = ((WHOLE, None),)  # Each source's, in order.
    tokens: int | None = None
    dedup: bool = False
    min_tokens: int | None = None
    max_tokens: int | None = None
    has_labels: bool = False

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Arrangement":
        return cls(**{**data, "pack": data["pack"] and Packing(**data["pack"])})

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "pack": self.pack and self.pack._asdict()}

    @property
    def pad(self) -> str | None:
        return self.pack.pad if self.pack else None

    @property
    def is_needed(self) -> bool:
        """Whether arranging has any work to do.

        If not, the encoded pieces are the dataset's chunks.
        """
        selects = self.tokens or self.dedup or self.min_tokens or self.max_tokens
        adds_columns = self.keep or self.has_labels
        moves = self.validation or self.pack or self.shuffle is not None
        return bool(selects or self.shares[0][0] != WHOLE or adds_columns or moves)

    def chunks(self, in_all: int) -> dict[str, int]:
        """Divide about `in_all` chunks between the train set and the validation set."""
        if not self.validation:
            return {TRAIN: in_all}
        shares = {TRAIN: 1 - self.validation, VALIDATION: self.validation}
        return {split: math.ceil(in_all * share) for split, share in shares.items()}


def chunk_file(number: int, kind: str) -> str:
    """The name of a chunk's file within the folder of the job that writes it."""
    return f"{number:05}.{kind}"


def chunk_names(split: str, count: int) -> list[str]:
    return [f"{split}-{i:05}-of-{count:05}" for i in range(count)]


def table_links(split: str, count: int) -> list[str]:
    return [f"data/{name}.parquet" for name in chunk_names(split, count)]


def flat_name(split: str, name: str) -> str:
    return name if split == TRAIN else f"{split}-{name}"


def flat_links(
    llmc_counts: Mapping[str, int], formats: Sequence[str], has_labels: bool
) -> dict[str, str]:
    """Map each flat file's name in the dataset to the name under which `assemble` writes it.

    Flat files are those that are built from all chunks of the train set or the validation set.
    """
    links: dict[str, str] = {}
    for split, count in llmc_counts.items():
        files = {"documents.parquet": "documents.parquet"}
        if "bin" in formats:
            files |= {name: name for name in ["tokens.bin", *[MASK] * has_labels]}
        if "megatron" in formats:
            files |= {"megatron.bin": "tokens.bin", "megatron.idx": "megatron.idx"}
        links |= {flat_name(split, link): flat_name(split, file) for link, file in files.items()}
        if "llmc" in formats:
            links |= {f"llmc/{name}.bin": f"{name}.bin" for name in chunk_names(split, count)}
    return links


def file_names(
    tables: Mapping[str, Sequence[Place]],
    llmc_counts: Mapping[str, int],
    formats: Sequence[str],
    has_labels: bool,
    flat: Callable[[str], Place],
) -> dict[str, Place]:
    """Map the name of each file in a dataset to the place where that file is stored.

    `tables` has the Parquet files of the train set and the validation set, and `flat` gives the
    place of a file that `assemble` wrote.
    """
    files: dict[str, Place] = {}
    for split, each in tables.items() if "parquet" in formats else ():
        files |= dict(zip(table_links(split, len(each)), each, strict=True))
    links = flat_links(llmc_counts, formats, has_labels)
    return files | {link: flat(file) for link, file in links.items()}
