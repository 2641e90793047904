"""tiktoken's file: a line for each token, with its bytes in base64 and its ID."""

from binascii import b2a_base64
from dataclasses import replace

import numpy as np

from bpestage.bpe.merges import N_BYTES
from bpestage.core.arrays import Ragged
from bpestage.text.model_settings import BPE
from bpestage.text.patterns.tables import tables_of
from bpestage.text.patterns.tree import Unsupported
from bpestage.text.pipeline import Pipeline
from bpestage.tokenizer.vocabulary import Vocabulary


def tiktoken_file(vocabulary: Vocabulary) -> bytes:
    rows = vocabulary.ids.items()
    return b"".join([b"%s %d\n" % (b2a_base64(token, newline=False), i) for token, i in rows])


def why_inexact(vocabulary: Vocabulary) -> str | None:
    """Why tiktoken could give other IDs than we do, if it could."""
    merges = vocabulary.merges
    if reason := _why_other_pretokens(vocabulary):
        return reason
    if np.any(np.diff(merges.token) <= 0):
        return "tiktoken reads an ID as its merge's priority, and these IDs are in another order"
    if len(vocabulary.ids) == N_BYTES + len(merges) and merges.count.all():
        return None  # Each token formed in training, so its text alone also merges into it.
    from bpestage.tokenizer.encoder import Encoder

    by_merging = Encoder(replace(vocabulary, pipeline=Pipeline()))
    if np.any(by_merging.encode_pretokens(Ragged.of_bytes(list(vocabulary.ids))).lengths > 1):
        return (
            "tiktoken merges into any token of the vocabulary, and our merges do not reach them all"
        )
    return None


def _why_other_pretokens(vocabulary: Vocabulary) -> str | None:
    pipeline = vocabulary.pipeline
    lacking = {
        "model but BPE": pipeline.model.algorithm != BPE,
        "normal forms": pipeline.normalizers,
        "splits that drop text": pipeline.split.drops_gaps or pipeline.split.over_bytes,
        "chains of splits": pipeline.split.earlier,
        "prefixed spaces": pipeline.prefix,
        "characters to merge from": pipeline.model.characters,
        "bytes without a token": vocabulary.lacks_bytes,
        "added tokens but plain special ones": any(
            not token.special or token.lstrip or token.rstrip or token.single_word
            for token in pipeline.added
        ),
    }
    for feature, is_used in lacking.items():
        if is_used:
            return f"tiktoken has no {feature}"
    if not pipeline.split.regex or pipeline.split.why_unshared:
        return pipeline.split.why_unshared
    try:
        tables = tables_of(pipeline.split.pattern)
    except Unsupported as construct:
        return f"the split has {construct}, so we cannot tell what tiktoken makes of it"
    if tables.has_gaps or tables.matches_nothing:
        return "tiktoken drops the text that this split does not match"
    return None
