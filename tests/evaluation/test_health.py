import codecs
import random
from dataclasses import replace

import numpy as np
import pytest

import bpestage
from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Ragged
from bpestage.evaluation.report.health import _ends_inside_a_character, health
from bpestage.text.model_settings import ModelSettings
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary

BYTES = [bytes([byte]) for byte in range(256)]


def health_of(pairs, new_ids=(), **pipeline):
    tokens = BYTES + [left + right for left, right in pairs]
    rows = [(*map(tokens.index, (a, b, a + b)), 1) for a, b in pairs]
    kinds = ["byte"] * 256 + ["learned"] * len(pairs)
    vocabulary = Vocabulary(
        tokens, kinds, [""] * len(tokens), Pipeline(**pipeline), Merges.of_rows(rows)
    )
    uses = np.zeros(len(tokens), int)
    uses[256] = 1
    return health(vocabulary, Encoder(vocabulary), uses, new_ids)


def examples(finding):
    return [each["token"] for each in finding["examples"]]


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ({"split": Split("cl100k")}, ["abc", "a "]),
        ({"split": Split("cl100k"), "model": ModelSettings(whole_pieces=True)}, ["a "]),
        ({"split": Split("lines")}, ["abc"]),
        ({"split": Split("lines"), "normalizers": ({"type": "NFKC"},)}, ["abc", "²"]),
        ({"split": Split("regex", r"a (?=a)|[\s\S]")}, ["bc", "abc"]),
    ],
)
def test_unreachable_tokens(pipeline, expected):
    pairs = [(b"a", b"b"), (b"b", b"c"), (b"a", b"bc"), (b"a", b" "), (b"\xc2", b"\xb2")]
    assert examples(health_of(pairs, **pipeline)["unreachable"]) == expected


def test_a_step_to_a_reachable_token_is_reachable():
    pairs = [(b"s", b"t"), (b"st", b":"), (b"st:", b":"), (b"st", b";")]
    assert examples(health_of(pairs, split=Split("code"))["unreachable"]) == ["st;"]


def test_each_kind_of_token_is_counted():
    pairs = [(b"1", b"2"), (b" ", b"12"), (b"12", b"3"), (b";", b"\n"), (b"\n", b"\n")]
    pairs += [(b"\xe4", b"\xb8"), *((b"=" * n, b"=" * n) for n in (1, 2, 4, 8, 16, 32))]
    found = health_of(pairs)
    assert examples(found["across_a_line_break"]) == [";\\n"]
    assert found["inside_a_character"]["count"] == 51 + 1
    assert (found["long"]["count"], examples(found["long"])[:2]) == (1, ["=" * 64, "=" * 32])
    assert (found["numbers"]["count"], found["numbers"]["most_digits"]) == (13, 3)
    assert found["numbers"]["cuts"][1] == ["123", "4", "5", "6", "7"]
    assert found["rare"]["count"] == len(pairs) - 1


def test_a_token_ends_inside_a_character_if_a_decoder_would_wait():
    rng, text = random.Random(0), "aé中😀 ".encode() * 3
    tokens = [text[at : at + rng.randint(1, 6)] for at in rng.choices(range(len(text)), k=500)]
    waits = [codecs.utf_8_decode(token, "ignore", False)[1] < len(token) for token in tokens]
    assert _ends_inside_a_character(Ragged.of_bytes(tokens)).tolist() == waits


def test_tokens_across_words_are_reachable_only_under_their_split():
    wide = bpestage.train(texts=["of the sea\n"] * 3, vocab_size=264, split="lines")._vocabulary
    narrow = replace(wide, pipeline=Pipeline(split=Split("gpt2")))
    found = [health(v, Encoder(v), np.zeros(len(v), int))["unreachable"] for v in (wide, narrow)]
    assert found[0]["count"] == 0 < found[1]["count"]


def test_rare_tokens_that_lead_to_no_other_come_first_and_new_ones_before_all():
    pairs = [(b"x", b"y"), (b"a", b"b"), (b"ab", b"c"), (b"abc", b"d"), (b"e", b"f")]
    assert examples(health_of(pairs)["rare"]) == ["abcd", "ef", "ab", "abc"]
    assert examples(health_of(pairs, new_ids=[260])["rare"])[0] == "ef"
