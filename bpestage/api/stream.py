"""Decoding IDs as they are generated."""

import codecs
from collections.abc import Iterable

from bpestage.tokenizer.decoder import Decoder, Joiner


class DecodeStream:
    """Decodes IDs step by step, without cutting a character. Get one from `Model.decode_stream`.

    The strings from `step` and `finish` join up to what `Model.decode` returns for all the IDs.
    """

    def __init__(self, decoder: Decoder, errors: str) -> None:
        self._joiner, self._errors, self._unfinished = Joiner(decoder), errors, b""

    def step(self, ids: int | Iterable[int]) -> str:
        """Decode the next IDs, and return the text that they complete.

        The first bytes of an unfinished character are held back for a later step.

        Args:
            ids: One ID, or a flat sequence of IDs.
        """
        data = self._unfinished + self._joiner.add(ids)
        text, n_decoded = codecs.utf_8_decode(data, self._errors, False)
        self._unfinished = data[n_decoded:]
        return text

    def finish(self) -> str:
        """End the stream, and decode any unfinished character according to `errors`."""
        text, _ = codecs.utf_8_decode(self._unfinished, self._errors, True)
        self._unfinished = b""
        return text
