"""The ranking, its verdict, and the table that a terminal shows."""

import numpy as np
import pytest

import bpestage
from bpestage.core.arrays import Ragged
from bpestage.corpus.batches import Batch
from bpestage.evaluation.report import leaderboard, printout
from bpestage.evaluation.report.metrics import Contender, evaluate
from bpestage.evaluation.report.page import render
from bpestage.evaluation.report.ranking import ranking
from tests.corpora import real_texts

DOCUMENTS = [real_texts()[0][i : i + 200].encode() for i in range(0, 4000, 200)]
SIZES = np.array(list(map(len, DOCUMENTS)))


def measured(contenders, parts=("dev",)):
    sample = Batch(Ragged.of_bytes(DOCUMENTS), ["source"] * len(DOCUMENTS))
    return evaluate(contenders, dict.fromkeys(parts, sample), True, 1)


def trial(rate, floor=3.0):
    """A trial.json in which every document took `rate` bits per byte."""
    return {
        "size": "tiny",
        "operations": 10**12,
        "device": "CPU",
        "tokens": 1000,
        "text_bytes": 3000,
        "passes": 0.5,
        "curve": [[0.5, 4], [1, rate]],
        "documents": {"bytes": SIZES, "bits": rate * SIZES, "floor_bits": floor * SIZES},
        "views": {"from": [0], "bytes": [SIZES.sum()], "bits": [rate * SIZES.sum()]},
    }


@pytest.fixture(scope="module")
def judged(model):
    """Ranks two tokenizers by made-up trials. `short` is the one that takes more tokens."""
    vocabularies = {
        "long": model._vocabulary,
        "short": bpestage.train(texts=DOCUMENTS, vocab_size=300)._vocabulary,
    }
    return lambda **rates: measured(
        [
            Contender(name, "compared", vocabulary, {}, list(map(trial, rates[name])))
            for name, vocabulary in vocabularies.items()
        ]
    )


@pytest.mark.parametrize(
    ("long", "short", "ending"),
    [
        ([2.001, 1.999], [1.801, 1.799], "and that difference is beyond the noise."),
        ([2.1, 1.9], [1.9, 1.7], "but that difference is within the noise."),
        ([2], [1.8], "but one seed cannot show whether that is noise."),
    ],
)
def test_a_language_model_overrules_the_count_of_tokens(judged, long, short, ending):
    metrics = judged(long=long, short=short)
    verdict = f"short leads: long needs 11.1% more bits, {ending}"
    assert leaderboard.verdict(metrics) == verdict
    assert verdict in render(metrics, None, [])
    extra = leaderboard.table(metrics).rows[1][1][2]
    assert (extra.text, "within the noise" in extra.detail) == ("+11.1%", "within" in ending)
    assert [row["lm_bits_per_byte"] for row in leaderboard.rows(metrics)] == [1.8, 2]


def test_a_language_model_that_is_level_with_its_floor_does_not_rank(judged):
    metrics = judged(long=[2.9, 2.9], short=[1.8, 1.8])
    assert metrics["ranking"]["measure"] == "tokens"
    assert leaderboard.verdict(metrics).startswith("long leads")
    assert "too small to judge" in " ".join(printout.lines(metrics, ""))


def test_the_verdict_names_a_later_rival_that_is_within_the_noise():
    tokenizers = [{"name": name, "losses": 0, "tokens": 1} for name in "abc"]
    costs = [np.full(20, 100), np.full(20, 102), np.tile([53, 153], 10)]
    verdict = leaderboard.verdict({"ranking": ranking(tokenizers, "tokens", costs)})
    assert verdict.endswith("b needs 2.0% more tokens, but the lead over c is within the noise.")


def test_a_tokenizer_cannot_win_by_dropping_text():
    tokenizers = [
        {"name": "lossy", "losses": 50, "tokens": 100},
        {"name": "whole", "losses": 0, "tokens": 200},
    ]
    places = ranking(tokenizers, "tokens", [np.full(20, 5), np.full(20, 10)])["places"]
    assert [(place["name"], place["rank"]) for place in places] == [("whole", 1), ("lossy", None)]
    assert places[1]["within_noise"] is False


def test_the_table_fits_a_screen_however_much_is_compared():
    vocabulary = bpestage.train(texts=DOCUMENTS, vocab_size=260)._vocabulary
    names = [f"{'a long name ' * 9}{i}" for i in range(40)]
    parts = [f"library {i}" for i in range(5)]
    metrics = measured([Contender(name, "compared", vocabulary) for name in names], parts)
    lines = list(printout.lines(metrics, "More is on the page."))
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 120
    assert sum("…" in line for line in printout.lines(metrics, "", shows_all=True)) == 40


def test_long_names_of_a_sweep_stay_apart(model):
    middles = ["superwords_0", "superwords_6500"]
    names = [f"cpp-cl100k-{each}-max_token_words_default-min_count_100-65536" for each in middles]
    metrics = measured([Contender(name, "compared", model._vocabulary) for name in names])
    shown = [line.split()[1] for line in printout.lines(metrics, "") if line.startswith("1 ")]
    assert [name.split("-")[2].rpartition("_")[2] for name in shown] == ["0", "6500"]
