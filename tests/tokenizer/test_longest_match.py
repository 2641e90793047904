import pickle
import random

import numpy as np
import pytest

from bpestage import Tokenizer
from tests import literal
from tests.support import runs_of

APPLES = {"a": 1, "app": 2, "apple": 3, "ple": 4, "b": 5}
BYTES = {f"<0x{byte:02X}>": 10**9 + byte for byte in range(256)}


def test_the_examples():
    tokenizer = Tokenizer(APPLES)
    assert [tokenizer.tokenize(text) for text in ("apple", "appleb", "")] == [[3], [3, 5], []]
    with pytest.raises(ValueError, match=r"offset 3.*'l'"):
        tokenizer.tokenize("appl")
    with pytest.raises(ValueError, match="unknown ID 9 at position 1"):
        tokenizer.detokenize([1, 9])


@pytest.mark.parametrize("byte_fallback", [False, True])
@pytest.mark.parametrize("n_specials", [0, 3])
def test_random_vocabularies_match_the_literal_rules(byte_fallback, n_specials):
    rng = random.Random(n_specials + byte_fallback)
    for _ in range(150):
        alphabet = rng.sample("abcéè😀\0\ud800\udc00", rng.randint(1, 4))
        words = {"".join(runs_of(rng, alphabet, rng.randint(1, 6))) for _ in range(20)}
        words = sorted(words | set(rng.sample(alphabet, len(alphabet) - rng.randint(0, 1))))
        rng.shuffle(words)
        entries = list(zip(words, rng.sample(range(10**9), len(words)), strict=True))
        specials, vocab = (
            dict(entries[:n_specials]),
            dict(entries[n_specials:]) | (BYTES if byte_fallback else {}),
        )
        tokenizer = Tokenizer(vocab, special_tokens=specials, byte_fallback=byte_fallback)
        text = "".join(runs_of(rng, alphabet, rng.choice([5, 50, 900, 4000])))
        expected = literal.longest_match(text, vocab, specials, byte_fallback)
        if isinstance(expected, int):
            with pytest.raises(ValueError, match=f"offset {expected},"):
                tokenizer.tokenize(text)
        else:
            assert tokenizer.tokenize(text) == expected
            assert tokenizer.detokenize(expected, strict=True) == text


def test_a_wide_vocabulary():
    rng = random.Random(0)
    tokens = {chr(code) for code in range(300)}
    tokens |= {
        "".join(map(chr, rng.choices(range(300), k=rng.randint(2, 3)))) for _ in range(30_000)
    }
    vocab = {token: i for i, token in enumerate(sorted(tokens))}
    tokenizer = Tokenizer(vocab)
    assert [tokenizer.tokenize(token) for token in vocab] == [[i] for i in vocab.values()]


def test_long_tokens_that_nearly_match():
    tokenizer = Tokenizer({"a": 0, "a" * 5000 + "b": 1, "b" + "a" * 5000: 2})
    assert tokenizer.tokenize("a" * 300_000 + "b") == [0] * 295_000 + [1]


def test_canonical_sequences():
    tokenizer = Tokenizer({"a": 0, "b": 1, "ab": 2})
    assert [tokenizer.is_canonical(ids) for ids in ([2], [0, 1], [1, 0], [])] == [
        True,
        False,
        True,
        True,
    ]
    assert tokenizer.detokenize([0, 1]) == "ab"
    with pytest.raises(ValueError, match="not canonical"):
        tokenizer.detokenize([0, 1], strict=True)


def test_byte_tokens_are_never_text():
    tokenizer = Tokenizer(BYTES | {"<": 1}, byte_fallback=True)
    assert tokenizer.tokenize("<0x41>") == [1, *(10**9 + byte for byte in b"0x41>")]
    with pytest.raises(ValueError, match="position 1 form no whole character"):
        tokenizer.detokenize([1, BYTES["<0xC3>"], 1])
    with pytest.raises(ValueError, match="needs the token '<0x00>'"):
        Tokenizer(APPLES, byte_fallback=True)


@pytest.mark.parametrize(
    ("vocab", "specials", "message"),
    [
        ({"": 1}, {}, "ID 1 is empty"),
        ({"a": -1}, {}, "'a' has the negative ID -1"),
        ({"b": 1, "a": 1}, {}, "'a' and 'b' share the ID 1"),
        ({"a": 1}, {"<s>": 1}, "'<s>' and 'a' share the ID 1"),
        ({"<s>": 1}, {"<s>": 2}, "two IDs"),
        ({"a": "1"}, {}, "'a': '1' must map a str to an int"),
        ({"a": True}, {}, "must map a str to an int"),
        ({b"a": 1}, {}, "must map a str to an int"),
        (["a"], {}, "expected a dict"),
    ],
)
def test_a_bad_entry_is_named(vocab, specials, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer(vocab, special_tokens=specials)


def test_wrong_types_are_named():
    with pytest.raises(TypeError, match="must be a str, not bytes"):
        Tokenizer(APPLES).tokenize(b"a")
    with pytest.raises(TypeError, match=r"position 0 must be an int, not 1\.0"):
        Tokenizer(APPLES).detokenize([1.0])
    assert Tokenizer(APPLES).detokenize(np.array([3, 5])) == "appleb"


def test_it_keeps_its_own_copy_and_survives_pickling():
    vocab, specials = dict(APPLES), {"<eos>": 2**70}
    tokenizer = Tokenizer(vocab, special_tokens=specials)
    vocab.clear()
    specials.clear()
    for each in (tokenizer, pickle.loads(pickle.dumps(tokenizer))):
        assert each.tokenize("b<eos>") == [5, 2**70]
        assert each.detokenize([3, 2**70]) == "apple<eos>"
