import itertools
import json
import math
import random
from collections import Counter

import numpy as np
import pytest
from transformers import AutoTokenizer

import bpestage
from bpestage.core.arrays import Ragged
from bpestage.core.errors import InputError, InputWarning
from bpestage.text.automaton import Automaton
from bpestage.training import lattices, unigram
from tests import literal
from tests.corpora import awkward, real_texts
from tests.support import write_documents


def random_counts(rng):
    stems = ["".join(rng.choices("abcde", k=rng.randint(1, 4))) for _ in range(25)]
    words = ("".join(rng.choices(stems, range(25), k=rng.randint(1, 3))) for _ in range(120))
    return {word.encode(): rng.randint(1, 200) for word in words}


@pytest.mark.parametrize("seed", range(5))
def test_the_kernels_go_over_every_cutting(seed):
    rng = random.Random(seed)
    counts = random_counts(rng)
    candidates = sorted(
        {word[at : at + n] for word in counts for at in range(len(word)) for n in (1, 2, 4, 5)}
    )
    is_kept = np.array([len(each) == 1 or rng.random() < 0.7 for each in candidates])
    automaton, tokens = Automaton.of(candidates), list(itertools.compress(candidates, is_kept))
    costs = np.array([rng.randrange(1, 12 * lattices.BIT) for _ in tokens])
    probabilities = dict(zip(tokens, 2 ** (-costs / lattices.BIT), strict=True))
    lattice = lattices.Lattice.of_tokens(automaton, Ragged.of_bytes(candidates)).among(is_kept)

    words = Ragged.of_bytes(list(counts))
    in_words = lattice.over(words.offsets, automaton.longest_at_each(words.values, words.offsets))
    uses = lattices.expected_uses(in_words, costs, np.array([*counts.values()]))
    expected = list(literal.expected_uses(counts, probabilities).values())
    assert uses / 2**lattices.SHARE_BITS == pytest.approx(expected, rel=0.005, abs=0.05)
    n_parts = [len(literal.best_cutting(t, probabilities, t)) if t[1:] else 0 for t in tokens]
    assert lattices.parts_without_itself(lattice, costs).tolist() == n_parts


@pytest.mark.filterwarnings("ignore:the corpus ran out")
@pytest.mark.parametrize("seed", range(3))
def test_training_is_its_literal_twin_but_for_rounding(seed):
    counts = random_counts(random.Random(seed))
    texts = list(Counter(counts).elements())
    merged = bpestage.train(texts=texts, vocab_size=unigram.CANDIDATES_PER_TOKEN * 280)
    expected = literal.train_unigram(counts, merged._vocabulary.tokens, 280)
    vocabulary = bpestage.train(texts=texts, vocab_size=280, algorithm="unigram")._vocabulary
    scores = dict(zip(vocabulary.tokens, vocabulary.scores.tolist(), strict=True))
    assert scores == pytest.approx({t: math.log(p) for t, p in expected.items()}, abs=0.01)


@pytest.fixture(scope="module")
def trained():
    options = {"roles": {"eos": "</s>"}, "special_tokens": ["<pad>"], "algorithm": "unigram"}
    return bpestage.train(texts=real_texts(), vocab_size=1500, **options)


def test_it_is_lossless_and_transformers_gives_its_ids(trained, tmp_path):
    assert (trained.vocab_size, trained.special_tokens) == (1500, {"<pad>": 1498, "</s>": 1499})
    data = awkward(random.Random(0), 5000)
    assert trained.decode_bytes(trained.encode(data)) == data
    trained.save(tmp_path)
    auto = AutoTokenizer.from_pretrained(tmp_path)
    for text in [
        *real_texts(),
        "-" * 999,
        "a</s>...... \n" + awkward(random.Random(1), 999, True).decode(),
    ]:
        assert auto.encode(text) == trained.encode(text, allow_special=True).tolist()
        assert auto.decode(auto.encode(text)) == text


def test_the_result_depends_on_neither_threads_nor_order():
    rng = random.Random(0)
    texts = [*real_texts(), " ".join("".join(rng.choices("abcdef", k=9)) for _ in range(30_000))]
    found = [
        bpestage.train(texts=each, vocab_size=600, algorithm="unigram", threads=threads)
        for each, threads in [(texts, 1), (texts[::-1], 3)]
    ]
    assert found[0]._vocabulary.digest == found[1]._vocabulary.digest


def test_a_small_corpus_and_short_tokens():
    with pytest.warns(InputWarning, match="ran out of recurring strings"):
        model = bpestage.train(texts=["abcd abcd"], algorithm="unigram", max_token_bytes=2)
    assert model.tokenize("abcd") == ["ab", "cd"]


@pytest.mark.parametrize(
    "option", [{"ties": "huggingface"}, {"layout": "cpp"}, {"superwords": 9}, {"balance": "parity"}]
)
def test_options_of_bpe_are_refused_by_name(option):
    with pytest.raises(InputError, match=f"{next(iter(option))}: only BPE has it"):
        bpestage.train(texts=["a"], algorithm="unigram", **option)


def test_an_extension_keeps_the_algorithm_of_its_base(model):
    with pytest.raises(InputError, match="algorithm: an extension keeps that of its base"):
        bpestage.train(texts=["a"], extend=model, add_tokens=1, algorithm="unigram")


@pytest.mark.slow
def test_in_the_workflow_it_shares_the_counts_of_bpe(project):
    for name, start in [("a", 0), ("b", 8000), ("dev", 16_000)]:
        write_documents(project, name, 20, start)
    mixture = {name: {"paths": str(project.folder / name), "share": 0.5} for name in "ab"}
    entry = {"corpus": mixture, "holdout": "dev", "special_tokens": ["<e>"], "vocab_size": 400}
    project.configure(tokenizers={"t": entry})
    project.run()
    project.configure(
        tokenizers={
            "t": entry | {"vocab_size": [400, 500], "sweep": {"algorithm": ["bpe", "unigram"]}}
        },
        comparisons={"c": {"tokenizers": ["t"], "holdout": "dev"}},
        datasets={"d": {"tokenizer": "t-unigram-400", "sources": "dev", "end_of_text": "<e>"}},
    )
    assert "count" not in project.run()
    assert not project.run()
    folder = project.results / "tokenizers/t-unigram-400"
    direct = bpestage.train(mixture, 400, algorithm="unigram", special_tokens=["<e>"])
    assert json.loads((folder / "manifest.json").read_text())["digest"] == direct._vocabulary.digest
    assert "t-unigram-500" in project.command("inspect", project.results / "comparisons/c").out
    assert "score" in project.command("inspect", folder / "vocab.parquet").out
    assert "best path" in project.command("explain", folder, "--text", "the end").out
    project.command("verify", folder)
