"""Encodes batches of chats, and marks the tokens to train on.

Each chat is encoded whole and then masked by its tokens' offsets, because stretches that are
encoded apart can get other IDs.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bpestage.core.arrays import Array, Ragged
from bpestage.core.errors import InputError
from bpestage.corpus.batches import Batch
from bpestage.datasets import documents
from bpestage.datasets.chats.conversation import BadChat
from bpestage.datasets.chats.rendering import Renderer, Rendering
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.encoded import Encoded, hashes_of
from bpestage.datasets.spec import Encoding
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.offsets import byte_spans
from bpestage.tokenizer.vocabulary import Vocabulary


class ChatEncoder:
    def __init__(
        self, vocabulary: Vocabulary, encoder: Encoder, settings: ChatSettings, options: Encoding
    ) -> None:
        self._vocabulary, self._encoder, self._settings = vocabulary, encoder, settings
        self._renderer = Renderer(settings, vocabulary.pipeline, options)
        self._added_ids = list(vocabulary.added_ids.values())

    def encode(
        self, fields: Sequence[str], begin: int | None, end: int | None, records: Batch
    ) -> Encoded:
        """Encode the chats that records hold in `fields`, between the IDs `begin` and `end`."""
        by_row, skipped = self._rendered(records, fields)
        rows, chats = list(by_row), list(by_row.values())
        texts = Ragged.of_bytes([chat.text for chat in chats])
        placed = list(zip(texts.offsets.tolist(), chats, strict=False))
        batch = replace(
            records,
            documents=texts,
            sources=[records.sources[row] for row in rows],
            records=[records.records[row] for row in rows],
            kept=None
            if records.kept is None
            else documents.take(records.kept, np.array(rows, int)),
            skipped=skipped.total(),
            chats=None,
            look_alikes=[start + at for start, chat in placed for at in chat.look_alikes],
        )
        tokens, spans = byte_spans(self._vocabulary, self._encoder, batch)
        edges = np.array([start + at for start, chat in placed for at in chat.edges], np.int64)
        mask = Ragged(self._overlapping(tokens.values, spans, edges), tokens.offsets)
        if begin is not None:
            if begin in tokens.values[tokens.offsets[:-1][tokens.lengths > 0]]:
                raise InputError("begin_of_text: the chat template writes that token already")
            tokens = tokens.framed(np.array([begin]), np.zeros(0))
            mask = mask.framed(np.array([self._settings.train_on == "all"]), np.zeros(0))
        if end is not None:
            tokens = tokens.framed(np.zeros(0), np.array([end]))
            mask = mask.framed(np.zeros(0), np.zeros(1))
            mask.values[mask.offsets[1:] - 1] = [chat.learns_end for chat in chats]
        lost_bytes = self._encoder.lost_bytes(batch, tokens.values)
        rows_as_bytes = (b"%r %s" % (list(chat.edges), chat.text) for chat in chats)
        hashes = hashes_of([chat.wording for chat in chats], rows_as_bytes)
        return Encoded(batch, tokens, tokens.lengths, lost_bytes, mask.values, skipped, hashes)

    def _rendered(
        self, batch: Batch, fields: Sequence[str]
    ) -> tuple[dict[int, Rendering], Counter[str]]:
        """The good chats by their rows in the batch, and the number of bad ones by kind."""
        if batch.chats is None:
            raise InputError(f"{batch.sources[0]}: it is plain text, and `chat` needs records")
        chats, skipped = {}, Counter[str]()
        for row, record in enumerate(batch.chats):
            try:
                chats[row] = self._renderer.render(record, fields)
            except BadChat as error:
                if not self._settings.skips:
                    cure = "`bad_chats: skip` passes over such records"
                    raise InputError(f"{batch.place(row)}: {error}; {cure}") from None
                skipped[error.kind] += 1
            except RecursionError:
                raise InputError(f"{batch.place(row)}: the record is nested too deeply") from None
        return chats, skipped

    def _overlapping(self, ids: Array, spans: Array, edges: Array) -> Array:
        """Give 1 to each token whose span overlaps a stretch, and 0 to the others."""
        first = np.searchsorted(spans[:, 1], edges[::2], "right")
        stop = np.searchsorted(spans[:, 0], edges[1::2])
        if len(ids):  # A prompt's last token may have swallowed the answer's leading space.
            begins_before = spans[:, 0].take(first, mode="clip") < edges[::2]
            first += begins_before & np.isin(ids.take(first, mode="clip"), self._added_ids)
        changes = np.maximum.accumulate(np.column_stack([first, stop]).ravel())
        runs = np.diff(changes.clip(max=len(ids)), prepend=0, append=len(ids))
        return np.repeat(np.arange(len(runs)).astype(np.uint8) & 1, runs)
