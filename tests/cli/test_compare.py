import json
import re

import numpy as np
import pytest

import bpestage
from bpestage.evaluation.report.figures import change
from bpestage.evaluation.report.intervals import Bootstrap
from bpestage.exchange.names import column_names
from tests.support import refusal, write_documents


def compared(project, *arguments):
    done = project.command("compare", *arguments, "--metrics", "m.json", "-o", "p.html")
    metrics = json.loads((project.folder / "m.json").read_text())
    return done.out, metrics, (project.folder / "p.html").read_text()


def test_the_figures_of_each_part(project, model, model_folder):
    parts = {
        "many": write_documents(project, "many", 12),
        "few": write_documents(project, "few", 2, 5000),
    }
    ranks = f"ranks={model_folder}/tokenizer.tiktoken"
    out, metrics, page = compared(
        project, f"mine={model_folder}", ranks, "--split", "gpt2", "--on", "many", "few=few"
    )
    mine, other = metrics["tokenizers"]
    assert [(e["name"], e["split"]) for e in (mine, other)] == [
        ("mine", "cl100k"),
        ("ranks", "gpt2"),
    ]
    for name, texts in parts.items():
        tokens, part = sum(map(len, model.encode_batch(texts))), mine["parts"][name]
        words = sum(len(text.split()) for text in texts)
        assert part["bytes_per_token"]["value"] == pytest.approx(len(b"".join(texts)) / tokens)
        assert part["tokens_per_word"]["value"] == pytest.approx(tokens / words)
        gain = metrics["advantage"]["ranks"][name]["value"]
        assert gain == pytest.approx(other["parts"][name]["tokens"] / tokens)
    many, few = (mine["parts"][name]["bytes_per_token"] for name in parts)
    assert many["interval"][0] < many["value"] < many["interval"][1]
    assert few["interval"] is None
    low, high = sorted([many["value"], few["value"]])
    assert mine["inequality"]["gini"] == pytest.approx((high - low) / (high + low) / 2, abs=1e-5)
    assert metrics["overlap"] == [[1999, 1999]] * 2
    assert "Too few documents for an interval, which needs 10: few (2)" in page
    for shown in (out, page):
        assert f"{many['value']:.3f}" in shown
        assert str(model_folder) not in shown


def test_a_shortfall_comes_first_and_text_stays_text(project):
    with pytest.warns(UserWarning, match="ran out of pairs"):
        bpestage.train(texts=["ab ab"], vocab_size=300).save(project.folder / "<b>\x1b")
    file = project.folder / "<b>\x1b/manifest.json"
    manifest = json.loads(file.read_text())
    part = {"bytes": 77, "natural_share": 0.001, "share": 0.5, "weight": 999, "is_blown_up": True}
    manifest["corpus"]["parts"] = {"<i>ru": part}
    file.write_text(json.dumps(manifest))
    project.write("a.txt", "<script>\x1b[2J")
    out, metrics, page = compared(project, "<b>\x1b", "--on", "a.txt")
    assert out.startswith("<b>\\x1b fell short: it has 257 of the 300 IDs")
    assert "fell short" in re.sub("<.*?>", "", page.partition("<body>")[2]).strip().split("\n")[0]
    assert metrics["tokenizers"][0]["mixture"] == {"balance": "shares", "parts": {"<i>ru": part}}
    assert "<i>ru is blown up" in out
    assert "&lt;i&gt;ru is blown up" in page
    assert "\x1b" not in out
    assert "<script" not in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--on a.txt --split other=gpt2", "no tokenizer has that name; they are m"),
        ("--on a.txt --split gpt2", "it is for rank files, and there is none"),
        ("--on a.txt -o a.txt", "cannot be an output too"),
        ("--on en=empty.txt", "on en: there is no text in empty.txt"),
        ("--on en=missing", "on en: missing"),
        ("m=x --on a.txt", "two tokenizers are named 'm'"),
    ],
)
def test_bad_input_is_refused(project, model_folder, arguments, cause):
    project.write("a.txt", "text")
    project.write("empty.txt", "")
    assert cause in refusal("compare", f"m={model_folder}", *arguments.split(), cwd=project.folder)


def test_every_report_on_a_holdout_agrees_with_the_command(project):
    for folder, start in [("one", 0), ("two", 2000), ("en", 4000), ("code", 6000)]:
        write_documents(project, folder, 12, start)
    common = {"vocab_size": 300, "holdout": {"code": "code", "en": "en"}, "evaluation_bytes": 1600}
    project.configure(
        tokenizers={
            "a": {**common, "corpus": "one"},
            "b": {**common, "corpus": "two", "compare": "results/tokenizers/a"},
        }
    )
    project.run()
    a, b = (
        json.loads((project.results / f"tokenizers/{name}/metrics.json").read_text())["tokenizers"]
        for name in "ab"
    )
    arguments = "results/tokenizers/a --on code en --evaluation-bytes 1600"
    alone = compared(project, *arguments.split())[1]["tokenizers"][0]
    assert alone == b[1] == a[0] | {"role": "compared", "compression_by_size": []}


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    rng = np.random.default_rng(1)
    for n in (60, 700):
        bootstrap = Bootstrap(n)
        found = [bootstrap.interval(rng.poisson(40, n), rng.poisson(10, n)) for _ in range(200)]
        assert 0.89 < np.mean([low < 4 < high for low, high in found]) < 0.99


def test_columns_have_names_that_differ():
    paths = ["hf:org/Name@main", "/x/a/model/tokenizer.json", "/x/b/model", "/q.tiktoken", "t", "t"]
    assert column_names(paths, ["q"]) == [
        "Name",
        "model (a)",
        "model (b)",
        "q (2)",
        "t",
        "t (2)",
    ]


def test_no_change_has_no_sign():
    assert list(map(change, (0.9999, 1.0001, 0.99, None))) == ["0.0%", "0.0%", "-1.0%", "n/a"]
