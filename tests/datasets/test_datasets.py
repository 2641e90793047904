import json
import os
import random

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest

from bpestage.core.errors import InputError
from bpestage.corpus.options import Reading
from bpestage.corpus.pieces import pieces_of
from bpestage.corpus.sources import Source, Sources
from bpestage.corpus.traversal import Traversal
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.datasets.one_file import write_one_file
from bpestage.datasets.spec import Encoding
from bpestage.exchange.token_lists import TokenList
from tests import literal
from tests.corpora import awkward
from tests.dataset_readers import widened

pytestmark = pytest.mark.usefixtures("tiny_batches")


def write(output, encoder, paths, text_field=None, piece_bytes=1 << 20):
    sources = Sources.of([Source(str(path), os.path.getsize(path)) for path in paths])
    pieces = pieces_of(sources, Reading(text_field=text_field), piece_bytes)
    write_one_file(output, encoder, Traversal(pieces, 2))


@pytest.mark.parametrize(
    ("end_of_text", "dtype"), [(None, "u2"), ("<|eos|>", "u2"), ("<|65536|>", "u4")]
)
@pytest.mark.parametrize(
    ("group_tokens", "piece_bytes"), [(500, 1 << 20), (500, 20_000), (1 << 24, 1)]
)
def test_other_readers_get_each_documents_ids(
    project, model, monkeypatch, end_of_text, dtype, group_tokens, piece_bytes
):
    monkeypatch.setattr("bpestage.datasets.parquet_writer.writer._GROUP_TOKENS", group_tokens)
    rng = random.Random(0)
    texts = [awkward(rng, rng.choice([0, 0, 3, 300])) for _ in range(30)] + [b"a b " * 75]
    paths = [str(project.write(f"{i} é.txt", text)) for i, text in enumerate(texts)]
    records = [rng.choice(["", "", "x"]) for _ in range(2000)]
    paths.append(
        str(project.write("many.jsonl", "".join(json.dumps({"t": r}) + "\n" for r in records)))
    )
    monkeypatch.setattr("bpestage.corpus.batches.BATCH_BYTES", 300 if group_tokens == 500 else 5000)

    vocabulary = widened(model._vocabulary) if dtype == "u4" else model._vocabulary
    ending = [vocabulary.specials[end_of_text]] if end_of_text else []
    expected = [model.encode(text).tolist() + ending for text in texts + records]
    rows = list(zip(paths + paths[-1:] * (len(records) - 1), expected, strict=True))
    encoder = DatasetEncoder(vocabulary, Encoding(end_of_text=end_of_text))
    output = project.folder / "out.parquet"
    write(output, encoder, paths, "t", piece_bytes)

    table = pq.read_table(output)
    assert [tuple(row.values()) for row in table.to_pylist()] == rows
    assert table.schema.field("input_ids").type.value_type.to_pandas_dtype() == np.dtype(dtype)
    assert duckdb.sql(f"FROM read_parquet('{output}')").fetchall() == rows
    write(output := output.with_suffix(".bin"), encoder, paths, "t", piece_bytes)
    assert np.fromfile(output, dtype).tolist() == [i for ids in expected for i in ids]


def test_longest_match_across_batches(project):
    vocab = {"a": 1, "ab": 2, "aba": 3, "b": 4, " ": 5, "é": 70_000, "<e>": 6}
    marks = {"begin_of_text": "b", "end_of_text": "<e>"}
    tokens = TokenList({token.encode(): i for token, i in vocab.items()}, "")
    encoder = DatasetEncoder(tokens, Encoding(encoder="longest_match", **marks))
    text, output = "".join(random.Random(0).choices("aab é", k=3000)), project.folder / "out.bin"
    write(output, encoder, [project.write("a.txt", text)] * 2)
    assert np.fromfile(output, "u4").tolist() == [4, *literal.longest_match(text, vocab), 6] * 2
    with pytest.raises(InputError, match=f"a.txt, byte offset {len(text.encode())}: .* 'è'"):
        write(output, encoder, [project.write("a.txt", text + "è")])
    with pytest.raises(InputError, match=r"a.jsonl, line 2, byte offset 1: .* 'x'"):
        write(output, encoder, [project.write("a.jsonl", '{"text":"a"}\n{"text":"ax"}')])
