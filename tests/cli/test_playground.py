"""The playground's answers. tests/cli/browser tests its page."""

import pytest

from bpestage.cli.playground.answers import MOST_TOKENS, Explorer
from tests.support import refusal


@pytest.fixture(scope="module")
def explorer(model):
    return Explorer("m", model._vocabulary)


def test_a_long_text_is_counted_whole(explorer, model):
    text = b"\xff ab" * MOST_TOKENS
    answer, ids = explorer.encode(text, allow_special=False), model.encode(text).tolist()
    assert answer["count"] == len(ids)
    assert [i for i, _ in answer["tokens"]] == ids[:MOST_TOKENS]


def test_the_merges_of_a_token_build_it_from_bytes(explorer, model):
    for token in range(250, model.vocab_size, 7):
        answer, made = explorer.explain(token), set(range(256))
        for step in answer["merges"]:
            (left, _), (right, _), (result, _) = step["tokens"]
            assert {left, right} <= made
            made.add(result)
        assert token in made or answer["kind"] == "special"


def test_a_search_takes_text_or_an_id(explorer, model):
    tokens = model._vocabulary.tokens
    assert explorer.search(b"ret")["count"] == sum(b"ret" in token for token in tokens)
    assert explorer.search(b"1234")["tokens"][0][0] == 1234


def test_a_port_that_cannot_exist_is_refused(model_folder):
    assert "up to 65,535" in refusal("playground", model_folder, "--port", 70000)
