import random
from collections import Counter

import numpy as np
import pytest

from bpestage.core.arrays import Ragged
from bpestage.core.budget import Budget
from bpestage.core.errors import InputError
from bpestage.corpus.batches import batches_of
from bpestage.text.counts.counter import table_of, values_of
from bpestage.text.counts.counting import Counting
from bpestage.text.counts.sampling import Share
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import PATTERNS, Split
from tests import literal
from tests.corpora import awkward, real_texts


def counting_of(documents, split="gpt2", threads=2, sample=None, budget=None):
    counting = Counting(
        Pipeline(split=Split(split)).with_specials(["<|eos|>"]),
        budget or Budget(),
        threads,
    )
    batches = batches_of((("source", each) for each in documents), lambda: counting.splitter.cuts)
    counting.add_batches(batches, sample or Share(), counting.cores)
    return counting


def count(*arguments, **options):
    pretokens, counts = counting_of(*arguments, **options).finish()
    return dict(zip(pretokens.to_bytes(), counts.tolist(), strict=True))


@pytest.mark.parametrize("split", PATTERNS)
def test_counts_equal_a_plain_count(split, tiny_batches):
    rng = random.Random(split)
    documents = [awkward(rng, rng.choice([0, 9, 500])) for _ in range(100)] + [
        bytes(rng.choices(range(0xC4), k=30_000))
    ]
    pretokens = (literal.split(each, PATTERNS[split], ["<|eos|>"]) for each in documents)
    expected = Counter(
        pretoken for each in pretokens for pretoken in each if pretoken != b"<|eos|>"
    )
    assert count(documents, split) == expected


def test_pretokens_that_differ_in_one_byte_or_in_length_stay_apart():
    documents = [bytes(size) for size in range(1, 50)]
    documents += [
        bytes(at) + b"x" + bytes(size - at) for size in range(50) for at in range(size + 1)
    ]
    assert count(documents, "none") == dict.fromkeys(documents, 1)


def test_memory_does_not_follow_the_corpus_size():
    shard = [text.encode() for text in real_texts()]
    once, often = counting_of(shard, threads=1), counting_of(shard * 100, threads=1)
    assert often._pool.idle[0][0].memory == once._pool.idle[0][0].memory
    assert count(shard * 100) == {pretoken: 100 * n for pretoken, n in count(shard).items()}


def test_a_sample_depends_on_its_seed_and_not_on_order():
    documents = [b"%d" % i for i in range(2000)]
    drawn = count(documents, sample=Share(0.25, 1))
    assert 400 < len(drawn) < 600
    assert drawn == count(documents[::-1], sample=Share(0.25, 1))
    assert drawn != count(documents, sample=Share(0.25, 2))


def test_a_sample_of_a_large_document_does_not_depend_on_the_cuts(monkeypatch):
    documents = [b"".join(b"line %d\n" % i for i in range(200_000))]
    drawn = count(documents, sample=Share(0.5))
    assert 50_000 < drawn[b"line"] < 150_000
    assert count(documents, "lines", sample=Share(0.5)).keys() == {
        b"line%s\n" % number for number in drawn if number[:1] == b" "
    }
    for batch_bytes in (5000, 1 << 23):
        monkeypatch.setattr("bpestage.corpus.batches.BATCH_BYTES", batch_bytes)
        assert count(documents, sample=Share(0.5)) == drawn


def test_counting_stops_early_when_training_could_not_fit():
    rng = random.Random(0)
    endless = iter(lambda: rng.randbytes(1 << 16), None)
    with pytest.raises(InputError, match=r"256 MiB; `min_count: 2`.*`sample: 0.1`.*`memory_mb`"):
        count(endless, "lines", budget=Budget(256, trains_on_all=True))


def test_a_table_gives_the_values_that_a_dict_would():
    rng = random.Random(0)
    strings = [bytes(rng.choices(b"\0a", k=rng.randrange(40))) for _ in range(3000)]
    known = {string: i for i, string in enumerate(strings[:1500]) if string}
    table = table_of(Ragged.of_bytes(list(known)), np.array(list(known.values())))
    assert values_of(table, Ragged.of_bytes(strings)).tolist() == [
        known.get(s, -1) for s in strings
    ]
