"""The longest-match encoder for datasets."""

from collections.abc import Mapping

import numpy as np

from bpestage.core.arrays import Array, Ragged
from bpestage.core.errors import InputError
from bpestage.corpus.batches import Batch
from bpestage.text.splitting.cuts import cuts_outside
from bpestage.tokenizer.longest_match.matcher import Matcher, Stuck


class LongestMatchEncoder:
    def __init__(
        self, ids: Mapping[bytes, int], specials: Mapping[bytes, int], dtype: np.dtype
    ) -> None:
        self.dtype = dtype
        self.cuts = cuts_outside([*ids, *specials])
        self.cuts[:, 0x80:0xC0] = False  # So that an error can show the whole character.
        self._matcher = Matcher(list(ids), list(specials))
        self._ids = np.array([*ids.values(), *specials.values()], dtype)

    def lost_bytes(self, batch: Batch, ids: Array) -> int:
        return 0  # Text without a token is an error here.

    def encode(self, batch: Batch) -> Ragged:
        result = self._matcher.match(batch.documents)
        if isinstance(result, Stuck):
            document, offset = result
            character = (
                batch.documents[document][offset : offset + 4].tobytes().decode(errors="replace")[0]
            )
            offset += 0 if document else batch.resumes_at
            raise InputError(
                f"{batch.place(document)}, byte offset {offset}: no token starts with {character!r}"
            )
        return Ragged(self._ids[result.values], result.offsets)
