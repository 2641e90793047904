"""A tokenizer's whole definition: what each ID spells, the pipeline, and the merges or scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from bpestage.bpe.merges import N_BYTES, Merges
from bpestage.bpe.ranks import NO_TOKEN, Alphabet
from bpestage.core.arrays import Array, Bytes, Float64s, Int32s, Int64s, Ragged
from bpestage.core.digests import digest_bytes, digest_value
from bpestage.core.errors import InputError, excerpt
from bpestage.core.jit import kernel
from bpestage.core.lazy import cached_property
from bpestage.core.limits import MAX_MERGE_RULES, MAX_VOCAB_SIZE
from bpestage.text.counts.counter import table_of
from bpestage.text.counts.pretoken_table import ENTRIES, PretokenTable
from bpestage.text.model_settings import BPE, UNIGRAM, WORDPIECE
from bpestage.text.pipeline import Pipeline
from bpestage.text.templates import frame_of
from bpestage.text.unicode.sets import N_CODES
from bpestage.tokenizer.token_kinds import (
    FALLBACK,
    KINDS,
    NAMED,
    ORDINARY,
    RESERVED,
    SPARE_NAME,
    SPECIAL,
)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    tokens: list[bytes]
    kinds: list[str]
    bands: list[str]  # Each ID's band of the layout, or "" if it is in none.
    pipeline: Pipeline
    merges: Merges = field(default_factory=lambda: Merges.of_rows([]))  # Only BPE has merges.
    # Only Unigram has scores, one for each ID. An added token may have NaN.
    scores: Float64s = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.tokens)

    def of_kinds(self, *kinds: str) -> Array:
        """The IDs of these kinds.

        It uses numpy, as Python loops would dominate the time to load.
        """
        return np.flatnonzero(np.isin(self._kind_numbers, list(map(KINDS.index, kinds))))

    @cached_property
    def _kind_numbers(self) -> Array:
        numbers = {kind: number for number, kind in enumerate(KINDS)}
        return np.frombuffer(bytes(map(numbers.__getitem__, self.kinds)), np.uint8)

    @cached_property
    def is_ordinary(self) -> Array:
        return np.isin(self._kind_numbers, list(map(KINDS.index, ORDINARY)))

    @cached_property
    def id_table(self) -> PretokenTable:
        """The mapping of `ids`, as a hash table that kernels can read."""
        return table_of(self.spelled.where(self.is_ordinary), np.flatnonzero(self.is_ordinary))

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """Map the bytes of each ordinary token, which merging can produce, to its ID."""
        rows = enumerate(zip(self.tokens, self.kinds, strict=True))
        return {token: i for i, (token, kind) in rows if kind in ORDINARY}

    @cached_property
    def specials(self) -> dict[str, int]:
        ids = {name: self.id_of(name) for name in self.pipeline.specials}
        return dict(sorted(ids.items(), key=lambda item: item[1]))

    @cached_property
    def named_ids(self) -> dict[str, int]:
        """Map each added, special or reserved token to its ID. These take no part in merging."""
        return {self.tokens[i].decode(): i for i in self.of_kinds(*NAMED).tolist()}

    @cached_property
    def added_ids(self) -> dict[str, int]:
        """Map each of the pipeline's added tokens to its ID, which may be an ordinary token's."""
        return {token.content: self.id_of(token.content) for token in self.pipeline.added}

    def reserved_ids(self, users: Iterable[str]) -> set[int]:
        """The IDs that a later version may give to new tokens: empty IDs, and spare tokens.

        A spare token does not count if the template has it, or if it occurs in one of `users`,
        which are the tokens of the roles and the texts of the chat templates.
        """
        used = "\0".join(chain(users, *frame_of(self.pipeline.template)))
        spares = [name for name in self.named_ids if SPARE_NAME.fullmatch(name)]
        unused = [self.named_ids[name] for name in spares if name not in used]
        return {*self.of_kinds(RESERVED).tolist(), *unused} - {self.unknown_id}

    def id_of(self, name: str) -> int:
        """The ID of an added token, or of the ordinary token that is spelled like it."""
        if name in self.named_ids:
            return self.named_ids[name]
        return self.ids.get(self.pipeline.model.bytes_of(name), NO_TOKEN)

    @cached_property
    def names(self) -> list[str]:
        """Each token as a tokenizer.json spells it."""
        name_of = self.pipeline.model.name_of

        def name(token: bytes, kind: str) -> str:
            if kind == FALLBACK:
                return f"<0x{token[0]:02X}>"
            return token.decode() if kind in NAMED else name_of(token)

        return list(map(name, self.tokens, self.kinds))

    @cached_property
    def ids_by_name(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self)), strict=True))

    def id_of_name(self, name: str) -> int:
        if name not in self.ids_by_name:
            raise InputError(f"the template's token {excerpt(name)} is not in the vocabulary")
        return self.ids_by_name[name]

    @cached_property
    def spelled(self) -> Ragged:
        return Ragged.of_bytes(self.tokens)

    @cached_property
    def sizes(self) -> Int32s:
        """Each token's length in bytes."""
        return self.spelled.lengths.astype(np.int32)

    @cached_property
    def unknown_id(self) -> int:
        return self.id_of(self.pipeline.model.unknown) if self.pipeline.model.unknown else NO_TOKEN

    @cached_property
    def byte_ids(self) -> Int32s:
        is_fallback = self.pipeline.model.characters
        found = self.of_kinds(FALLBACK) if is_fallback else self.of_kinds(*ORDINARY)
        ids = {self.tokens[i]: i for i in found[self.sizes[found] == 1].tolist()}
        return np.array([ids.get(bytes([byte]), NO_TOKEN) for byte in range(N_BYTES)], np.int32)

    @property
    def lacks_bytes(self) -> bool:
        """Whether some text may have no tokens."""
        model = self.pipeline.model
        return model.has_affixes or model.algorithm == WORDPIECE or NO_TOKEN in self.byte_ids

    @cached_property
    def alphabet(self) -> Alphabet:
        model = self.pipeline.model
        prefix, suffix = model.prefix_bytes, model.suffix_bytes
        affixes = [(b"", b""), (prefix, b""), (b"", suffix), (prefix, suffix)]
        affixes = affixes if model.has_affixes else affixes[:1]
        byte_ids = np.tile(self.byte_ids, (len(affixes), 1))
        characters = np.zeros((len(affixes), N_CODES if model.characters else 0), np.int32)
        for part, (before, after) in enumerate(affixes):
            if model.characters:
                for code, i in self._characters_between(before, after):
                    characters[part, code] = i + 1
            elif model.has_affixes:
                spelled = (before + bytes([byte]) + after for byte in range(N_BYTES))
                byte_ids[part] = [self.ids.get(each, NO_TOKEN) for each in spelled]
        tables = byte_ids.ravel(), characters.ravel()
        return Alphabet(*tables, self.lacks_bytes, self.unknown_id, model.fuses_unknown)

    def _characters_between(self, before: bytes, after: bytes) -> Iterator[tuple[int, int]]:
        """The code point and the ID of each token that is one character with these affixes."""
        for i in np.flatnonzero(
            self.is_ordinary & (self.sizes <= 4 + len(before + after))
        ).tolist():
            token = self.tokens[i]
            inner = token[len(before) : len(token) - len(after)]
            text = inner.decode(errors="surrogateescape")
            if len(text) == 1 and token == before + inner + after:
                yield ord(text), i

    @property
    def dtype(self) -> np.dtype[Any]:
        return id_type(len(self) - 1)

    def first(self, size: int) -> "Vocabulary":
        """Cut the vocabulary to `size` tokens, as if training had stopped there."""
        beyond = np.flatnonzero(self.merges.token >= size)
        if len(beyond) and not self.merges.count[beyond[0]]:
            raise InputError("vocab_size leaves no room for the seeds")
        merges = self.merges.first(beyond[0]) if len(beyond) else self.merges
        tokens, kinds, bands = self.tokens[:size], self.kinds[:size], self.bands[:size]
        scores = self.scores[:size]
        return replace(self, tokens=tokens, kinds=kinds, bands=bands, merges=merges, scores=scores)

    def unmerged(self) -> "Vocabulary":
        """Return a copy without merges, which encodes a pre-token into its initial tokens."""
        pipeline = self.pipeline.with_model(whole_pieces=False)
        return replace(self, merges=Merges.of_rows([]), pipeline=pipeline)

    def keeping(self, kept: Mapping[str, Any]) -> "Vocabulary":
        """Return a copy with other export settings, such as roles. No ID changes."""
        return replace(self, pipeline=replace(self.pipeline, kept=kept))

    def with_specials(self, names: list[str]) -> "Vocabulary":
        return replace(
            self,
            tokens=self.tokens + [name.encode() for name in names],
            kinds=self.kinds + [SPECIAL] * len(names),
            bands=self.bands + [""] * len(names),
            pipeline=self.pipeline.with_specials(names),
            scores=padded(self.scores, len(self) + len(names)),
        )

    @cached_property
    def digest(self) -> str:
        """A digest of everything that decides a text's IDs: the tokens, model and pipeline."""
        rules = self.pipeline.identity(self.specials)
        spelled, merges = self.spelled, self.merges
        model = [self.scores] if len(self.scores) else [merges.left, merges.right, merges.token]
        arrays = spelled.values, spelled.offsets, *model
        return "xxh128:" + digest_bytes(
            digest_value(rules).encode(), *(a.tobytes() for a in arrays)
        )

    def check(self, origin: object) -> "Vocabulary":
        """Validate the vocabulary, and return it.

        Errors name `origin`. Kernels trust a vocabulary, so every one that comes from a file must
        be checked.
        """
        if fault := self._fault():
            raise InputError(f"{origin}: {fault}")
        return self

    def _fault(self) -> str | None:
        tokens, kinds, model = self.tokens, self.kinds, self.pipeline.model
        if len(tokens) > MAX_VOCAB_SIZE or len(self.merges) > MAX_MERGE_RULES:
            return f"the limits are {MAX_VOCAB_SIZE:,} tokens and {MAX_MERGE_RULES:,} merges"
        if unknown := set(kinds) - set(KINDS):
            return f"unknown kind of token {excerpt(unknown.pop())}"
        for i in np.flatnonzero(self.spelled.lengths == 0).tolist():
            if kinds[i] != RESERVED:
                return f"token {i} is empty"
        if self.id_table.used[ENTRIES] != np.count_nonzero(self.is_ordinary):
            return "two IDs spell the same bytes"
        for i in self.of_kinds(*NAMED).tolist():
            if tokens[i].decode(errors="ignore").encode() != tokens[i]:
                return f"{kinds[i]} token {excerpt(tokens[i])} must be text"
        if {tokens[i].decode() for i in self.of_kinds(SPECIAL)} - set(self.pipeline.specials):
            return "its special tokens are not those of its pipeline"
        for name in filter(None, [*self.added_ids, model.unknown]):
            if self.id_of(name) == NO_TOKEN:
                return f"the token {excerpt(name)} has no ID"
        if model.algorithm == WORDPIECE and not model.unknown:
            return "WordPiece needs an unknown token"
        if len(self.scores) != (len(self) if model.algorithm == UNIGRAM else 0):
            return "only Unigram has scores, and it needs one for each token"
        if len(self.scores) and not self._has_finite_scores():
            return "a token's score is not a finite number"
        if len(self.merges) and model.algorithm != BPE:
            return "only BPE has merges"
        return self._merge_fault()

    def _has_finite_scores(self) -> bool:
        used = self.scores[self.of_kinds(*ORDINARY, FALLBACK)]
        return bool(len(used) and np.isfinite(used).all() and not np.isinf(self.scores).any())

    def _merge_fault(self) -> str | None:
        columns = np.stack([self.merges.left, self.merges.right, self.merges.token])
        is_outside = ((columns < 0) | (columns >= len(self))).any(axis=0)
        if is_outside.any():
            return f"merge {is_outside.argmax()} uses an ID outside the vocabulary"
        spelled = self.spelled
        n_skipped = len(self.pipeline.model.prefix_bytes)
        rank = _first_misspelling(spelled.values, spelled.offsets, n_skipped, *columns)
        rank = min([rank, *np.flatnonzero(~self.is_ordinary[columns].all(axis=0))[:1]])
        return f"merge {rank} does not spell its token" if rank < len(self.merges) else None


@kernel
def _first_misspelling(
    data: Bytes, offsets: Int64s, n_skipped: int, left: Int32s, right: Int32s, token: Int32s
) -> int:
    """The first merge whose token is not its left half and then its right, without the prefix."""
    for rank in range(len(token)):
        at, end = offsets[token[rank]], offsets[token[rank] + 1]
        for part, skipped in ((left[rank], 0), (right[rank], n_skipped)):
            for i in range(offsets[part] + skipped, offsets[part + 1]):
                if at == end or data[at] != data[i]:
                    return rank
                at += 1
        if at < end:
            return rank
    return len(token)


def stored_pipeline(details: dict[str, Any], tokens: list[bytes], kinds: list[str]) -> Pipeline:
    """Read the pipeline from a table's metadata or a pickle, as any release wrote it."""
    if "pipeline" in details:
        return Pipeline.of_json(details["pipeline"])
    rows = zip(tokens, kinds, strict=True)
    specials = [token.decode(errors="replace") for token, kind in rows if kind == SPECIAL]
    return Pipeline.of_format_1(details, specials)


def padded(scores: Sequence[float] | Array, size: int) -> Float64s:
    """Unigram's scores, with NaN for the tokens that were added after them."""
    return np.append(scores, np.full(size - len(scores) if len(scores) else 0, np.nan))


def id_type(highest: int) -> np.dtype[Any]:
    """The narrowest dtype that holds this ID and that dataset readers support."""
    return np.dtype(np.uint16 if highest < 1 << 16 else np.uint32)
