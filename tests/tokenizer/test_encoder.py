import multiprocessing
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import bpestage
from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Ragged
from bpestage.exchange.model_folder import Origin
from bpestage.text.counts.counter import Counter
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import PATTERNS
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary
from tests import literal
from tests.corpora import awkward, real_texts
from tests.support import runs_of


def irregular(rng, padding):
    """A table in any order, which spells some tokens in several ways."""
    tokens = [bytes([byte]) for byte in range(256)] + [b"pad %d" % i for i in range(padding)]
    usable, rows = [b"a", b"b", b"c"], []
    for _ in range(25):
        left, right = rng.choices(usable, k=2)
        if left + right not in usable:
            usable.append(left + right)
            tokens.append(left + right)
        rows.append((*map(tokens.index, (left, right, left + right)), 0))
    rng.shuffle(rows)
    kinds, bands = ["learned"] * len(tokens), [""] * len(tokens)
    vocabulary = Vocabulary(tokens, kinds, bands, Pipeline(), Merges.of_rows(rows))
    return bpestage.BPE(vocabulary, Origin()), rows


@pytest.mark.parametrize(("padding", "tables", "dtype"), [(0, 60, "u2"), (65_536, 3, "u4")])
def test_the_lowest_rank_present_goes_first(padding, tables, dtype):
    rng = random.Random(padding)
    for _ in range(tables):
        model, rows = irregular(rng, padding)
        texts = [
            bytes(runs_of(rng, b"aabc", rng.choice([0, 1, 7, 15, 16, 45, 200]))) for _ in range(20)
        ]
        expected = [literal.merge_pretoken(text, rows) for text in texts]
        assert [ids.tolist() for ids in model.encode_batch(texts * 2)] == expected * 2
        assert [model.encode(text).tolist() for text in texts] == expected
        assert model.encode(b"").dtype == dtype


@pytest.mark.parametrize("window", [8, 24, 170])
def test_a_long_pretoken_is_merged_in_windows(monkeypatch, window):
    monkeypatch.setattr("bpestage.bpe.pretoken_merge._WINDOW", window)
    rng = random.Random(window)
    for _ in range(25):
        model, rows = irregular(rng, 0)
        for text in (bytes(runs_of(rng, b"aabc", 500)), b"a" * rng.randint(161, 500), b"ab" * 200):
            assert model.encode(text).tolist() == literal.merge_pretoken(text, rows)


@pytest.mark.parametrize("allow_special", [False, True])
def test_any_bytes_encode_by_the_rules_and_round_trip(model, allow_special, tiny_batches):
    rng, rows = random.Random(0), model._vocabulary.merges.rows()
    texts = [awkward(rng, rng.choice([0, 5, 150])) for _ in range(40)]
    texts += [b"caf\xe9 ok", b"a\r\n\tb \n", b"x<|eos|>y", rng.randbytes(300)]
    specials = ["<|eos|>"] * allow_special
    for text, ids in zip(
        texts, model.encode_batch(texts, allow_special=allow_special), strict=True
    ):
        pretokens = literal.split(text, PATTERNS["cl100k"], specials)
        tokens = (
            [1999] if pretoken == b"<|eos|>" else literal.merge_pretoken(pretoken, rows)
            for pretoken in pretokens
        )
        assert ids.tolist() == [token for each in tokens for token in each]
        assert np.array_equal(ids, model.encode(text, allow_special=allow_special))
        assert model.decode_bytes(ids) == text


def test_a_long_list_keeps_the_texts_that_follow_a_large_one(model):
    texts = ["low " * 300_000, "lower", *["newer " * 1000] * 1500]
    found = model.encode_batch(texts, threads=1)
    assert [model.decode(ids) for ids in found] == texts


def test_pretokens_in_a_counters_order_do_not_pile_up_in_the_cache(model):
    counter, encoder = Counter(), Encoder(model._vocabulary)
    counter.add(Pretokens.of_rows(Ragged.of_bytes([b"%d" % i for i in range(200_000)])))
    encoder.encode_pretokens(counter.counts().pretokens.rows(0, 20_000))
    cache = encoder._workers.take()[0].__self__._memory.cache
    free = np.flatnonzero(cache.directory == 0)
    assert np.diff(free).max() < 100


@pytest.mark.parametrize("slots", [4096, 1 << 14, 1 << 20])
@pytest.mark.parametrize("longest", [12, 260])
def test_blocks_of_new_and_known_pretokens_with_a_cache_that_fills(slots, longest, monkeypatch):
    monkeypatch.setattr("bpestage.tokenizer.pretoken_cache.SLOTS", slots)
    rng = random.Random(longest)
    model, rows = irregular(rng, 0)
    sizes = [rng.randrange(longest) for _ in range(100)]
    # No merge holds a digit, so a number at the end makes a pre-token new and keeps its tokens
    # easy to tell.
    heads = {
        h: literal.merge_pretoken(h, rows) for h in (bytes(runs_of(rng, b"abc", n)) for n in sizes)
    }
    numbers = [b"", *(b"%d" % i for i in range(300))]
    pretokens = list(
        zip(rng.choices(list(heads), k=30_000), rng.choices(numbers, k=30_000), strict=True)
    )
    found = Encoder(model._vocabulary).encode_pretokens(
        Ragged.of_bytes([a + b for a, b in pretokens])
    )
    assert [ids.tolist() for ids in found] == [[*heads[a], *b] for a, b in pretokens]


@pytest.mark.parametrize("text", [" " * 2_000_000 + "x", "the" * 700_000], ids=["spaces", "word"])
def test_a_pretoken_of_megabytes(model, text):
    ids = model.encode(text)
    assert len(ids) < len(text) / 2
    assert model.decode(ids) == text


@pytest.mark.parametrize(
    "ids",
    [[2000], [5, -1], [2**64], np.array([70_000]), [1.5], "ab", b"ab", [[1]], {1: 2}, 7.0, 2000],
)
def test_ids_outside_the_vocabulary_are_refused(model, ids):
    with pytest.raises(ValueError, match="ID"):
        model.decode(ids)


def test_kinds_of_argument(model):
    ids = model.encode("naïve")
    assert model.decode(iter(ids.tolist())) == model.decode(ids.astype("i8")) == "naïve"
    assert np.array_equal(model.encode(bytearray("naïve".encode())), ids)
    assert model.decode_bytes(model.encode("\ud800")) == b"\xed\xa0\x80"
    assert (model.decode([]), len(model.encode_batch([]))) == ("", 0)
    with pytest.raises(ValueError, match="expected str or bytes, found NoneType"):
        model.encode(None)
    with pytest.raises(ValueError, match="must be True or False"):
        model.encode("x", allow_special={"<|eos|>"})
    with pytest.raises(ValueError, match="several texts"):
        model.encode_batch("one text")


def test_threads_share_one_model(model):
    texts = [text[:size] for text in real_texts() for size in (50, 5000, 100_000)] * 4
    expected = [model.encode(text).tolist() for text in texts]
    with ThreadPoolExecutor(6) as pool:
        assert [ids.tolist() for ids in pool.map(model.encode, texts)] == expected


def test_a_forked_worker_encodes_while_its_parent_is_busy(model):
    text, stop = "".join(real_texts()) * 6, threading.Event()
    expected = model.encode(text)

    def keep_busy():
        while not stop.is_set():
            model.encode(text)

    context = multiprocessing.get_context("fork")
    same = context.Value("b", False)
    child = context.Process(
        target=lambda: setattr(same, "value", np.array_equal(model.encode(text), expected))
    )
    busy = threading.Thread(target=keep_busy)
    busy.start()
    child.start()
    child.join(120)
    stop.set()
    busy.join()
    child.kill()
    assert same.value


def test_one_id_decodes(model):
    assert model.decode(70) == model.decode(np.uint16(70)) == model.decode(np.array(70)) == "F"


@pytest.mark.parametrize("texts", [{"text": ["a"]}, pa.table({"text": ["a"]}), {"a", "b"}])
def test_a_batch_is_never_taken_for_its_keys(model, texts):
    with pytest.raises(ValueError, match="expected a list of texts, found a"):
        model.encode_batch(texts)
    assert model.encode_batch(pa.array(["a"]))[0].tolist() == [97]


@pytest.mark.parametrize("size", [1, 2, 20, 256, 257, 3000])
def test_few_ids_and_many_decode_alike_in_any_container(model, size):
    ids = random.Random(size).choices(range(model.vocab_size), k=size)
    expected = b"".join(model._vocabulary.tokens[i] for i in ids)
    for given in (ids, tuple(ids), iter(ids), np.array(ids), list(np.array(ids, np.uint16))):
        assert model.decode_bytes(given) == expected
    for errors in ("replace", "ignore", "surrogateescape"):
        stream = model.decode_stream(errors)
        assert "".join(map(stream.step, ids)) + stream.finish() == expected.decode(errors=errors)


@pytest.mark.parametrize("seed", range(5))
def test_a_list_of_short_texts_of_any_kind_equals_its_texts_one_by_one(model, seed, tiny_batches):
    rng = random.Random(seed)
    kinds = ["", "a", "int  x;\n", "don't <|eos|>", "<|e", "os|>", "word " * 70, " " * 9]
    kinds += ["\xe9t\xe9 ", "\ud83d", "\ude00", b"\xff b", bytearray(b"ab")][:seed]
    texts = rng.choices(kinds, k=300)
    expected = [model.encode(text, allow_special=True).tolist() for text in texts]
    assert [ids.tolist() for ids in model.encode_batch(texts, allow_special=True)] == expected
    with pytest.raises(TypeError, match="expected str or bytes, found NoneType"):
        model.encode_batch([*texts, None])
