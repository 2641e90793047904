"""A vocabulary as two tables: vocab.parquet and merges.parquet, which only BPE fills."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bpestage.bpe.merges_file import read_merges, write_merges
from bpestage.core.display import preview
from bpestage.core.errors import InputError
from bpestage.core.formats import parquet
from bpestage.text.model_settings import UNIGRAM
from bpestage.text.normalizer_settings import check_normalizer
from bpestage.tokenizer.vocabulary import Vocabulary, stored_pipeline


def write_vocabulary(folder: Path, vocabulary: Vocabulary) -> None:
    spelled = vocabulary.check("the vocabulary to be written").spelled
    lengths = spelled.lengths
    texts = list(map(preview, vocabulary.tokens, lengths.tolist()))
    columns = {
        "id": parquet.numbers(np.arange(len(vocabulary), dtype=np.int32)),
        "bytes": parquet.binaries(spelled),
        "text": parquet.strings(texts),
        "kind": parquet.strings(vocabulary.kinds),
        "band": parquet.strings(vocabulary.bands),
    }
    if len(vocabulary.scores):
        columns["score"] = parquet.numbers(vocabulary.scores)
    parquet.write(
        folder / "vocab.parquet",
        "vocab",
        columns,
        pipeline=vocabulary.pipeline.to_json(),
    )
    made = vocabulary.merges.token.tolist()
    write_merges(
        folder / "merges.parquet",
        vocabulary.merges,
        lengths[made].tolist(),
        [texts[i] for i in made],
    )


def read_vocabulary(folder: Path) -> Vocabulary:
    return replace(read_rows(folder), merges=read_merges(folder / "merges.parquet")).check(folder)


def read_rows(folder: Path) -> Vocabulary:
    """All that vocab.parquet holds, which is all but the merges. It is not yet checked."""
    table = parquet.Table.read(folder / "vocab.parquet", "vocab", ["kind", "band"])
    ids = table.numbers("id", np.int32)
    if not np.array_equal(ids, np.arange(len(ids))):
        raise InputError(f"{table.path}: the IDs must count up from 0")
    tokens, kinds = table.binaries("bytes").to_bytes(), table.strings("kind")
    try:
        pipeline = stored_pipeline(table.details, tokens, kinds)
        for step in pipeline.normalizers:
            check_normalizer(step)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{table.path}: its bpestage metadata is damaged") from None
    scores = table.floats("score") if pipeline.model.algorithm == UNIGRAM else np.zeros(0)
    return Vocabulary(tokens, kinds, table.strings("band"), pipeline, scores=scores)
