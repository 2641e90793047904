"""Drops the documents that a dataset is not to have, and holds out its validation set."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Array
from bpestage.core.errors import InputError
from bpestage.datasets import documents
from bpestage.datasets.accounts import ALL, Account, Amount, by_kind
from bpestage.datasets.arrangement import TRAIN, VALIDATION, Arrangement
from bpestage.datasets.chunks import Chunks
from bpestage.datasets.documents import Table, numbers, where, with_numbers
from bpestage.datasets.duplicates import Duplicates
from bpestage.datasets.kept_fields import common_fields, conformed


class Draw(NamedTuple):
    """Documents for the train set or the validation set, which are read when they are needed."""

    tables: Iterable[Table]
    n_tokens: int  # To within a document.
    size: int  # About how many bytes the tables take.


@dataclass
class Pool:
    """The documents of one source that the train set, or the validation set, may take."""

    path: Path
    amount: Amount = field(default_factory=Amount)
    size: int = 0

    def add(self, table: Table) -> None:
        if len(table):
            documents.append_to(self.path, table)
            self.amount.add(numbers(table, "length"))
            self.size += table.nbytes

    def tables(self) -> Iterator[Table]:
        return documents.read(self.path) if self.amount.documents else iter(())

    def whole(self) -> Draw:
        return Draw(self.tables(), self.amount.tokens, self.size)


class Source(NamedTuple):
    account: Account
    pools: dict[str, Pool]  # For the train set, and for the validation set.


class Sieve:
    """Sorts the documents of the encoded shards into pools, which are files in `scratch`."""

    def __init__(
        self, shards: Chunks, piece_counts: Sequence[int], wanted: Arrangement, scratch: Path
    ) -> None:
        self._shards, self._wanted, self._scratch = shards, wanted, scratch
        self._ranges = [slice(*each) for each in pairwise(accumulate(piece_counts, initial=0))]
        kept = common_fields(shards.documents(), wanted.keep)
        own = [(name, pa.int64()) for name in ("at", "truncated", "chat_row", "opens_row")]
        self.schema = pa.schema([*documents.SCHEMA, ("hash", pa.uint64()), *own, *kept])
        self._duplicates = Duplicates(shards, scratch) if wanted.dedup else None

    def sources(self) -> list[Source]:
        sources = []
        for (name, share), chosen in zip(self._wanted.shares, self._ranges, strict=True):
            _check_has_chats(name, self._shards.facts[chosen])
            paths = {
                split: self._scratch / f"{split}-{chosen.start}" for split in (TRAIN, VALIDATION)
            }
            pools = {split: Pool(path) for split, path in paths.items()}
            account = Account(name or ALL, share, validation=pools[VALIDATION].amount)
            sifted = (self._sifted(each, account) for each in self._shards.documents(chosen))
            for table in documents.regrouped(sifted):
                is_held_out = numbers(table, "hash") < np.uint64(self._wanted.validation * 2**64)
                pools[VALIDATION].add(where(table, is_held_out))
                pools[TRAIN].add(where(table, ~is_held_out))
            sources.append(Source(account, pools))
        return sources

    def _sifted(self, table: Table, account: Account) -> Table:
        wanted, lengths = self._wanted, numbers(table, "length")
        stays = np.ones(len(table), bool)
        account.read.add(lengths)

        def drop(cause: str, unwanted: Array) -> None:
            account.dropped[cause].add(lengths[stays & unwanted])
            stays[unwanted] = False

        if self._duplicates:
            drop("duplicate", self._duplicates.among_next(len(table)))
        if wanted.min_tokens:
            drop("too_short", lengths < wanted.min_tokens)
        if wanted.max_tokens:
            drop("too_many_tokens", lengths > wanted.max_tokens)
        if (pack := wanted.pack) and (is_long := stays & (lengths > pack.length)).any():
            if pack.too_long == "error":
                raise _too_long(table.slice(int(is_long.argmax()), 1), pack.length)
            if pack.too_long == "drop":
                drop("too_long", is_long)
            if pack.too_long == "truncate":
                drop("truncated_to_nothing", numbers(table, "untrained") >= pack.length)
                account.dropped["truncated"].add(lengths[stays & is_long] - pack.length)
                lengths = np.minimum(lengths, pack.length)
        truncated = numbers(table, "length") - lengths
        table = with_numbers(table, at=numbers(table, "start"), length=lengths, truncated=truncated)
        return where(conformed(table, self.schema), stays)


def _too_long(table: Table, length: int) -> InputError:
    (row,) = table.select(["source", "record", "length"]).to_pylist()
    place = row["source"] + (f", record {row['record']}" if row["record"] else "")
    return InputError(
        f"{place}: its {row['length']:,} tokens do not fit a row of {length:,}; pack longer rows,"
        " or set `too_long` to drop, truncate or split"
    )


def _check_has_chats(name: str, facts: Sequence[dict[str, Any]]) -> None:
    skipped = sum((Counter(each["skipped_chats"]) for each in facts), Counter[str]())
    if skipped and not any(each["totals"]["documents"] for each in facts):
        raise InputError(
            f"sources{name and '.'}{name}: every chat would be skipped ({by_kind(skipped)});"
            " leave out `bad_chats: skip` to see the first one's fault"
        )
