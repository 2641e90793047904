"""Matches the tokens of a tokenizer with those of an older one, and writes id_map.parquet."""

from dataclasses import dataclass

import numpy as np

from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.lazy import cached_property
from bpestage.exchange.settings_files import chat_templates, roles_of
from bpestage.text.model_settings import WORDPIECE
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.models.wordpiece import longest_matches
from bpestage.tokenizer.token_kinds import FALLBACK, NAMED, RESERVED
from bpestage.tokenizer.vocabulary import Vocabulary

NONE = -1


@dataclass(frozen=True)
class IdMap:
    """Two tokenizers, whose tokens are matched by their bytes."""

    old: Vocabulary
    new: Vocabulary

    @cached_property
    def old_ids(self) -> Array:
        """For each new ID, the old ID of the same token, or NONE."""
        return _matches(self.new, self.old)

    @cached_property
    def new_ids(self) -> Array:
        """For each old ID, the new ID of the same token, or NONE."""
        return _matches(self.old, self.new)

    @cached_property
    def keeps_bytes(self) -> Array:
        """For each old ID, whether the same ID spells the same bytes in the new tokenizer."""
        same = np.zeros(len(self.old), bool)
        same[: len(self.new)] = list(map(bytes.__eq__, self.old.tokens, self.new.tokens))
        return same

    @property
    def added(self) -> list[int]:
        """The new IDs of the tokens that the old tokenizer lacks."""
        ids = np.flatnonzero(self.old_ids == NONE).tolist()
        return [i for i in ids if self.new.kinds[i] != RESERVED]

    @property
    def removed(self) -> list[int]:
        """The old IDs of the tokens that the new tokenizer lacks. Reserved IDs do not count."""
        return [i for i in self._broken if self.new_ids[i] == NONE]

    @property
    def moved(self) -> list[int]:
        """The old IDs of the tokens that now have another ID. Reserved IDs do not count."""
        return [i for i in self._broken if self.new_ids[i] != NONE]

    @property
    def is_compatible(self) -> bool:
        """Whether every old ID that was not reserved keeps its bytes."""
        return not self._broken

    @cached_property
    def _broken(self) -> list[int]:
        ids = np.flatnonzero(~self.keeps_bytes).tolist()
        pipeline = self.old.pipeline
        users = [*roles_of(pipeline).values(), *chat_templates(pipeline).values()]
        reserved = self.old.reserved_ids(users)
        return [i for i in ids if i not in reserved]

    def spellings(self) -> list[list[int]]:
        """For each new ID, the old IDs that spell its token. A new reserved ID has none."""
        lists = [[] if i == NONE else [i] for i in self.old_ids.tolist()]
        added = self.added
        texts = Ragged.of_bytes([self.new.pipeline.model.bare(self.new.tokens[i]) for i in added])
        for i, ids in zip(added, Encoder(self.old).encode_pretokens(texts), strict=True):
            lists[i] = self._as_continuation(self.new.tokens[i]) or ids.tolist()
        return lists

    def _as_continuation(self, token: bytes) -> list[int]:
        """The old tokens that spell a WordPiece token such as `##ing` in the middle of a word."""
        bare = self.new.pipeline.model.bare(token)
        if bare == token or self.old.pipeline.model.algorithm != WORDPIECE:
            return []
        tokens, rest = longest_matches(self.old, bare, continues=True)
        return [] if rest else tokens

    def as_parquet(self) -> bytes:
        import pyarrow as pa

        from bpestage.core.formats import parquet

        lists, size = self.spellings(), len(self.new)
        is_old = np.packbits(self.old_ids != NONE, bitorder="little")
        values = np.array([i for ids in lists for i in ids], np.int32)
        buffers = [pa.py_buffer(is_old), pa.py_buffer(self.old_ids)]
        columns = {
            "id": parquet.numbers(np.arange(size, dtype=np.int32)),
            "base_id": pa.Array.from_buffers(pa.int32(), size, buffers),
            "base_ids": parquet.lists(Ragged(values, offsets_of(list(map(len, lists))))),
        }
        return parquet.as_bytes("id_map", columns, base=self.old.digest)


def _matches(these: Vocabulary, those: Vocabulary) -> Array:
    """For each ID of `these`, the ID in `those` that spells the same bytes.

    Two IDs can spell the same bytes, such as a character and its fallback byte. A token of the same
    sort is then preferred.
    """
    by_bytes = {token: i for i, token in enumerate(those.tokens)}
    by_sort = {row: i for i, row in enumerate(_with_sorts(those))}
    found = [by_sort.get(row, by_bytes.get(row[0], NONE)) for row in _with_sorts(these)]
    return np.array(found, np.int32)


def _with_sorts(vocabulary: Vocabulary) -> list[tuple[bytes, bool, bool]]:
    rows = zip(vocabulary.tokens, vocabulary.kinds, strict=True)
    return [(token, kind in NAMED, kind == FALLBACK) for token, kind in rows]
