import random
from dataclasses import replace

import numpy as np
import pytest
import tokenizers

from bpestage.core.arrays import Ragged
from bpestage.core.errors import InputError
from bpestage.corpus import batches
from bpestage.text import splits
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import PATTERNS, Split
from bpestage.text.splitting import characters
from bpestage.text.splitting.splitter import Splitter
from tests import literal
from tests.corpora import awkward
from tests.splitting import count_checked_cuts, pretokens

LITERALS = ("#include", " #include", "[[nodiscard]]", "3.14", "int x1", "a_", ";\n}", "é.é", "'s'")
SEPARATORS = ["<|eos|>", "<|eos|><|", "a a", "\n\n"]
SPLITS = [
    *map(Split, PATTERNS),
    Split("cl100k", digits=1),
    Split("o200k", digits=2),
    Split("o200k", digits=1, contractions=False),
    Split("regex", r"[a-z]+|\d|(?=_)"),
]


def variants(split):
    yield split, []
    yield split, SEPARATORS
    yield replace(split, literals=LITERALS), []


@pytest.mark.parametrize("split", SPLITS, ids=lambda split: split.name)
def test_each_scanner_equals_its_regex(split):
    rng = random.Random(split.name)
    for variant, separators in variants(split):
        splitter = Splitter(Pipeline(split=variant).with_specials(separators))
        for _ in range(500):
            documents = [awkward(rng, rng.choice([0, 3, 40, 200])) for _ in range(3)]
            assert pretokens(splitter, documents) == [
                literal.split(document, variant.pattern, separators) for document in documents
            ]


@pytest.mark.parametrize("split", SPLITS, ids=lambda split: split.name)
def test_no_cut_changes_the_pretokens(split):
    rng = random.Random(split.name)
    for variant, separators in variants(split):
        splitter = Splitter(Pipeline(split=variant).with_specials(separators))
        n_cuts = count_checked_cuts(splitter, [awkward(rng, 40) for _ in range(1500)])
        assert n_cuts > 1000 or split.name == "none"


def test_batches_hold_every_byte_in_order(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 50)
    rng, cuts = random.Random(0), Splitter(Pipeline(split=Split("gpt2"))).cuts
    documents = [awkward(rng, rng.choice([0, 5, 100])) for _ in range(200)]
    rebuilt = []
    for batch in batches.batches_of((("source", each) for each in documents), lambda: cuts):
        parts = batch.documents.to_bytes()
        if batch.resumes_at:
            assert batch.resumes_at == len(rebuilt[-1])
            rebuilt[-1] += parts.pop(0)
        rebuilt += parts
    assert rebuilt == documents


def test_text_with_no_cut_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(batches, "MAX_UNCUT_BYTES", 1 << 21)
    cuts = Splitter(Pipeline(split=Split("gpt2"))).cuts
    assert len(list(batches.batches_of([("big.txt", b"a" * (1 << 21))], lambda: cuts))) == 1
    with pytest.raises(InputError, match=r"big.txt, byte 1: .* no place to cut the next 2 MiB"):
        list(batches.batches_of([("big.txt", b"a " + b"a" * (1 << 21))], lambda: cuts))


@pytest.mark.parametrize(
    ("pattern", "classes"),
    [(r"\p{L}", characters.LETTER), (r"\p{N}", characters.NUMBER), (r"\s", characters.WHITESPACE)],
)
def test_the_pinned_table_is_that_of_tokenizers(pattern, classes):
    codes = np.r_[:0xD800, 0xE000:0x110000]
    remover = tokenizers.normalizers.Replace(tokenizers.Regex(pattern + "+"), "")
    outside = codes[characters.class_table()[codes] & classes == 0]
    assert remover.normalize_str("".join(map(chr, codes))) == "".join(map(chr, outside))


@pytest.mark.parametrize("name", PATTERNS)
def test_our_patterns_are_recognised(name):
    split = Split(name, literals=(*LITERALS, "a|b", "(\\", "x\0y"))
    again = Split.of_pattern(split.pattern)
    assert (again.name, set(again.literals)) == (name, set(split.literals))
    assert Split.of_pattern("[ab]+|" + PATTERNS[name]).name == "regex"


def test_code_lines_joins_a_line_break_to_nothing_else():
    splitter, rng = Splitter(Pipeline(split=Split("code_lines"))), random.Random(0)
    assert pretokens(splitter, [b"f(); \r\n\n    }\n\tstd::x"]) == [
        [b"f", b"();", b" ", b"\r\n\n", b"   ", b" }", b"\n", b"\t", b"std::", b"x"]
    ]
    for document in pretokens(splitter, [awkward(rng, 200) for _ in range(300)]):
        assert not [p for p in document if set(p) & set(b"\r\n") and p.strip(b"\r\n")]


def test_deepseeks_chain_in_one_scan_gives_the_pretokens_of_its_steps():
    chain = Split.chained([Split.of_pattern(pattern) for pattern in splits._DEEPSEEK])
    splitter, rng = Splitter(Pipeline(split=chain)), random.Random(0)
    assert len(splitter.steps) == 1
    plain = [*"ab Z1  \n\r\t'._(", "12345", "word"]
    rare = [*"\0\x7f\u200bé\u0301٣€一あ\u3040\u3099゛・。\u3000\x85龦"]
    for _ in range(1500):
        kinds = rng.choice([plain, plain * 9 + rare, plain + rare])
        text = "".join(rng.choices(kinds, k=rng.choice([5, 150]))).encode() + awkward(rng, 5)
        expected = [text]
        for pattern in splits._DEEPSEEK:
            expected = [pretoken for each in expected for pretoken in literal.split(each, pattern)]
        assert splitter.pretokens(Ragged.of_bytes([text])).rows().to_bytes() == expected
