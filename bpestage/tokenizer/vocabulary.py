"""A tokenizer's whole definition: what each ID spells, the merges and the pipeline."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bpestage.arrays import Int32s, Ragged
from bpestage.bpe.merges import N_BYTES, Merges
from bpestage.digests import digest_bytes, digest_value
from bpestage.errors import InputError, excerpt, warn
from bpestage.inputs.limits import MAX_MERGE_RULES, MAX_VOCAB_SIZE
from bpestage.inputs.pipeline import Pipeline

BYTE, LEARNED, FIXED, SPECIAL, RESERVED = KINDS = "byte", "learned", "fixed", "special", "reserved"


def placeholder(token_id: int) -> bytes:
    """What a reserved ID spells. The space keeps byte-level tools from ever producing it."""
    return b"<|reserved %d|>" % token_id


@dataclass(frozen=True, eq=False)
class Vocabulary:
    tokens: list[bytes]
    kinds: list[str]
    bands: list[str]  # "" outside every band.
    merges: Merges
    pipeline: Pipeline

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The tokens that ordinary text can become."""
        rows = enumerate(zip(self.tokens, self.kinds, strict=True))
        return {token: i for i, (token, kind) in rows if kind != SPECIAL and kind != RESERVED}

    @cached_property
    def specials(self) -> dict[str, int]:
        return {self.tokens[i].decode(): i for i, kind in enumerate(self.kinds) if kind == SPECIAL}

    @cached_property
    def byte_ids(self) -> Int32s:
        return np.array([self.ids[bytes([byte])] for byte in range(N_BYTES)], np.int32)

    @property
    def dtype(self) -> np.dtype[Any]:
        return id_type(len(self) - 1)

    def first(self, size: int) -> "Vocabulary":
        """What training would have given, had it stopped at this size."""
        beyond = np.flatnonzero(self.merges.token >= size)
        if len(beyond) and not self.merges.count[beyond[0]]:
            raise InputError("vocab_size leaves no room for the seeds")
        merges = self.merges.first(beyond[0]) if len(beyond) else self.merges
        tokens, kinds, bands = self.tokens[:size], self.kinds[:size], self.bands[:size]
        return replace(self, tokens=tokens, kinds=kinds, bands=bands, merges=merges)

    def with_specials(self, names: list[str]) -> "Vocabulary":
        return replace(
            self,
            tokens=self.tokens + [name.encode() for name in names],
            kinds=self.kinds + [SPECIAL] * len(names),
            bands=self.bands + [""] * len(names),
            pipeline=self.pipeline.with_specials(names),
        )

    def finished(self, size: int, specials: list[str]) -> "Vocabulary":
        """Cut to a size that includes the special tokens, which come last."""
        cut = self.first(size - len(specials))
        for name in specials:
            if name.encode() in cut.ids:
                raise InputError(f"special token {excerpt(name)} is already an ordinary token")
        if len(cut) + len(specials) < size:
            warn(
                f"the corpus ran out of pairs after {np.count_nonzero(cut.merges.count):,} merges,"
                f" so the vocabulary has {len(cut) + len(specials):,} IDs, not {size:,}"
            )
        return cut.with_specials(specials)

    @cached_property
    def digest(self) -> str:
        """Of all that decides which IDs a text gets."""
        rules = self.pipeline.identity(self.specials)
        spelled, merges = Ragged.of_bytes(self.tokens), self.merges
        arrays = spelled.values, spelled.offsets, merges.left, merges.right, merges.token
        return "xxh128:" + digest_bytes(
            digest_value(rules).encode(), *(a.tobytes() for a in arrays)
        )

    def check(self, origin: object) -> "Vocabulary":
        """Kernels trust a vocabulary, so each one that comes from a file passes through here."""
        if fault := self._fault():
            raise InputError(f"{origin}: {fault}")
        return self

    def _fault(self) -> str | None:
        tokens, kinds = self.tokens, self.kinds
        if len(tokens) > MAX_VOCAB_SIZE or len(self.merges) > MAX_MERGE_RULES:
            return f"the limits are {MAX_VOCAB_SIZE:,} tokens and {MAX_MERGE_RULES:,} merges"
        if unknown := set(kinds) - set(KINDS):
            return f"unknown kind of token {excerpt(unknown.pop())}"
        if not all(tokens):
            return f"token {tokens.index(b'')} is empty"
        if len(self.ids) + kinds.count(SPECIAL) + kinds.count(RESERVED) != len(tokens):
            return "two IDs spell the same bytes"
        for byte in range(N_BYTES):
            if bytes([byte]) not in self.ids:
                return f"byte 0x{byte:02x} has no token, so not every text can be encoded"
        for i in (i for i, kind in enumerate(kinds) if kind in (SPECIAL, RESERVED)):
            is_text = tokens[i].decode(errors="ignore").encode() == tokens[i]
            if not is_text or (kinds[i] == SPECIAL and len(tokens[i]) < 2):
                return f"{kinds[i]} token {excerpt(tokens[i])} must be text of two or more bytes"
        if sorted(self.pipeline.specials) != sorted(self.specials):
            return "its special tokens are not those of its pipeline"
        for rank, (left, right, token, _) in enumerate(self.merges.rows()):
            if min(left, right, token) < 0 or max(left, right, token) >= len(tokens):
                return f"merge {rank} uses an ID outside the vocabulary"
            if self.ids.get(tokens[left] + tokens[right]) != token:
                return f"merge {rank} does not spell its token"
        return None


def stored_pipeline(details: dict[str, Any], tokens: list[bytes], kinds: list[str]) -> Pipeline:
    """From a table's metadata or a pickle, of any release."""
    if "pipeline" in details:
        return Pipeline.of_json(details["pipeline"])
    rows = zip(tokens, kinds, strict=True)
    specials = [token.decode(errors="replace") for token, kind in rows if kind == SPECIAL]
    return Pipeline.of_format_1(details, specials)


def id_type(highest: int) -> np.dtype[Any]:
    """The narrowest type that readers of datasets know."""
    return np.dtype(np.uint16 if highest < 1 << 16 else np.uint32)
