import random

import numpy as np
import pytest

import bpestage
from bpestage.core.arrays import Ragged
from bpestage.corpus.batches import Batch, batches_of
from bpestage.evaluation.language_model import ngram
from bpestage.evaluation.report.metrics import Contender, evaluate
from bpestage.evaluation.report.page import render
from bpestage.evaluation.samples.sampling import draw, sample_cuts
from tests import literal
from tests.corpora import real_texts
from tests.support import runs_of


def batch_of(*texts):
    return Batch(Ragged.of_bytes(texts), ["source"] * len(texts))


@pytest.mark.parametrize("order", [1, 2, 4])
def test_the_ngram_model_equals_its_formula(order):
    rng = random.Random(order)
    for lengths in ([0], [1], [2, 5], [300, 0, 200]):
        training = [runs_of(rng, range(6), length) for length in lengths]
        model = literal.NGram(training, vocab_size=8, order=order)
        assert sum(model.chance([1, 1, 1], token) for token in range(8)) == pytest.approx(1)
        for test in (runs_of(rng, range(8), length) for length in (0, 1, 3, 50)):
            streams = [np.array(each, "u2") for each in training]
            found = ngram.bits(streams, np.array(test, "u2"), 8, 4)[order - 1]
            assert found.tolist() == pytest.approx(model.bits(test))


def test_figures_on_a_text_small_enough_to_check_by_eye():
    model = bpestage.train(texts=["// 12 ab ab"] * 2, vocab_size=261, split="code")
    text = batch_of(b"//ab\n", b"x = 12;\nstd::y abc\n")
    metrics = evaluate([Contender("t", "trained", model._vocabulary)], {"all": text}, True, 1)
    (ours,) = metrics["tokenizers"]
    # // a b \n | x _ = _12 ; \n | s t d : : y _ab c \n
    assert metrics["text"]["region_bytes"] == {"comments": 4, "numbers": 2, "std": 11}
    assert ours["bytes_per_token"] == pytest.approx(
        {"overall": 24 / 19, "comments": 4 / 3, "numbers": 3, "std": 11 / 9}
    )
    assert ours["context_bytes"]["4096"] == round(4096 * 24 / 19)
    assert [(band["name"], band["used"]) for band in ours["bands"]] == [
        ("byte", 13),
        ("learned", 3),
    ]
    assert [
        (row["identifier"], row["count"], row["extra_tokens"], row["tokens"])
        for row in ours["fragmented_identifiers"]
    ] == [("std", 1, 2, ["s", "t", "d"]), ("abc", 1, 1, [" ab", "c"])]
    assert ours["compression_by_size"][0] == (256, 1)


def test_an_identifier_costs_what_it_costs_in_the_code():
    model = bpestage.train(texts=[" guarantee"] * 2, vocab_size=265)
    code = batch_of(b"int guarantee; // prose\n", b"in", b"t = (guarantee) + 0x1f;\n")
    samples = {"code": code, "words": batch_of(b"only words\n")}
    metrics = evaluate([Contender("t", "trained", model._vocabulary)], samples, True, 1)
    rows = metrics["tokenizers"][0]["fragmented_identifiers"]
    in_brackets = model.count("(guarantee") - 1
    assert {row["identifier"]: (row["count"], row["extra_tokens"]) for row in rows} == {
        "guarantee": (2, in_brackets - 1),
        "int": (1, model.count("int") - 1),
        "in": (1, 1),
    }


def test_no_text_still_gives_a_page(model):
    contenders = [Contender(name, "trained", model._vocabulary) for name in "ab"]
    metrics = evaluate(contenders, {"all": draw([], 100)}, False, 1)
    assert metrics["tokenizers"][0]["bytes_per_token"]["overall"] is None
    assert "n/a" in render(metrics, None, [])


def test_a_sample_has_its_size_whatever_the_order():
    lines = [("source", line.encode()) for line in real_texts()[0].splitlines()]
    one, other = (draw(batches_of(each, sample_cuts), 5000) for each in (lines, lines[::-1]))
    assert one.documents.to_bytes() == other.documents.to_bytes()
    assert 5000 <= len(one.documents.values) < 5100
