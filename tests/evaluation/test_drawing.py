"""How tokens are drawn. tests/cli/browser checks how they look."""

import html
import random
import re
from itertools import pairwise

import pytest

from bpestage.core.display import from_printable, printable
from bpestage.evaluation.report import drawing
from tests.corpora import awkward


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


@pytest.mark.parametrize("seed", range(5))
def test_a_run_reads_as_its_text_wherever_it_is_cut(seed):
    rng, text = random.Random(seed), "Этот 吾輩は <b>&amp; مَرْحَبًا 👩\u200d🔬 e\u0301\t\n"
    data = text.encode()
    cuts = sorted([0, *rng.choices(range(len(data)), k=30), len(data)])
    tokens = [(i, data[a:b]) for i, (a, b) in enumerate(pairwise(cuts))]
    drawn = drawing.run_of(tokens)
    assert text_of(drawn) == text
    assert re.findall(r'data-id="(\d+)"', drawn) == [str(i) for i, _ in tokens]
    assert "<b>" not in drawn


def test_a_character_that_tokens_share_is_marked_once():
    drawn = drawing.run_of([(1, b"a\xe7"), (2, b"\x8c"), (3, b"\xabb")])
    assert re.findall(r'data-tokens="(\d)"[^>]*>([^<]*)', drawn) == [("3", "猫")]


@pytest.mark.parametrize(
    ("token", "shown"),
    [
        (b"\xd0", r"\xd0"),
        ("\u0301".encode(), "\u25cc\u0301"),
        ("\ufe0f".encode(), "U+FE0F"),
        ("\u202ea\u00a0".encode(), "U+202EaU+00A0"),
        (b"\r\n", "\\r\n"),
        (b"<i>", "<i>"),
    ],
)
def test_a_single_token_is_never_invisible(token, shown):
    assert text_of(drawing.single((0, token))) == shown


def test_printable_text_gives_its_bytes_back():
    for data in (awkward(random.Random(0), 3000), rb"\x41 \\n \q"):
        assert from_printable(printable(data)) == data
