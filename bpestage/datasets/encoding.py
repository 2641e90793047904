"""Streams batches of documents through an encoder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from bpestage.core.arrays import Array, Ragged, as_bytes
from bpestage.core.errors import InputError
from bpestage.core.lazy import cached_property
from bpestage.core.parallel import ordered_map
from bpestage.core.strings import utf8
from bpestage.corpus.batches import Batch, Cuts
from bpestage.corpus.options import Reading
from bpestage.corpus.traversal import Result, Traversal
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.encoded import Encoded
from bpestage.datasets.frame import Frame
from bpestage.datasets.framing import Side, framed
from bpestage.datasets.longest_match import LongestMatchEncoder
from bpestage.datasets.spec import Encoding
from bpestage.exchange.token_lists import TokenList
from bpestage.text.pipeline import unknown_token
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary, id_type

if TYPE_CHECKING:
    from bpestage.datasets.chats.encoder import ChatEncoder


class BatchEncoder(Protocol):
    @property
    def cuts(self) -> Cuts: ...
    def encode(self, batch: Batch) -> Ragged: ...
    def lost_bytes(self, batch: Batch, ids: Array) -> int: ...


class DatasetEncoder:
    """Encodes documents with a tokenizer, or with a bare list of tokens and their IDs."""

    def __init__(
        self,
        tokenizer: Vocabulary | TokenList,
        options: Encoding,
        chats: ChatSettings | None = None,
        frame: Frame = Frame(),  # noqa: B008
    ) -> None:
        self._ids, self.digest, self.has_labels = tokenizer.ids, tokenizer.digest, bool(chats)
        self._make: Callable[[], BatchEncoder]
        if options.encoder == "bpe" and isinstance(tokenizer, Vocabulary):
            self._specials, self.n_ids = tokenizer.added_ids, len(tokenizer)
            # A chat template writes special tokens. Those in its messages are hidden later.
            finds_specials = options.allow_special or self.has_labels
            self._make = make = cache(partial(Encoder, tokenizer, allow_special=finds_specials))
            if chats:
                from bpestage.datasets.chats.encoder import ChatEncoder

                self._for_chats = partial(ChatEncoder, tokenizer, make(), chats, options)
        elif isinstance(tokenizer, Vocabulary) and tokenizer.pipeline.model.has_affixes:
            raise InputError(
                "encoder: longest_match knows no subword prefix such as ##, and no word suffix;"
                " leave `encoder` out, to use the tokenizer's own model"
            )
        else:
            self._specials = tokenizer.specials if isinstance(tokenizer, Vocabulary) else {}
            self.n_ids = 1 + max([*self._ids.values(), *self._specials.values()], default=0)
            found = self._specials if options.allow_special else {}
            sought = {name.encode(): token for name, token in found.items()}
            self._make = partial(LongestMatchEncoder, self._ids, sought, id_type(self.n_ids - 1))
        self.dtype = id_type(self.n_ids - 1)
        self.before = self._side("begin_of_text", options.begin_of_text, frame.before)
        self.after = self._side("end_of_text", options.end_of_text, frame.after)
        self.n_closing = frame.n_closing

    def _side(self, key: str, named: str | Literal[False] | None, own: Sequence[str]) -> Side:
        ids = [self.id_of(key, name) for name in ([named] if named else own)]
        return Side(np.array(ids, self.dtype), is_named=bool(named))

    @property
    def frame_ids(self) -> dict[str, list[int]]:
        return {"before": self.before.ids.tolist(), "after": self.after.ids.tolist()}

    def id_of(self, key: str, name: str | None) -> int | None:
        if name is None:
            return None
        token = self._specials.get(name, self._ids.get(utf8(name)))
        if token is None:
            raise unknown_token(key, name, list(self._specials))
        return token

    @cached_property
    def _encoder(self) -> BatchEncoder:
        return self._make()

    @cached_property
    def _chat_encoder(self) -> "ChatEncoder":
        return self._for_chats()

    @property
    def cuts(self) -> Cuts:
        return self._encoder.cuts

    def encode_text(self, text: bytes) -> Array:
        return self._encode(Batch(Ragged.single(as_bytes(text)), ["the text"])).values

    def encode_pieces(
        self,
        traversal: Traversal,
        write: Callable[[int, Iterator[Encoded]], Result],
        take: Callable[[Result], object] = lambda _: None,
    ) -> list[Result]:
        """Have workers encode each piece, and `write` it. `take` is as for `Workers.map`."""

        def work(number: int, batches: Iterator[Batch]) -> Result:
            reading = traversal.pieces[number].reading
            return write(number, self.encode(batches, traversal.threads, reading))

        if traversal.workers.count > 1:  # Workers inherit the tables and kernels that this loads.
            self.encode_text("Warm up, café".encode())
            if self.has_labels:
                _ = self._chat_encoder
        return traversal.map(work, self.cuts, take)

    def encode(self, batches: Iterable[Batch], threads: int, reading: Reading) -> Iterator[Encoded]:
        def work(batch: Batch) -> Encoded:
            if batch.counts is not None:
                raise InputError(f"{batch.sources[0]}: it holds counts, and no documents to encode")
            if not self.has_labels:
                return self._encoded(batch)
            marks = self.before.single_id, self.after.single_id
            return self._chat_encoder.encode(reading, *marks, batch)

        unfinished = 0
        for encoded in ordered_map(work, batches, threads):
            encoded.lengths[:1] += unfinished
            unfinished = encoded.lengths[-1] if encoded.batch.continues else 0
            yield encoded

    def _encoded(self, batch: Batch) -> Encoded:
        tokens = self._encode(batch)
        return Encoded(
            batch, tokens, tokens.lengths, self._encoder.lost_bytes(batch, tokens.values)
        )

    def _encode(self, batch: Batch) -> Ragged:
        return framed(self._encoder.encode(batch), batch, self.before, self.after)
