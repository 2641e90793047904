"""A vocabulary while the phases of a training add to it."""

import heapq
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bpestage.bpe.merges import Merges, merge_steps
from bpestage.core.arrays import Float64s, Ragged
from bpestage.core.errors import InputError
from bpestage.core.limits import MAX_TOKEN_BYTES, MAX_VOCABULARY_BYTES
from bpestage.corpus.batches import Batch
from bpestage.text.model_settings import UNIGRAM
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split
from bpestage.tokenizer.token_kinds import LEARNED, RESERVED, SPECIAL, placeholder
from bpestage.tokenizer.vocabulary import Vocabulary, padded


class Growth:
    """A vocabulary under construction, of at most `size` IDs.

    A new token takes the lowest free ID, or else is appended.
    """

    def __init__(self, size: int, pipeline: Pipeline) -> None:
        self.ids: dict[bytes, int] = {}  # The ordinary tokens' IDs.
        self._size, self._pipeline = size, pipeline
        self._tokens: list[bytes] = []
        self._kinds: list[str] = []
        self._bands: list[str] = []
        self._free: list[int] = []  # A heap of the reserved IDs that new tokens may take.
        self._rows: list[tuple[int, int, int, int]] = []
        self._ranks: dict[tuple[int, int], tuple[int, int]] = {}  # Rank and token, by pair.
        self._scores = np.zeros(0)
        self._total_bytes, self._allowed = 0, size

    def __len__(self) -> int:
        return len(self._tokens)

    def vocabulary(self) -> Vocabulary:
        merges, scores = Merges.of_rows(self._rows), padded(self._scores, len(self))
        return Vocabulary(
            self._tokens[:], self._kinds[:], self._bands[:], self._pipeline, merges, scores
        )

    def start_from(self, base: Vocabulary, free: list[int]) -> None:
        self._free = sorted(free)
        self._tokens, self._kinds, self._bands = base.tokens[:], base.kinds[:], base.bands[:]
        self.ids, self._rows, self._ranks = dict(base.ids), base.merges.rows(), base.merges.ranks()
        self._total_bytes, self._scores = sum(map(len, base.tokens)), base.scores
        own = self._pipeline
        self._pipeline = replace(base.pipeline, split=own.split).with_normal_form(own.normal_form)

    @property
    def n_free(self) -> int:
        return len(self._free)

    @property
    def room(self) -> int:
        """How many more tokens can be added."""
        return min(self._allowed, len(self._free) + max(self._size - len(self._tokens), 0))

    def allow(self, n_tokens: int | None) -> None:
        """Limit how many more tokens may be added. None lifts the limit."""
        self._allowed = self._size if n_tokens is None else n_tokens

    def take_whole_pretokens(self) -> None:
        self._pipeline = self._pipeline.with_model(whole_pieces=True)

    def score(self, scores: Float64s) -> None:
        """Give each token its score, which makes the vocabulary a Unigram model."""
        self._scores, self._pipeline = scores, self._pipeline.with_model(algorithm=UNIGRAM)

    def split_by(self, split: Split) -> None:
        self._pipeline = replace(self._pipeline, split=split)

    def reserve_up_to(self, end: int) -> None:
        for token in range(len(self), end):
            self.put(token, placeholder(token), RESERVED)
            self._free.append(token)

    def assign(self, ids: set[int], band: str) -> None:
        """Give these IDs to a band, so that learned tokens cannot take them."""
        self._free = sorted(set(self._free) - ids)
        for token in ids:
            self._bands[token] = band

    def can_hold(self, token: int, spelling: bytes) -> bool:
        """Whether the ID `token` is reserved, or has this spelling already."""
        return self._kinds[token] == RESERVED or self._tokens[token] == spelling

    def put(self, token: int, spelling: bytes, kind: str, band: str = "") -> None:
        """Set the token at ID `token`, which is either an existing ID or the next new one."""
        if token < len(self._tokens):
            self._tokens[token], self._kinds[token], self._bands[token] = spelling, kind, band
        else:
            self._tokens.append(spelling)
            self._kinds.append(kind)
            self._bands.append(band)
        self._total_bytes += len(spelling)
        if kind == SPECIAL:
            self._pipeline = self._pipeline.with_specials([spelling.decode()])
        elif kind != RESERVED:
            self.ids[spelling] = token

    def add_token(self, spelling: bytes) -> int | None:
        """Add a token and return its ID, or None if the vocabulary has no room left.

        If a token with these bytes exists already, its ID is returned.
        """
        if spelling in self.ids:
            return self.ids[spelling]
        if not self.room:
            return None
        self._allowed -= 1
        self.put(heapq.heappop(self._free) if self._free else len(self), spelling, LEARNED)
        if len(spelling) > MAX_TOKEN_BYTES or self._total_bytes > MAX_VOCABULARY_BYTES:
            raise InputError(
                f"the tokens pass the limit of {MAX_TOKEN_BYTES >> 20} MiB each or"
                f" {MAX_VOCABULARY_BYTES >> 20} MiB in all; set `max_token_bytes`"
            )
        return self.ids[spelling]

    def add_merge(self, left: int, right: int, count: int) -> int | None:
        token = self.add_token(self._tokens[left] + self._tokens[right])
        if token is None:
            return None
        if (left, right) not in self._ranks:
            self._ranks[left, right] = len(self._rows), token
            self._rows.append((left, right, token, count))
        return token

    def merged(self, pretoken: bytes) -> list[int]:
        """Encode one short pre-token with the merges so far."""
        return merge_steps([self.ids[bytes([byte])] for byte in pretoken], self._ranks)[1]

    def encode(self, texts: Iterable[str]) -> list[list[int]]:
        from bpestage.tokenizer.encoder import Encoder

        batch = Batch(Ragged.of_bytes([text.encode() for text in texts]), ())
        return [
            ids.tolist() for ids in Encoder(self.vocabulary(), allow_special=True).encode(batch)
        ]
