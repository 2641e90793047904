"""`normalize: none` turns off a normal form, also one that a tokenizer came with."""

import json

import pytest
import tokenizers

import bpestage
from bpestage.core.errors import InputError

TEXT = "a ﬁne café, cafe\u0301"


@pytest.fixture
def base(tmp_path):
    bpestage.train(texts=[TEXT] * 2, vocab_size=260, normalize="nfkc").save(tmp_path / "base")
    return tmp_path / "base"


def test_a_new_tokenizer_is_the_default_one():
    plain, stated = (
        bpestage.train(texts=[TEXT] * 2, vocab_size=260, normalize=form) for form in (None, "none")
    )
    assert stated.encode(TEXT).tolist() == plain.encode(TEXT).tolist()
    assert stated.decode(stated.encode(TEXT)) == TEXT


@pytest.mark.parametrize(("form", "decoded"), [(None, "a fine café, café"), ("none", TEXT)])
def test_a_loaded_or_extended_tokenizer_loses_its_form_only_on_request(base, form, decoded):
    extended = bpestage.train(texts=[TEXT] * 2, extend=base, add_tokens=1, normalize=form)
    for model in (bpestage.load(base, normalize=form), extended):
        ids, folder = model.encode(TEXT).tolist(), base.with_name("saved")
        assert model.decode(ids) == decoded
        model.save(folder)
        assert bpestage.load(folder).encode(TEXT).tolist() == ids
        assert tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").encode(TEXT).ids == ids


def test_a_form_that_would_stay_is_refused(base, tmp_path):
    definition = json.loads((base / "tokenizer.json").read_text())
    steps = [{"type": "NFD"}, {"type": "StripAccents"}]
    definition["normalizer"] = {"type": "Sequence", "normalizers": steps}
    (tmp_path / "other.json").write_text(json.dumps(definition))
    with pytest.raises(InputError, match=r"other\.json: normalize: .* NFD would still apply"):
        bpestage.load(tmp_path / "other.json", normalize="none")
