import random
from collections import Counter

import pytest

from bpestage.problems.words import merge_words
from tests import literal
from tests.support import runs_of


def solve(text, k):
    model = merge_words(Counter(text.split()), k)
    return [model.tokens[token] for token in model.merges.token], model.remaining


@pytest.mark.parametrize(
    ("text", "k", "merged", "answer"),
    [
        ("low lower newest", 2, "lo low", "e low n r s t w"),
        ("aaa", 1, "aa", "a aa"),
        ("ab cd", 5, "ab cd", "ab cd"),
        ("", 3, "", ""),
    ],
)
def test_the_examples(text, k, merged, answer):
    assert solve(text, k) == (merged.split(), answer.split())


def test_random_texts_match_the_literal_rules():
    rng = random.Random(0)
    for _ in range(400):
        alphabet = [" ", *rng.sample("abcé\uffff😀\0\u3000", rng.randint(1, 4))]
        text, k = "".join(runs_of(rng, alphabet, rng.randrange(80))), rng.choice([0, 3, 100])
        assert solve(text, k) == literal.merge_words(text, k)
