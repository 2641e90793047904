"""The `Model` class."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.api.stream import DecodeStream
from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.errors import InputError, InputTypeError, excerpt
from bpestage.core.files import PathLike
from bpestage.core.lazy import cached_property, no_fork
from bpestage.core.parallel import Result, ordered_map, thread_count
from bpestage.core.strings import is_whole, ordered_items_of, utf8
from bpestage.core.version import VERSION
from bpestage.corpus.batches import Batch, batches_of_texts
from bpestage.exchange.model_folder import (
    LOCKED_LAYOUT,
    Origin,
    save_model,
)
from bpestage.exchange.settings_files import chat_templates, roles_of
from bpestage.text.model_settings import ALGORITHMS
from bpestage.text.templates import frame_of
from bpestage.tokenizer import offsets
from bpestage.tokenizer.decoder import Decoder
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_ids import TokenIds
from bpestage.tokenizer.vocabulary import Vocabulary, stored_pipeline


class Model:
    """A tokenizer, which encodes text to IDs and decodes them. Get one from `train` or `load`.

    It is immutable. It can be used from several threads at once, pickled, and inherited by forked
    workers.

    Examples:
        >>> import bpestage
        >>> model = bpestage.train(texts=["low lower"], vocab_size=259, special_tokens=["<e>"])
        >>> model.vocab_size, model.special_tokens
        (259, {'<e>': 258})
    """

    def __init__(self, vocabulary: Vocabulary, origin: Origin) -> None:
        self._vocabulary, self._origin = vocabulary, origin
        self._encoders: dict[bool, Encoder] = {}
        self._decoders: dict[bool, Decoder] = {}

    @property
    def algorithm(self) -> str:
        """The kind of model: "bpe", "wordpiece" or "unigram"."""
        return self._vocabulary.pipeline.model.algorithm

    @property
    def vocab_size(self) -> int:
        return len(self._vocabulary)

    @property
    def special_tokens(self) -> dict[str, int]:
        return dict(self._vocabulary.specials)

    @property
    def roles(self) -> dict[str, str]:
        """The special token that plays each role in transformers, such as `eos` or `pad`.

        Examples:
            >>> import bpestage
            >>> bpestage.train(texts=["a"], vocab_size=257, roles={"eos": "</s>"}).roles
            {'eos': '</s>'}
        """
        return roles_of(self._vocabulary.pipeline)

    @property
    def chat_template(self) -> str | None:
        """The text of the Jinja chat template, or None.

        If there are several, it is the default one.
        """
        return chat_templates(self._vocabulary.pipeline).get("default")

    def id_to_token(self, id: int) -> str:
        """Return an ID's token as a tokenizer.json spells it. For the token's text, use `decode`.

        Args:
            id: An ID of the vocabulary. Any other value is an error.

        Examples:
            >>> model.id_to_token(32), model.token_to_id("low"), model.token_to_id("high")
            ('Ġ', 257, None)
        """
        if not is_whole(id) or not 0 <= id < self.vocab_size:
            raise InputError(f"ID {excerpt(id)} is outside the vocabulary of {self.vocab_size:,}")
        return self._vocabulary.names[id]

    def token_to_id(self, token: str) -> int | None:
        """Return a token's ID, or None if the vocabulary has no such token.

        Args:
            token: The token as a tokenizer.json spells it, and as `id_to_token` returns it.
        """
        if not isinstance(token, str):
            raise InputTypeError(f"expected a token as a str, found {type(token).__name__}")
        return self._vocabulary.ids_by_name.get(token)

    def encode(
        self,
        text: str | bytes,
        *,
        allow_special: bool = False,
        add_special_tokens: bool = False,
        threads: int | None = None,
    ) -> Array:
        """Encode a text, and return its IDs as a numpy array.

        Args:
            text: The text, as a string or as bytes.
            allow_special: Whether special tokens in the text get their IDs. By default they are
                encoded as ordinary text.
            add_special_tokens: Whether to add the tokens that the tokenizer's template puts around
                a text, such as a start token. Without a template, nothing is added.
            threads: The number of threads for a long text. Default: one for each core.

        Returns:
            The IDs, as uint16 if the vocabulary fits that type, and otherwise as uint32.

        Examples:
            >>> model.encode("slow<e>", allow_special=True)
            array([115, 257, 258], dtype=uint16)
        """
        if add_special_tokens:
            ids = self.encode(text, allow_special=allow_special, threads=threads)
            return np.concatenate([self._frame[0], ids, self._frame[1]]).view(TokenIds)
        # Each Python call costs a tenth of a short text's time, so the usual path makes few.
        try:
            data = text.encode() if type(text) is str else utf8(text)
            encoder = self._encoders[allow_special]
        except (UnicodeEncodeError, KeyError, TypeError):
            data, encoder = utf8(text), self._encoder(allow_special)
        if len(data) > encoder.short_bytes or (
            encoder.needs_more_steps and encoder.needs_more_steps(data)
        ):
            return self._encode([data], allow_special, threads).values.view(TokenIds)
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
        add_special_tokens: bool = False,
        threads: int | None = None,
    ) -> Sequence[Array]:
        """Encode several texts, and return a sequence with an array of IDs for each text.

        Args:
            texts: The texts, as strings or bytes, in a list or another ordered iterable.
            allow_special: Whether special tokens in the texts get their IDs, as in `encode`.
            add_special_tokens: Whether to apply the template to each text, as in `encode`.
            threads: The number of threads. Default: one for each core.

        Examples:
            >>> [ids.tolist() for ids in model.encode_batch(["low", "", b"lo"])]
            [[257], [], [256]]
        """
        if isinstance(texts, str | bytes):
            raise InputError("encode_batch takes several texts; for one, use encode")
        texts = ordered_items_of(texts, "a list of texts")
        ids = self._encode(list(texts), allow_special, threads)
        ids = ids.framed(*self._frame) if add_special_tokens else ids
        return Ragged(ids.values.view(TokenIds), ids.offsets)

    def count(
        self,
        text: str | bytes,
        *,
        allow_special: bool = False,
        add_special_tokens: bool = False,
        threads: int | None = None,
    ) -> int:
        """Count the IDs that `encode` would return, without holding a long text's IDs in memory.

        Args:
            text: The text, as a string or as bytes.
            allow_special: Whether special tokens in the text get their IDs, as in `encode`.
            add_special_tokens: Whether to count the template's tokens too, as in `encode`.
            threads: The number of threads for a long text. Default: one for each core.

        Examples:
            >>> model.count("slow low")
            4
        """
        data, encoder = utf8(text), self._encoder(allow_special)
        framing = sum(map(len, self._frame)) if add_special_tokens else 0
        if len(data) <= encoder.short_bytes:
            return framing + len(self.encode(data, allow_special=allow_special))
        encoded = _encoded(encoder, [data], _lengths([data]), threads, encoder.encode)
        return framing + sum(len(ids.values) for _, ids in encoded)

    def tokenize(self, text: str | bytes, *, allow_special: bool = False) -> list[str]:
        """Encode a text, and return its tokens as strings, spelled as by `id_to_token`.

        Args:
            text: The text, as a string or as bytes.
            allow_special: Whether special tokens in the text are recognized, as in `encode`.

        Examples:
            >>> model.tokenize("slow low")
            ['s', 'low', 'Ġ', 'low']
        """
        names = self._vocabulary.names
        return [names[i] for i in self.encode(text, allow_special=allow_special).tolist()]

    def encode_with_offsets(
        self, text: str | bytes, *, allow_special: bool = False
    ) -> tuple[Array, Array]:
        """Encode a text, and also return where each token lies in it.

        Args:
            text: The text, as a string or as bytes.
            allow_special: Whether special tokens in the text get their IDs, as in `encode`.

        Returns:
            The IDs, and an array with a row of start and end for each ID. Offsets count characters
            for a string, and bytes otherwise. A token with part of a character covers all of it.

        Examples:
            >>> ids, spans = model.encode_with_offsets("élow")
            >>> ids.tolist(), spans.tolist()
            ([195, 169, 257], [[0, 1], [0, 1], [1, 4]])
        """
        data, encoder = utf8(text), self._encoder(allow_special)
        has_wide_characters = isinstance(text, str) and not text.isascii()

        def locate(batch: Batch) -> tuple[Array, Array, int]:
            ids, spans = offsets.byte_spans(self._vocabulary, encoder, batch)
            own = batch.documents.values
            size = offsets.to_characters(spans, own) if has_wide_characters else len(own)
            return ids.values, spans, size

        # Unwritten pages take no memory.
        ids, spans = np.empty(len(data), encoder.dtype), np.empty((len(data), 2), np.int64)
        used = position = 0
        for _, (found, places, size) in _encoded(encoder, [data], _lengths([data]), None, locate):
            if (end := used + len(found)) > len(ids):
                _resize(2 * end, ids, spans)
            ids[used:end] = found
            np.add(places, position, out=spans[used:end])
            used, position = end, position + size
        _resize(used, ids, spans)
        self._trimmer.trim(spans, ids, text if isinstance(text, str) else bytes(data))
        return ids.view(TokenIds), spans

    def decode_bytes(self, ids: int | Iterable[int], *, skip_special: bool = False) -> bytes:
        """Decode IDs to the bytes that they spell, which need not be valid UTF-8.

        Args:
            ids: One ID, or a flat sequence of IDs.
            skip_special: Whether to leave out the special tokens.

        Examples:
            >>> model.decode_bytes([257, 255])
            b'low\\xff'
        """
        return self._decoder(skip_special).decode_whole(ids)

    def decode(
        self, ids: int | Iterable[int], errors: str = "replace", *, skip_special: bool = False
    ) -> str:
        """Decode IDs to a string.

        Args:
            ids: One ID, or a flat sequence of IDs.
            errors: What to do with bytes that form no whole character, as in `bytes.decode`.
            skip_special: Whether to leave out the special tokens.

        Examples:
            >>> model.decode([115, 257, 258], skip_special=True), model.decode(70)
            ('slow', 'F')
        """
        return self.decode_bytes(ids, skip_special=skip_special).decode(errors=errors)

    def decode_stream(self, errors: str = "replace", *, skip_special: bool = False) -> DecodeStream:
        """Return a decoder for IDs that arrive one by one, as during generation.

        The decoder holds back the first bytes of a character until that character is complete.

        Args:
            errors: What to do with bytes that form no whole character, as in `bytes.decode`.
            skip_special: Whether to leave out the special tokens.

        Examples:
            >>> stream = model.decode_stream()
            >>> [stream.step(i) for i in model.encode("élow")], stream.finish()
            (['', 'é', 'low'], '')
        """
        return DecodeStream(self._decoder(skip_special), errors)

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Save the tokenizer as a model folder, with tokenizer.json and the other exports.

        Args:
            folder: The folder to write. A tokenizer that bpestage saved there earlier is replaced.
            force: Whether to also replace another tool's tokenizer, or one that was edited.

        Examples:
            >>> model.save("my-tokenizer")
        """
        save_model(Path(folder).expanduser(), self._vocabulary, self._origin, VERSION, force)

    def _encode(
        self, texts: Sequence[str | bytes], allow_special: bool, threads: int | None
    ) -> Ragged:
        encoder, sizes = self._encoder(allow_special), _lengths(texts)
        # One token per character is nearly always enough room. Unwritten pages take no memory.
        ids, used = np.empty(sizes.sum(), encoder.dtype), 0
        lengths, document = np.zeros(len(texts), np.int64), 0
        for batch, tokens in _encoded(encoder, texts, sizes, threads, encoder.encode):
            if used + len(tokens.values) > len(ids):
                _resize(2 * (used + len(tokens.values)), ids)
            ids[used : used + len(tokens.values)] = tokens.values
            lengths[document : document + len(tokens)] += tokens.lengths
            used += len(tokens.values)
            document += len(tokens) - batch.continues
        _resize(used, ids)
        return Ragged(ids, offsets_of(lengths))

    def _encoder(self, allow_special: bool) -> Encoder:
        if allow_special not in (True, False):
            raise InputTypeError(
                f"allow_special must be True or False, not {excerpt(allow_special)}"
            )
        if allow_special not in self._encoders:
            with no_fork:
                encoder = Encoder(self._vocabulary, allow_special=allow_special)
            self._encoders[allow_special] = encoder
        return self._encoders[allow_special]

    def _decoder(self, skip_special: bool) -> Decoder:
        if bool(skip_special) not in self._decoders:
            self._decoders[bool(skip_special)] = Decoder(self._vocabulary, skip_special)
        return self._decoders[bool(skip_special)]

    @cached_property
    def _trimmer(self) -> offsets.Trimmer:
        return offsets.Trimmer(self._vocabulary)

    @cached_property
    def _frame(self) -> tuple[Array, Array]:
        """The IDs that the template puts before a text, and after it."""
        vocabulary = self._vocabulary
        before, after = (
            np.array(list(map(vocabulary.id_of_name, names)), vocabulary.dtype)
            for names in frame_of(vocabulary.pipeline.template)
        )
        return before, after

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as plain values, so that a pickle outlives changes to our private classes."""
        vocabulary = self._vocabulary
        parts = {
            "tokens": vocabulary.tokens,
            "kinds": vocabulary.kinds,
            "bands": vocabulary.bands,
            "merges": vocabulary.merges.rows(),
            "scores": vocabulary.scores.tolist(),
            "pipeline": vocabulary.pipeline.to_json(),
        }
        return _unpickle, (parts, self._origin.fields, self._origin.files)

    def __repr__(self) -> str:
        kind = "BPE" if isinstance(self, BPE) else f"Model, {ALGORITHMS[self.algorithm]}"
        return (
            f"<bpestage.{kind}: {self.vocab_size:,} IDs, split {self._vocabulary.pipeline.label}>"
        )


class BPE(Model):
    """A `Model` whose algorithm is BPE.

    Examples:
        >>> isinstance(model, BPE), model.algorithm
        (True, 'bpe')
    """


def model_of(vocabulary: Vocabulary, origin: Origin) -> Model:
    return (BPE if vocabulary.pipeline.model.algorithm == "bpe" else Model)(vocabulary, origin)


def _lengths(texts: Sequence[Any]) -> Array:
    try:
        return np.fromiter(map(len, texts), np.int64, len(texts))
    except TypeError:
        for text in texts:
            utf8(text)  # Raises an error that names the type.
        raise


def _encoded(
    encoder: Encoder,
    texts: Sequence[str | bytes],
    sizes: Array,
    threads: int | None,
    work: Callable[[Batch], Result],
) -> Iterator[tuple[Batch, Result]]:
    def encode(make_batch: Callable[[], Batch]) -> tuple[Batch, Result]:
        return (batch := make_batch()), work(batch)

    makers = batches_of_texts(texts, sizes, lambda: encoder.cuts)
    return ordered_map(encode, makers, thread_count(threads))


def _resize(length: int, *arrays: Array) -> None:
    for array in arrays:
        array.resize((length, *array.shape[1:]), refcheck=False)


def _unpickle(
    parts: dict[str, Any], fields: dict[str, Any], files: dict[str, bytes] | str | None
) -> Model:
    if not isinstance(files, dict):  # Older pickles hold only a layout's text there.
        files = {LOCKED_LAYOUT: files.encode()} if files else {}
    tokens, kinds, merges = parts["tokens"], parts["kinds"], Merges.of_rows(parts["merges"])
    pipeline = stored_pipeline(parts, tokens, kinds)
    scores = np.array(parts.get("scores", ()), float)
    vocabulary = Vocabulary(tokens, kinds, parts["bands"], pipeline, merges, scores)
    return model_of(vocabulary, Origin(fields, files))
