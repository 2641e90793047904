"""A spare token's name is given once in a line of versions, in Python and in the workflow."""

import pytest

import bpestage
from tests.corpora import real_texts

TEXT = real_texts()[0][:5000]
SPARE = "<|reserved_special_token_{}|>".format


def versions(filled):
    return {
        "v1": {"vocab_size": 300, "reserved_tokens": 2},
        "v2": {"extend": "v1", "special_tokens": {"<tool>": 298 + filled}},
        "v3": {"extend": "v2", "add_tokens": 0, "reserved_tokens": 2},
    }


def expected(filled):
    return {"<tool>": 298 + filled, SPARE(1 - filled): 299 - filled, SPARE(2): 300, SPARE(3): 301}


@pytest.mark.parametrize("filled", [0, 1])
def test_in_python(tmp_path, monkeypatch, filled):
    monkeypatch.chdir(tmp_path)
    for name, options in versions(filled).items():
        bpestage.train(texts=[TEXT], **options).save(name)
    assert bpestage.load("v3").special_tokens == expected(filled)
    with pytest.raises(ValueError, match="an earlier version gave the ID of"):
        bpestage.train(texts=[TEXT], extend="v3", add_tokens=0, roles={"pad": SPARE(filled)})
    kept = bpestage.train(texts=[TEXT], extend="v3", add_tokens=0, roles={"pad": SPARE(1 - filled)})
    assert kept.special_tokens == expected(filled)


@pytest.mark.slow
def test_in_the_workflow(project):
    project.write("a.txt", TEXT)
    entries = {name: {"corpus": "a.txt", **options} for name, options in versions(1).items()}
    project.configure(tokenizers=entries)
    project.run()
    assert bpestage.load(project.results / "tokenizers/v3").special_tokens == expected(1)
    entries["v3"]["roles"] = {"pad": SPARE(1)}
    project.configure(tokenizers=entries)
    project.run(status=1)
    assert "an earlier version gave the ID of" in project.output
