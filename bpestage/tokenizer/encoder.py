"""The piece encoder: text to IDs, for any vocabulary, from any number of threads."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bpestage.arrays import Array, Ragged, Scratch, as_bytes
from bpestage.bpe.piece_merge import new_links
from bpestage.bpe.ranks import build_ranks
from bpestage.corpus.batches import Batch, Cuts
from bpestage.counts.counter import table_of
from bpestage.inputs.splits import REGEX
from bpestage.jit.ids import ids_of
from bpestage.parallel import Pool
from bpestage.split.characters import WHITESPACE, class_table
from bpestage.split.scan import SPARE_BOUNDS, Scanner
from bpestage.split.splitter import Pieces, Splitter
from bpestage.tokenizer import piece_cache
from bpestage.tokenizer.piece_cache import INLINE_BYTES, Memory, Tables
from bpestage.tokenizer.vocabulary import Vocabulary

CACHE_SLOTS = 1 << 19  # 32 MiB for each thread.
SHORT_TEXT_BYTES = 1 << 16


class Encoder:
    def __init__(self, vocabulary: Vocabulary, *, allow_special: bool = False) -> None:
        pipeline = vocabulary.pipeline if allow_special else replace(vocabulary.pipeline, added=())
        specials = vocabulary.specials if allow_special else {}
        whole = dict(vocabulary.ids) if pipeline.whole_pieces else {}
        whole |= {name.encode(): token for name, token in specials.items()}
        self.dtype = vocabulary.dtype
        self._splitter = Splitter(pipeline)
        ranks = build_ranks(vocabulary.tokens, vocabulary.byte_ids, vocabulary.merges)
        self._tables = Tables(ranks, table_of(list(whole), list(whole.values())))
        self._stripping = [token.content for token in pipeline.added if token.lstrip]
        self._workers = Pool(partial(_Worker, self._tables, self.dtype))
        # Functions from the bytes of one document, up to `short_bytes` of them, to its IDs.
        self.short_encoders = Pool(
            partial(_short_encoder, self._splitter.scanner, self._tables, self.dtype)
        )
        self.short_bytes = (
            -1 if pipeline.split.name == REGEX or self._stripping else SHORT_TEXT_BYTES
        )

    @cached_property
    def cuts(self) -> Cuts:
        cuts = self._splitter.cuts.copy()
        if self._stripping:
            cuts[ord("\n")] = False
        return cuts

    def encode(self, batch: Batch, end_of_text: int | None = None) -> Ragged:
        documents = batch.documents
        if self._stripping:
            documents = Ragged.of_bytes([self._strip(each) for each in documents.to_bytes()])
        n_ending = 0 if end_of_text is None else len(documents) - batch.continues
        with self._workers.borrow() as worker:
            pieces = self._splitter.pieces(documents, worker.bounds)
            return worker.encode(pieces, end_of_text or 0, n_ending)

    def pieces_of(self, documents: Ragged) -> Ragged:
        if self._stripping:
            documents = Ragged.of_bytes([self._strip(each) for each in documents.to_bytes()])
        text, bounds, _ = self._splitter.pieces(documents)
        return Ragged(text, bounds.astype(np.int64))

    def encode_pieces(self, pieces: Ragged) -> Ragged:
        """Encode rows that are pieces already."""
        with self._workers.borrow() as worker:
            portions = pieces.portions(1 << 22)
            return Ragged.joined([worker.encode(Pieces.of_rows(each), 0, 0) for each in portions])

    def _strip(self, document: bytes) -> bytes:
        """Drop the whitespace before those special tokens that swallow it."""
        names = b"|".join(re.escape(name.encode()) for name in self._stripping)
        parts = re.split(b"(%s)" % names, document)
        for i in range(0, len(parts) - 1, 2):
            text = parts[i].decode(errors="surrogateescape").rstrip(self._whitespace)
            parts[i] = text.encode(errors="surrogateescape")
        return b"".join(parts)

    @cached_property
    def _whitespace(self) -> str:
        return "".join(map(chr, np.flatnonzero(class_table() & WHITESPACE)))


class _Worker:
    """One thread's cache and buffers."""

    def __init__(self, tables: Tables, dtype: np.dtype) -> None:
        self.bounds = Scratch(np.int32)
        self._out = Scratch(dtype)
        self._tables = tables
        self._memory = _new_memory()

    def encode(self, pieces: Pieces, end_of_text: int, n_ending: int) -> Ragged:
        size = len(pieces.text)
        if size >= len(self._memory.links.keys):
            self._memory = self._memory._replace(links=new_links(2 * size))
        out = self._out.at_least(size + n_ending + INLINE_BYTES)
        offsets = np.empty(len(pieces.firsts), np.int64)
        piece_cache.encode_documents(
            self._tables, self._memory, *pieces, end_of_text, n_ending, ids_of(out), offsets
        )
        return Ragged(out[: offsets[-1]].copy(), offsets)


def _short_encoder(scanner: Scanner, tables: Tables, dtype: np.dtype) -> Callable[[bytes], Array]:
    """For one thread. All that can be is bound beforehand, since the call is most of the cost."""
    text = bytearray(SHORT_TEXT_BYTES + 16)
    offsets, firsts = np.zeros(2, np.int64), np.zeros(2, np.int64)
    bounds = np.empty(SHORT_TEXT_BYTES + SPARE_BOUNDS, np.int32)
    out = np.empty(SHORT_TEXT_BYTES + INLINE_BYTES, dtype)
    run = piece_cache.scan_and_encode.bind(
        scanner, tables, _new_memory(), as_bytes(text), offsets, bounds, firsts, ids_of(out)
    )
    text_view, offsets_view, heads = memoryview(text), offsets.data, [out[:n] for n in range(64)]

    def encode(data: bytes) -> Array:
        size = offsets_view[1] = len(data)
        text_view[:size] = data
        n = run()
        return (heads[n] if n < 64 else out[:n]).copy()

    return encode


def _new_memory() -> Memory:
    return Memory(piece_cache.new_cache(CACHE_SLOTS), new_links(SHORT_TEXT_BYTES))
