"""The pages of a trained tokenizer and of a comparison, in a real browser."""

from itertools import combinations

import pytest
from tokenizers import Tokenizer, models

import bpestage
from bpestage.core.arrays import Ragged
from bpestage.corpus.batches import Batch
from bpestage.evaluation.report.metrics import Contender, evaluate
from bpestage.evaluation.report.page import render
from tests.corpora import real_texts
from tests.evaluation.test_ranking import measured, trial

pytestmark = pytest.mark.server

MARKUP = "<img src=x onerror=alert(1)>"
FOREIGN = "".join(f"{line}\n" for line in ["Этот текст.", "吾輩は猫である。", "مرحبا بالعالم"])


@pytest.fixture
def show(page, tmp_path):
    def show(metrics, name=""):
        (tmp_path / "page.html").write_text(render(metrics, None, [], name))
        page.goto((tmp_path / "page.html").as_uri())

    return show


def sample_of(*texts):
    return {"dev": Batch(Ragged.of_bytes([each.encode() for each in texts]), ["dev"] * len(texts))}


def overlap(a, b):
    sides = [("x", "width"), ("y", "height")]
    return all(a[at] + 1 < b[at] + b[size] and b[at] + 1 < a[at] + a[size] for at, size in sides)


def test_a_comparison_leads_with_its_leader(page, tokenizers, tmp_path):
    (tmp_path / "dev.txt").write_text(f"{MARKUP} {real_texts()[0][:5000]}")
    worst_first = dict(reversed(tokenizers.items()))
    bpestage.compare(worst_first, on=tmp_path / "dev.txt", output=tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator(".ranked td:first-child").all_text_contents() == ["1. large", "2. <i>small"]
    extra = page.text_content(".ranked .bad").removeprefix("+")
    assert page.text_content(".verdict").startswith(f"large leads: <i>small needs {extra} more")
    assert page.locator("#details th").nth(1).text_content() == "large"
    assert "Extra tokens over large" in page.locator("#details h3").all_text_contents()
    assert page.locator("#leaderboard svg").count() == 2
    for plot in page.locator("#leaderboard svg").all():
        first, second = (each.bounding_box() for each in plot.locator("circle").all())
        assert first["x"] > second["x"]  # The leader is larger,
        assert first["y"] < second["y"]  # and holds more bytes in a token.
    assert not page.locator("img").count()
    assert len(page.requested) == 1


def test_a_sweeps_designs_can_be_told_apart(page, show):
    contenders = [
        Contender(
            f"cpp-{split}-digits_{digits}-{size}",
            "compared",
            bpestage.train(None, size, texts=real_texts(), split=split, digits=digits)._vocabulary,
        )
        for split in ("cl100k", "o200k")
        for digits in (1, 3)
        for size in (512, 1024)
    ]
    show(measured(contenders), "pick")
    assert page.text_content("h1") == "pick"
    for chart in page.locator("#leaderboard .chart").all():
        names, dots = chart.locator(".names span"), chart.locator("circle")
        assert set(names.all_text_contents()) == {
            each.name.rpartition("-")[0] for each in contenders
        }
        assert chart.locator(".series line:not(.pointer)").count() == 4
        assert len({dot.get_attribute("fill") for dot in dots.all()}) == 4
        tooltips = {each.partition(":")[0] for each in dots.all_text_contents()}
        assert tooltips == {each.name for each in contenders}
        for group in (names, dots):
            boxes = [each.bounding_box() for each in group.all()]
            assert not any(overlap(a, b) for a, b in combinations(boxes, 2))


def test_the_sections_of_the_language_model(page, show, model):
    rates = {"far": [2.4, 2.401], "best": [2, 2.02], "close": [2.01, 2.02]}
    show(
        measured(
            [
                Contender(n, "compared", model._vocabulary, {}, list(map(trial, r)))
                for n, r in rates.items()
            ]
        )
    )
    assert "close needs 0.2% more bits, but that difference is within" in page.text_content(
        ".verdict"
    )
    assert page.locator(".ranked .close td:first-child").all_text_contents() == ["2. close"]
    assert "within the noise" in page.text_content(".ranked .close")
    section = page.locator("#language-model")
    firsts = section.locator("table").first.locator("td:first-child")
    assert firsts.all_text_contents() == ["best", "close", "far"]
    assert section.locator(".names span").all_text_contents() == ["far", "close", "best"]
    assert section.locator("circle").count() == 3 * 2 * 2


def test_a_report_shows_every_script_as_text(page, show, model):
    show(evaluate([Contender("t", "trained", model._vocabulary)], sample_of(FOREIGN), True, 1))
    sample = page.locator("#samples .tokens")
    assert sample.text_content() == FOREIGN
    first, second = (sample.locator(f".cut:text-is('{each}')").first for each in "مر")
    assert first.bounding_box()["x"] > second.bounding_box()["x"]

    rare = page.locator("#health .rare details")
    rare.locator("summary").click()
    n_listed = len(rare.locator("pre").inner_text().strip().split("\n"))
    assert f"All {n_listed:,} tokens" in rare.text_content()


def test_a_loss_looks_like_a_loss_in_both_themes(page, show, model, tokenizers):
    small = bpestage.load(tokenizers["<i>small"])._vocabulary
    contenders = [Contender("t", "trained", small), Contender("u", "compared", model._vocabulary)]
    show(evaluate(contenders, sample_of(real_texts()[0]), False, 1))
    assert page.text_content(".card.bad b").endswith("% less")
    assert not any(each in page.inner_text("header") for each in "`*")
    assert "pruning" not in page.inner_text("body")
    brightness = {}
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        style = page.evaluate("({...getComputedStyle(document.body)})")
        brightness[theme] = [
            int(style[key][4:].split(",")[0]) for key in ("color", "backgroundColor")
        ]
    assert brightness["light"][0] < 60 < 200 < brightness["light"][1]
    assert brightness["dark"][1] < 60 < 200 < brightness["dark"][0]


@pytest.mark.parametrize("role", ["trained", "compared"])
def test_a_tokenizer_that_loses_text_wins_nothing(page, show, model, tokenizers, tmp_path, role):
    Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1})).save(str(tmp_path / "lossy.json"))
    others = {"small": tokenizers["<i>small"], "lossy": tmp_path / "lossy.json"}
    contenders = [Contender("t", role, model._vocabulary)]
    contenders += [
        Contender(n, "compared", bpestage.load(p)._vocabulary) for n, p in others.items()
    ]
    show(evaluate(contenders, sample_of(real_texts()[0]), True, 1))
    assert page.locator("#details td:nth-child(2).best").count()
    assert not page.locator("#details td:last-child:is(.best, .good, .bad), .card.bad").count()
    assert "lossy" not in page.locator(".names span").all_text_contents()
    assert "loses text" in page.locator("#details th").nth(3).text_content()
