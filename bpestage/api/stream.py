"""Decoding IDs as they are generated."""

import codecs
from collections.abc import Iterable

from bpestage.tokenizer.decoder import Decoder


class DecodeStream:
    """From `BPE.decode_stream`. Its parts join up to what `decode` gives for all the IDs."""

    def __init__(self, decoder: Decoder, errors: str) -> None:
        self._decoder, self._lead = decoder, decoder.lead
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors)

    def step(self, ids: int | Iterable[int]) -> str:
        """The text that these IDs complete. The start of a character is held back."""
        data = self._decoder.decode(ids)
        if data:
            data, self._lead = data.removeprefix(self._lead), b""
        return self._utf8.decode(data)

    def finish(self) -> str:
        """What is held back, which is no whole character."""
        return self._utf8.decode(b"", final=True)
