"""tiktoken's file: a line for each token, with its bytes in base64 and its ID."""

from binascii import b2a_base64
from dataclasses import replace

import numpy as np

from bpestage.arrays import Ragged
from bpestage.bpe.merges import N_BYTES
from bpestage.inputs.pipeline import Pipeline
from bpestage.tokenizer.vocabulary import Vocabulary


def tiktoken_file(vocabulary: Vocabulary) -> bytes:
    rows = vocabulary.ids.items()
    return b"".join([b"%s %d\n" % (b2a_base64(token, newline=False), i) for token, i in rows])


def why_inexact(vocabulary: Vocabulary) -> str | None:
    """Why tiktoken could give other IDs than we do, if it could."""
    merges = vocabulary.merges
    if vocabulary.pipeline.split.regex:
        return "tiktoken drops the text that a custom regex does not match"
    if np.any(np.diff(merges.token) <= 0):
        return "tiktoken reads an ID as its merge's priority, and these IDs are in another order"
    if len(vocabulary.ids) == N_BYTES + len(merges) and merges.count.all():
        return None  # Each token was seen to form, so it forms alone too.
    from bpestage.tokenizer.encoder import Encoder

    by_merging = Encoder(replace(vocabulary, pipeline=Pipeline()))
    if np.any(by_merging.encode_pieces(Ragged.of_bytes(list(vocabulary.ids))).lengths > 1):
        return (
            "tiktoken merges into any token of the vocabulary, and our merges do not reach them all"
        )
    return None
