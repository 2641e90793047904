import csv
import random

import numpy as np
import pytest

from benchmarks import make_problems
from bpestage.bpe.engine import Engine
from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Ragged, as_bytes, offsets_of
from bpestage.problems import exact
from bpestage.problems.fold import fold
from tests import literal
from tests.support import DATA, runs_of

with open(DATA / "problem_hashes.tsv") as file:
    EXPECTED = {row["name"]: int(row["hash"]) for row in csv.DictReader(file, delimiter="\t")}


def solve(corpus, k, queries):
    merges, tokens = exact.train(as_bytes(corpus), k)
    return fold(merges, tokens, exact.encode(Ragged.of_bytes(queries), merges, 2))


def ragged(sequences, dtype):
    values = np.array([symbol for each in sequences for symbol in each], dtype)
    return Ragged(values, offsets_of([len(each) for each in sequences]))


@pytest.mark.parametrize("name", EXPECTED)
def test_the_hard_problems(name):
    case = make_problems.SYNTHETIC[name](make_problems.Random(f"public/{name}"))
    assert solve(case.corpus, case.k, case.queries) == EXPECTED[name]


@pytest.mark.parametrize("letters", [1, 2, 3, 8])
def test_problems_match_the_literal_rules(letters):
    rng = random.Random(letters)
    for _ in range(100):
        alphabet = rng.sample([0, 1, 97, 98, 127, 128, 254, 255], letters)
        corpus, *queries = (
            bytes(runs_of(rng, alphabet, rng.randrange(150))) for _ in range(rng.randint(1, 4))
        )
        k = rng.choice([0, 1, 5, 200])
        assert solve(corpus, k, queries) == literal.solve(corpus, k, queries)


@pytest.mark.parametrize(("alphabet", "dtype"), [(256, "u1"), (60_000, "u2"), (70_000, "i4")])
def test_weighted_learning_and_replay_match_the_literal_rules(alphabet, dtype):
    rng = random.Random(alphabet)
    for _ in range(100):
        symbols = [alphabet - 1, *rng.sample(range(alphabet), rng.randint(1, 3))]
        sequences = [runs_of(rng, symbols, rng.randrange(30)) for _ in range(rng.randint(0, 12))]
        weights = [rng.choice([1, 1, 2, 3, 2**40]) for _ in sequences]
        cap = rng.choice([None, 1, 2, 3, 5])
        rows, merged = literal.train(sequences, 30, weights, alphabet, cap)

        data, options = ragged(sequences, dtype), {"alphabet": alphabet, "max_size": cap}
        learner = Engine(data, 30, weights=np.array(weights, np.int64), **options)
        merges = Merges.joined(learner.learn())
        replayer = Engine(data, len(merges), alphabet=alphabet)
        replayer.replay(merges)
        assert merges.rows() == rows
        assert [each.tolist() for each in learner.sequences()] == merged
        assert [each.tolist() for each in replayer.sequences()] == merged


@pytest.mark.parametrize(("alphabet", "size"), [(3, 5000), (30, 5000), (70_000, 300_000)])
def test_long_sequences_match_the_literal_rules(alphabet, size):
    """Few symbols make large merges, and many outgrow the first table of pairs."""
    rng = random.Random(alphabet)
    symbols = rng.choices(range(alphabet), k=size)
    sequences, k = [symbols, symbols[-50:] * 3], 200_000 // size + 3
    rows, merged = literal.train(sequences, k, [1, 2], alphabet, None)
    engine = Engine(ragged(sequences, "i4"), k, weights=np.array([1, 2]), alphabet=alphabet)
    assert Merges.joined(engine.learn()).rows() == rows
    assert [each.tolist() for each in engine.sequences()] == merged


def test_ids_pass_sixteen_bits():
    block = random.Random(0).randbytes(200_000)
    merges, tokens = exact.train(as_bytes(block * 2), 100_000)
    spelled = [bytes([byte]) for byte in range(256)]
    for left, right, _, _ in merges.rows():
        spelled.append(spelled[left] + spelled[right])
    assert tokens.max() > 65_535
    assert b"".join(spelled[token] for token in tokens) == block * 2
    assert np.array_equal(exact.encode(Ragged.of_bytes([block * 2]), merges, 1)[0], tokens)


def test_replay_refuses_a_table_that_points_ahead():
    with pytest.raises(ValueError, match="consecutive"):
        exact.encode(Ragged.of_bytes([b"ab"]), Merges.of_rows([(97, 999, 256, 2)]), 1)
