"""Our normal forms are those of tokenizers, and of Python for characters that both know."""

import random
import unicodedata

import pytest
import tokenizers

import bpestage
from bpestage.core.arrays import Ragged
from bpestage.text.pipeline import Pipeline
from bpestage.text.splitting.splitter import Splitter

STOCK = {"nfc": tokenizers.normalizers.NFC(), "nfkc": tokenizers.normalizers.NFKC()}
# Marks of several classes, jamo, singletons, exclusions, and starters that combine.
TRICKY = "aeAs <=\u0301\u0323\u0307\u0327\u0338\u0344\u0345\u05b0\u0f73\u1100\u1161\u11a8\uac00"
TRICKY += (
    "\u212b\u0958\u093c\u0915\u09c7\u09be\u1e63\u00e9\u03b1\ufb01\u00bd\u3099\u304b\uff76\uff9e"
)


def normalized(form, documents):
    pretokens = Splitter(Pipeline().with_normal_form(form)).pretokens(Ragged.of_bytes(documents))
    return pretokens.rows().to_bytes()


@pytest.mark.parametrize("form", STOCK)
def test_every_character(form):
    text = " ".join(map(chr, [*range(0xD800), *range(0xE000, 0x30000)]))
    assert normalized(form, [text.encode()]) == [STOCK[form].normalize_str(text).encode()]


@pytest.mark.parametrize("form", STOCK)
def test_random_sequences_between_bytes_that_are_no_text(form):
    rng = random.Random(form)
    texts = [
        "".join(rng.choices([*TRICKY, "\udcff", "x" * 40], k=rng.choice([1, 3, 9, 50])))
        for _ in range(3000)
    ]
    expected = [unicodedata.normalize(form.upper(), text) for text in texts]
    documents, expected = (
        [t.encode(errors="surrogateescape") for t in s] for s in (texts, expected)
    )
    assert normalized(form, documents) == expected


@pytest.mark.parametrize("form", STOCK)
def test_a_tokenizer_learns_and_round_trips_to_the_normal_form(form, tiny_batches, tmp_path):
    text = "".join(random.Random(0).choices(TRICKY + "\n  ", k=20_000))
    normal = STOCK[form].normalize_str(text)
    model = bpestage.train(texts=[text], vocab_size=400, normalize=form)
    plain = bpestage.train(texts=[normal], vocab_size=400)
    model.save(tmp_path)
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert model.encode(text).tolist() == plain.encode(normal).tolist() == stock.encode(text).ids
    assert model.decode(model.encode(text)) == normal
