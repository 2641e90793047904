"""The `BPE` class, and `load`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.arrays import Array, Ragged, offsets_of
from bpestage.bpe.merges import Merges
from bpestage.corpus.batches import batches_of
from bpestage.corpus.driving import encode_all
from bpestage.errors import InputError, InputTypeError, excerpt
from bpestage.exchange.model_folder import LOCKED_LAYOUT, origin_of, read_model, save_model
from bpestage.files import PathLike
from bpestage.inputs.text import ordered_items_of, utf8
from bpestage.parallel import thread_count
from bpestage.tokenizer.decoder import Decoder
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary, stored_pipeline


class BPE:
    """A byte-level BPE tokenizer, from `train` or `load`. It never changes.

    It can be used from several threads at once, pickled, and inherited by forked workers.

    >>> import bpestage
    >>> model = bpestage.train(texts=["low lower"], vocab_size=259, special_tokens=["<e>"])
    >>> model.vocab_size, model.special_tokens
    (259, {'<e>': 258})
    """

    def __init__(self, vocabulary: Vocabulary, origin: dict[str, Any], layout: str | None) -> None:
        self._vocabulary, self._origin, self._layout = vocabulary, origin, layout
        self._encoders: dict[bool, Encoder] = {}

    @property
    def vocab_size(self) -> int:
        return len(self._vocabulary)

    @property
    def special_tokens(self) -> dict[str, int]:
        return dict(self._vocabulary.specials)

    def encode(
        self, text: str | bytes, *, allow_special: bool = False, threads: int | None = None
    ) -> Array:
        """The IDs, as uint16 where the vocabulary fits that, and otherwise as uint32.

        Text that looks like a special token is ordinary text, unless `allow_special` is set.

        >>> model.encode("slow<e>", allow_special=True)
        array([115, 257, 258], dtype=uint16)
        """
        # Each call here would be a tenth of a short text's time, so the usual case makes few.
        try:
            data = text.encode() if type(text) is str else utf8(text)
            encoder = self._encoders[allow_special]
        except (UnicodeEncodeError, KeyError, TypeError):
            data, encoder = utf8(text), self._encoder(allow_special)
        if len(data) > encoder.short_bytes:
            return self._encode([data], allow_special, threads).values
        pool = encoder.short_encoders
        encode = pool.take()
        ids = encode(data)
        pool.idle.append(encode)
        return ids

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        allow_special: bool = False,
        threads: int | None = None,
    ) -> Sequence[Array]:
        """An array of IDs for each text.

        >>> [ids.tolist() for ids in model.encode_batch(["low", "", b"lo"])]
        [[257], [], [256]]
        """
        if isinstance(texts, str | bytes):
            raise InputError("encode_batch takes several texts; for one, use encode")
        texts = ordered_items_of(texts, "a list of texts")
        return self._encode(list(map(utf8, texts)), allow_special, threads)

    def decode_bytes(self, ids: int | Iterable[int]) -> bytes:
        """The bytes that the IDs spell, whether or not they are text.

        >>> model.decode_bytes([257, 255])
        b'low\\xff'
        """
        return self._decoder.decode(ids)

    def decode(self, ids: int | Iterable[int], errors: str = "replace") -> str:
        """`errors` is as in `bytes.decode`, for IDs that do not form whole characters.

        >>> model.decode([115, 257]), model.decode(70)
        ('slow', 'F')
        """
        return self.decode_bytes(ids).decode(errors=errors)

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write a model folder, with tokenizer.json and the other exports.

        Another tool's tokenizer in that folder, or an edited one, is replaced only with `force`.

        >>> model.save("my-tokenizer")
        """
        save_model(Path(folder).expanduser(), self._vocabulary, self._origin, self._layout, force)

    def _encode(self, texts: list[bytes], allow_special: bool, threads: int | None) -> Ragged:
        encoder = self._encoder(allow_special)
        batches = batches_of(((f"text {i}", text) for i, text in enumerate(texts)), encoder.cuts)
        # A token for each byte is the most there can be, and only what is written takes memory.
        ids, used = np.empty(sum(map(len, texts)), encoder.dtype), 0
        lengths, document = np.zeros(len(texts), np.int64), 0
        for batch, tokens in encode_all(encoder.encode, batches, thread_count(threads)):
            ids[used : used + len(tokens.values)] = tokens.values
            lengths[document : document + len(tokens)] += tokens.lengths
            used += len(tokens.values)
            document += len(tokens) - batch.continues
        ids.resize(used, refcheck=False)
        return Ragged(ids, offsets_of(lengths))

    def _encoder(self, allow_special: bool) -> Encoder:
        if allow_special not in (True, False):
            raise InputTypeError(
                f"allow_special must be True or False, not {excerpt(allow_special)}"
            )
        if allow_special not in self._encoders:
            self._encoders[allow_special] = Encoder(self._vocabulary, allow_special=allow_special)
        return self._encoders[allow_special]

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._vocabulary.tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain values only, so that a pickle outlives changes to our private classes."""
        vocabulary = self._vocabulary
        parts = {
            "tokens": vocabulary.tokens,
            "kinds": vocabulary.kinds,
            "bands": vocabulary.bands,
            "merges": vocabulary.merges.rows(),
            "pipeline": vocabulary.pipeline.to_json(),
        }
        return _unpickle, (parts, self._origin, self._layout)

    def __repr__(self) -> str:
        split = self._vocabulary.pipeline.split
        return f"<bpestage.BPE: {self.vocab_size:,} IDs, split {split.label}>"


def _unpickle(parts: dict[str, Any], origin: dict[str, Any], layout: str | None) -> BPE:
    tokens, kinds, merges = parts["tokens"], parts["kinds"], Merges.of_rows(parts["merges"])
    pipeline = stored_pipeline(parts, tokens, kinds)
    return BPE(Vocabulary(tokens, kinds, parts["bands"], merges, pipeline), origin, layout)


def load(path: PathLike) -> BPE:
    """Read a model folder, or a byte-level BPE tokenizer.json such as GPT-2's.

    >>> model.save("my-tokenizer")
    >>> load("my-tokenizer/tokenizer.json").encode("low").tolist()
    [257]
    """
    path = Path(path).expanduser()
    vocabulary, origin = read_model(path), origin_of(path)
    has_layout = LOCKED_LAYOUT in origin.get("files", ()) and (path / LOCKED_LAYOUT).exists()
    layout = (path / LOCKED_LAYOUT).read_text("utf-8") if has_layout else None
    return BPE(vocabulary, origin, layout)
