"""Encodes batches of chats, and marks the tokens to train on.

Each row is encoded whole and then masked by its tokens' offsets, because stretches that are
encoded apart can get other IDs.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from bpestage.core.arrays import Array, Ragged
from bpestage.core.digests import digest_bytes
from bpestage.core.errors import InputError
from bpestage.corpus.batches import Batch, ChatBatch, Skip
from bpestage.corpus.options import Reading
from bpestage.datasets import documents
from bpestage.datasets.chats.faults import MALFORMED, BadChat
from bpestage.datasets.chats.rendering import Rendered, Renderer
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.encoded import ChatFacts, Encoded, hashes_of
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
        self, reading: Reading, begin: int | None, end: int | None, records: Batch
    ) -> Encoded:
        """Encode the records' chats, each row between the IDs `begin` and `end`."""
        if not isinstance(records, ChatBatch):
            raise InputError(f"{records.sources[0]}: it is plain text, and `chat` needs records")
        chats, skipped = self._rendered(records, reading)
        owners = [i for i, chat in chats.items() for _ in chat.rows]
        rows = [row for chat in chats.values() for row in chat.rows]
        texts = Ragged.of_bytes([row.text for row in rows])
        placed = list(zip(texts.offsets.tolist(), rows, strict=False))
        has_kept = records.kept is not None
        batch = Batch(
            texts,
            [records.sources[i] for i in owners],
            records=[records.records[i] for i in owners],
            unit=records.unit,
            kept=documents.take(records.kept, np.array(owners, int)) if has_kept else None,
            skipped=skipped,
            look_alikes=[start + at for start, row in placed for at in row.look_alikes],
        )
        tokens, spans = byte_spans(self._vocabulary, self._encoder, batch)
        edges = np.array([start + at for start, row in placed for at in row.edges], np.int64)
        mask = Ragged(self._overlapping(tokens.values, spans, edges), tokens.offsets)
        if begin is not None:
            if begin in tokens.values[tokens.offsets[:-1][tokens.lengths > 0]]:
                raise InputError("begin_of_text: the chat template writes that token already")
            tokens = tokens.framed(np.array([begin]), np.zeros(0))
            mask = mask.framed(np.array([self._settings.train_on == "all"]), np.zeros(0))
        if end is not None:
            tokens = tokens.framed(np.zeros(0), np.array([end]))
            mask = mask.framed(np.zeros(0), np.zeros(1))
            mask.values[mask.offsets[1:] - 1] = [row.learns_end for row in rows]
        lost_bytes = self._encoder.lost_bytes(batch, tokens.values)
        facts = _facts(list(chats.values()), mask.values, reading)
        return Encoded(batch, tokens, tokens.lengths, lost_bytes, facts)

    def _rendered(
        self, batch: ChatBatch, reading: Reading
    ) -> tuple[dict[int, Rendered], list[Skip]]:
        """The good chats by their places in the batch, and the bad ones."""
        chats, skipped, fields = {}, [], reading.fields
        for i, record in enumerate(batch.chats):
            try:
                chats[i] = self._render(record, fields, batch.is_table)
            except BadChat as error:
                if not self._settings.skips:
                    cure = "`bad_chats: skip` passes over such records"
                    raise InputError(f"{batch.place(i)}: {error}; {cure}") from None
                skipped.append(Skip(batch.sources[i], batch.records[i], error.cause, str(error)))
            except InputError as error:
                raise InputError(f"{batch.place(i)}: {error}") from None
        return chats, skipped

    def _render(
        self, record: dict[str, Any] | str, fields: tuple[str, ...], is_from_table: bool
    ) -> Rendered:
        if isinstance(record, str):
            raise BadChat(MALFORMED, record)
        try:
            return self._renderer.render(record, fields, is_from_table)
        except RecursionError:
            raise BadChat(MALFORMED, "the record is nested too deeply") from None

    def _overlapping(self, ids: Array, spans: Array, edges: Array) -> Array:
        """Give 1 to each token whose span overlaps a stretch, and 0 to the others."""
        edges = edges.reshape(-1, 2)[edges[::2] < edges[1::2]].ravel()
        first = np.searchsorted(spans[:, 1], edges[::2], "right")
        stop = np.searchsorted(spans[:, 0], edges[1::2])
        if len(ids):  # A prompt's last token may have swallowed the answer's leading space.
            begins_before = spans[:, 0].take(first, mode="clip") < edges[::2]
            first += begins_before & np.isin(ids.take(first, mode="clip"), self._added_ids)
        changes = np.maximum.accumulate(np.column_stack([first, stop]).ravel())
        runs = np.diff(changes.clip(max=len(ids)), prepend=0, append=len(ids))
        return np.repeat(np.arange(len(runs)).astype(np.uint8) & 1, runs)


def _facts(chats: list[Rendered], mask: Array, reading: Reading) -> ChatFacts:
    ignored = Counter[str]()
    for chat in chats:
        if chat.ignored:
            ignored.update(chat.ignored)
    wordings = [chat.wording for chat in chats for _ in chat.rows]
    return ChatFacts(
        mask,
        hashes_of(wordings, (each for chat in chats for each in _identities(chat))),
        np.array([number for chat in chats for number in range(len(chat.rows))], np.int64),
        ignored,
        {name for chat in chats for name in chat.unused}.difference(reading.keep),
    )


def _identities(chat: Rendered) -> Iterator[bytes]:
    """What `dedup` compares for each row. It covers the whole chat, so its rows go as one."""
    whole = b"".join(b"%r %d %s" % (list(row.edges), len(row.text), row.text) for row in chat.rows)
    if len(chat.rows) == 1:
        return iter([whole])
    digest = digest_bytes(whole).encode()
    return (b"%d %s" % (number, digest) for number in range(len(chat.rows)))
