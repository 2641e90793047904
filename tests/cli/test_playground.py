"""The playground's answers. tests/cli/browser tests its page."""

import html
import re

import pytest

import bpestage
from bpestage.cli.playground.answers import Explorer
from tests.support import refusal


@pytest.fixture(scope="module")
def explorer(model):
    return Explorer("m", model._vocabulary)


def ids_in(markup):
    return list(map(int, re.findall(r'data-id="(\d+)"', markup)))


def test_a_long_text_is_counted_whole(explorer, model):
    text = b"\xff ab" * 500
    answer, ids = explorer.encode(text, False, most=100), model.encode(text).tolist()
    assert (answer["count"], explorer.ids(text, False)) == (len(ids), ids)
    assert answer["ids"] == ids_in(answer["tokens"]) == ids[:100]


def test_the_drawing_does_not_end_inside_a_character():
    explorer = Explorer("m", bpestage.train(texts=["a"], vocab_size=256)._vocabulary)
    sizes = [len(explorer.encode("😀ж".encode(), False, most)["ids"]) for most in range(1, 8)]
    assert sizes == [4, 4, 4, 4, 6, 6, 6]


def test_the_merges_of_a_token_build_it_from_bytes(explorer, model):
    for token in range(256, model.vocab_size - len(model.special_tokens), 7):
        made = set(range(256))
        for row in explorer.explain_alone(token).split("<tr ")[2:]:
            assert made >= set(ids_in(row))
            made.add(int(html.unescape(re.findall(r'"number">([^<]*)<', row)[2])))
        assert token in made


@pytest.mark.parametrize(
    ("query", "token"),
    [
        (" return", b" return"),
        ("Ġreturn", b" return"),
        ("▁return", b" return"),
        (r"\xd0", b"\xd0"),
        (r"\n", b"\n"),
        ("Ð", b"\xd0"),
        ("Ċ", b"\n"),
        ("\\", b"\\"),
        (" 97 ", b"a"),
    ],
)
def test_a_search_takes_text_escapes_names_and_ids(explorer, model, query, token):
    assert ids_in(explorer.search(query.encode())["tokens"])[0] == model._vocabulary.ids[token]


def test_a_search_counts_all_matches(explorer, model):
    tokens = model._vocabulary.tokens
    assert explorer.search(b"ret")["count"] == sum(b"ret" in token for token in tokens)
    # The letter, and the one token that has the letter as its name.
    assert explorer.search("é".encode())["count"] == sum("é".encode() in t for t in tokens) + 1


def test_a_port_that_cannot_exist_is_refused(model_folder):
    assert "up to 65,535" in refusal("playground", model_folder, "--port", 70000)
