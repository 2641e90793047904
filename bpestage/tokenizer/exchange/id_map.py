"""id_map.parquet: maps each ID of an extended tokenizer to the IDs of its base."""

import numpy as np
import pyarrow as pa

from bpestage.core.arrays import Ragged, offsets_of
from bpestage.core.formats import parquet
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import RESERVED
from bpestage.tokenizer.vocabulary import Vocabulary


def id_map(vocabulary: Vocabulary, base: Vocabulary) -> bytes:
    """Build the content of id_map.parquet.

    `base_id` is a token's ID in the base, or null for a new token. `base_ids` are the base's IDs
    that spell the token.
    """
    old = {row: i for i, row in enumerate(zip(base.tokens, base.kinds, strict=True))}
    rows = list(zip(vocabulary.tokens, vocabulary.kinds, strict=True))
    base_id = np.array([old.get(row, -1) for row in rows], np.int32)
    new = [i for i in np.flatnonzero(base_id < 0).tolist() if rows[i][1] != RESERVED]
    spelled = Encoder(base).encode_pretokens(Ragged.of_bytes([rows[i][0] for i in new]))
    lists = [[i] if i >= 0 else [] for i in base_id.tolist()]
    for i, ids in zip(new, spelled, strict=True):
        lists[i] = ids.tolist()
    is_old = pa.py_buffer(np.packbits(base_id >= 0, bitorder="little"))
    values = np.array([i for ids in lists for i in ids], np.int32)
    columns = {
        "id": parquet.numbers(np.arange(len(rows), dtype=np.int32)),
        "base_id": pa.Array.from_buffers(pa.int32(), len(rows), [is_old, pa.py_buffer(base_id)]),
        "base_ids": parquet.lists(Ragged(values, offsets_of(list(map(len, lists))))),
    }
    return parquet.as_bytes("id_map", columns, base=base.digest)
