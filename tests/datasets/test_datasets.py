import json
import random

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest

from bpestage.corpus.sources import Reading
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.errors import InputError
from tests import literal
from tests.corpora import awkward

pytestmark = pytest.mark.usefixtures("tiny_batches")


def widened(vocabulary):
    """The same, with one more special token at ID 65,536."""
    return vocabulary.with_specials([f"<|{i}|>" for i in range(len(vocabulary), 65_537)])


@pytest.mark.parametrize(
    ("end_of_text", "dtype"), [(None, "u2"), ("<|eos|>", "u2"), ("<|65536|>", "u4")]
)
@pytest.mark.parametrize("group_tokens", [500, 1 << 24])
def test_other_readers_get_each_documents_ids(
    project, model, monkeypatch, end_of_text, dtype, group_tokens
):
    monkeypatch.setattr("bpestage.datasets.token_parquet._GROUP_TOKENS", group_tokens)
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
    outputs = {kind: project.folder / f"out.{kind}" for kind in ("parquet", "bin", "lengths")}
    totals = DatasetEncoder.of_bpe(vocabulary, end_of_text, False).write(
        paths, Reading("t"), outputs, 2
    )

    table = pq.read_table(outputs["parquet"])
    assert [tuple(row.values()) for row in table.to_pylist()] == rows
    assert table.schema.field("input_ids").type.value_type.to_pandas_dtype() == np.dtype(dtype)
    assert duckdb.sql(f"FROM '{outputs['parquet']}'").fetchall() == rows
    assert np.fromfile(outputs["bin"], dtype).tolist() == [i for ids in expected for i in ids]
    assert np.fromfile(outputs["lengths"], "i8").tolist() == list(map(len, expected))
    assert totals[:2] == (len(expected), sum(map(len, expected)))


def test_no_documents_make_an_empty_table(project, model):
    output = project.folder / "out.parquet"
    encoder = DatasetEncoder.of_bpe(model._vocabulary, None, False)
    encoder.write([str(project.write("empty.jsonl", ""))], Reading(), {"parquet": output}, 1)
    assert pq.read_table(output).to_pydict() == {"source": [], "input_ids": []}


def test_longest_match_across_batches(project):
    vocab = {"a": 1, "ab": 2, "aba": 3, "b": 4, " ": 5, "é": 70_000, "<e>": 6}
    encoder = DatasetEncoder.of_longest_match(
        {t.encode(): i for t, i in vocab.items()}, {}, "", "<e>", False
    )
    text, output = "".join(random.Random(0).choices("aab é", k=3000)), project.folder / "out.bin"
    encoder.write([str(project.write("a.txt", text))] * 2, Reading(), {"bin": output}, 2)
    assert np.fromfile(output, "u4").tolist() == [*literal.longest_match(text, vocab), 6] * 2
    with pytest.raises(InputError, match=f"a.txt, byte offset {len(text.encode())}: .* 'è'"):
        encoder.write([str(project.write("a.txt", text + "è"))], Reading(), {"bin": output}, 2)
    with pytest.raises(InputError, match=r"a.jsonl, line 2, byte offset 1: .* 'x'"):
        encoder.write(
            [str(project.write("a.jsonl", '{"text":"a"}\n{"text":"ax"}'))], Reading(), {}, 2
        )
