"""Several versions of a tokenizer in one config, and the report of an extension."""

import json

import pytest

import bpestage
from tests.corpora import real_texts

ENGLISH, RUSSIAN = real_texts()[0], real_texts()[6]


@pytest.mark.slow
def test_versions_build_on_each_other_as_in_python(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("mixed.txt", "".join(real_texts()))
    project.write("ru.txt", RUSSIAN[:-3000])
    holdout = {"ru": "dev/ru.txt", "en": "dev/en.txt"}
    project.write(holdout["ru"], RUSSIAN[-3000:])
    project.write(holdout["en"], "A short text of plain prose, with a http://link in it.\n" * 9)
    entries = {
        "v1": {"corpus": "mixed.txt", "vocab_size": 900, "reserved_tokens": 1},
        "v2": {"corpus": "ru.txt", "prune": {"scripts": ["Han"]}, "special_tokens": {"<t>": 899}},
        "v3": {"corpus": "ru.txt", "add_tokens": 64, "scripts": ["Cyrillic"]},
    }
    entries["v2"]["extend"], entries["v3"]["extend"] = "v1", "v2"
    project.configure(tokenizers=entries | {"v3": entries["v3"] | {"holdout": holdout}})
    assert project.run()["learn"] == 3
    assert "never occurred in the corpus" in project.output
    for name, keys in entries.items():
        bpestage.train(keys.pop("corpus"), **keys).save(name)
        ours, theirs = (
            json.loads((folder / name / "manifest.json").read_text())
            for folder in (project.results / "tokenizers", project.folder)
        )
        assert ours == theirs
    assert [(a["name"], a["compatible"]) for a in ours["ancestors"]] == [
        ("v2", True),
        ("v1", False),
    ]

    metrics = json.loads((project.results / "tokenizers/v3/metrics.json").read_text())
    assert [each["role"] for each in metrics["tokenizers"]] == ["trained", "base"]
    changes = metrics["extension"]
    assert (changes["added"]["count"], changes["dropped"]["count"], changes["moved"]) == (64, 0, 0)
    assert {gain for _, gain in changes["gain_by_added_tokens"]["en"]} == {1}
    for n, gain in changes["gain_by_added_tokens"]["ru"]:
        shorter = bpestage.train("ru.txt", extend="v2", add_tokens=n, scripts=["Cyrillic"])
        counts = [each.count(RUSSIAN[-3000:]) for each in (bpestage.load("v2"), shorter)]
        assert gain == pytest.approx(counts[0] / counts[1], abs=1e-6)
    page = (project.results / "tokenizers/v3/report.html").read_text()
    assert f"<b>{gain - 1:.1%} more</b>text per token on ru than v2" in page
    assert "<b>0.0% more</b>text per token on en than v2" in page
    assert not any(words in page for words in ("plain BPE", "std::", "in comments"))
