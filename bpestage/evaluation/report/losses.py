"""What a tokenizer fails to give back of a text, apart from its normal form.

Those are the bytes that have no token, and the ones that normalizers or splits change or drop.
"""

from collections import Counter

import numpy as np

from bpestage.core.arrays import Bytes, Ragged, as_bytes
from bpestage.corpus.batches import Batch
from bpestage.text.normalizer_settings import FORMS
from bpestage.text.pipeline import Pipeline
from bpestage.text.splitting.splitter import Splitter
from bpestage.tokenizer.decoder import Decoder
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary


def lost_bytes(vocabulary: Vocabulary, encoder: Encoder, batch: Batch, ids: Ragged) -> int:
    if not vocabulary.pipeline.is_lossy:
        return encoder.lost_bytes(batch, ids.values)
    text, decoded = _round_trip(vocabulary, batch, ids)
    missing = np.bincount(text, minlength=256) - np.bincount(decoded, minlength=256)
    return int(max(missing.clip(min=0).sum(), -missing.clip(max=0).sum()))


def lost_characters(vocabulary: Vocabulary, batch: Batch, ids: Ragged) -> str:
    """Each character that the text has more often than its decoded IDs, in the text's order."""
    text, decoded = (
        Counter(each.tobytes().decode(errors="surrogateescape"))
        for each in _round_trip(vocabulary, batch, ids)
    )
    return "".join(text - decoded)


def _round_trip(vocabulary: Vocabulary, batch: Batch, ids: Ragged) -> tuple[Bytes, Bytes]:
    forms = tuple(step for step in vocabulary.pipeline.normalizers if step["type"] in FORMS)
    text = Splitter(Pipeline(normalizers=forms)).pretokens(batch.documents).text
    return text, as_bytes(b"".join(map(Decoder(vocabulary).decode_whole, ids)))
