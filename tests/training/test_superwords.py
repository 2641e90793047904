import json
import random
import re
from collections import Counter
from dataclasses import replace

import pytest
import tokenizers

import bpestage
from bpestage.api.model import BPE
from bpestage.bpe.merges import Merges
from bpestage.training.design.layout_yaml import read_layout
from tests import literal
from tests.corpora import awkward, real_texts
from tests.support import ask_peers, merged

pytestmark = pytest.mark.filterwarnings("ignore:the corpus ran out of pairs")


def phrases(rng, n):
    words = ["a", "of", "the", "ofa", "é", "x_1", "12345", "(", ");\n", "\n  ", "<|eos|>"]
    pool = [" ".join(rng.choices(words, k=rng.randint(1, 8))) for _ in range(6)]
    return "".join(rng.choice(pool) + rng.choice([" ", "", ".\n"]) for _ in range(n)).encode()


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("seed", range(24))
def test_training_is_its_literal_twin(monkeypatch, seed):
    rng = random.Random(seed)
    # A guess that is too high takes further rounds, and few slots make pairs share them.
    monkeypatch.setattr("bpestage.training.superwords._PAIRS_PER_TOKEN", rng.choice([1, 3]))
    monkeypatch.setattr("bpestage.training.superwords._SLOTS_PER_TOKEN", rng.choice([2, 256]))
    texts, words = [phrases(rng, 60) for _ in range(3)], rng.choice([0, 2, 4])
    common = {
        "texts": texts,
        "split": rng.choice(["gpt2", "cl100k", "code"]),
        "special_tokens": ["<|eos|>"],
    }
    first = bpestage.train(vocab_size=257 + 10, **common)._vocabulary
    across = rng.choice([[], [], ["digits"], ["lines"], ["digits", "lines"]])
    model = bpestage.train(
        vocab_size=257 + 35,
        superwords=25,
        max_token_words=words,
        superwords_across=across,
        **common,
    )
    pattern = model._vocabulary.pipeline.split.pattern
    pretokens = Counter(
        pretoken for text in texts for pretoken in literal.split(text, pattern, ["<|eos|>"])
    )
    del pretokens[b"<|eos|>"]
    rows = literal.train_superwords(pretokens, first.merges.rows(), 25, words)
    assert model._vocabulary.merges.rows() == rows


@pytest.mark.parametrize("seed", range(20))
def test_two_levels_encode_as_one_wherever_they_part(monkeypatch, seed):
    rng = random.Random(seed)
    texts = [phrases(rng, 40) + awkward(rng, 30) for _ in range(4)] + [b"", b"of the " * 300]
    trained = bpestage.train(texts=texts, vocab_size=340, superwords=60, special_tokens=["<|eos|>"])
    vocabulary, rows = trained._vocabulary, trained._vocabulary.merges.rows()
    rows = rng.choice([rows, rng.sample(rows, len(rows))])  # A late token may be an early operand.
    pipeline = vocabulary.pipeline.with_model(whole_pieces=seed % 2 == 1)
    n_early = rng.randrange(len(rows))
    monkeypatch.setattr("bpestage.tokenizer.models.late_merges.first_late_merge", lambda _: n_early)
    model = BPE(
        replace(vocabulary, merges=Merges.of_rows(rows), pipeline=pipeline), trained._origin
    )
    whole = {b"<|eos|>": len(vocabulary) - 1} | (
        vocabulary.ids if pipeline.model.whole_pieces else {}
    )
    texts += vocabulary.tokens[256:]
    for text, ids in zip(texts, model.encode_batch(texts, allow_special=True), strict=True):
        pretokens = literal.split(text, pipeline.split.pattern, ["<|eos|>"])
        expected = [
            [whole[p]] if p in whole else literal.merge_pretoken(p, rows) for p in pretokens
        ]
        assert ids.tolist() == [i for each in expected for i in each]


def test_each_cap_holds_until_it_is_lifted():
    texts = [*real_texts()[:3], "one two three four five six 1234567 cats\nand dogs\n" * 50]

    def superwords(**options):
        return b"\0".join(
            merged(bpestage.train(texts=texts, vocab_size=2000, superwords=700, **options))[-700:]
        )

    breaches = {
        "max_token_words": (0, rb"(?:\w+[^\w\0]+){4}\w"),
        "digits": (["digits"], rb"\d{4}|\d[^\d\0]|[^\d\0]\d"),
        "lines": (["lines"], rb"\w[^\0]*\n|\n[^\0]*\w"),
    }
    capped = superwords()
    assert re.search(rb"\w \w+ \w+ \w", capped)
    for cap, (value, breach) in breaches.items():
        assert not re.search(breach, capped)
        assert re.search(breach, superwords(**{cap if value == 0 else "superwords_across": value}))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"vocab_size": 2500},
        {"vocab_size": 2500, "split": "o200k", "normalize": "nfc", "superwords_across": ["lines"]},
        {"vocab_size": 2500, "split": [{"regex": r"\p{N}"}, "gpt2"], "ties": "huggingface"},
        {"vocab_size": 8000, "split": "code", "layout": "cpp"},
        {"add_tokens": 600, "prune": 100},
    ],
    ids=range(5),
)
def test_other_tools_give_the_same_ids(tmp_path, model, options):
    base = {"extend": model} if "add_tokens" in options else {}
    ours = bpestage.train(texts=real_texts(), superwords=500, **options, **base)
    ours.save(tmp_path)
    rng = random.Random(0)
    texts = [*real_texts()[1::2], *(awkward(rng, 40).decode(errors="ignore") for _ in range(99))]
    expected = [ids.tolist() for ids in ours.encode_batch(texts, allow_special=True)]
    assert sum(bool(re.search(rb"\w \w", token)) for token in merged(ours)) > 20
    file = tmp_path / "tokenizer.json"
    assert [
        each.ids for each in tokenizers.Tokenizer.from_file(str(file)).encode_batch(texts)
    ] == expected
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    script = """
        import tokenizers
        tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
        encodings = tokenizer.encode_batch(json.load(open(sys.argv[2])))
        print(json.dumps([list(map(int, each.ids)) for each in encodings]))
    """
    assert ask_peers(script, file, tmp_path / "texts.json") == expected
    for again in (bpestage.load(tmp_path), bpestage.load(file)):
        assert [ids.tolist() for ids in again.encode_batch(texts, allow_special=True)] == expected
    assert ours.encode_with_offsets(texts[0])[0].tolist() == expected[0]
    if base:
        kept = [i for i in range(model.vocab_size) if ours.id_to_token(i) == model.id_to_token(i)]
        assert len(kept) >= model.vocab_size - 100  # A pruned token may be learned again.
        assert ours.vocab_size == model.vocab_size + 500
    if "layout" in options:
        for token, i in read_layout(tmp_path / "layout.lock.yaml").fixed.items():
            assert ours.encode(token).tolist() == [i]
        assert ours.token_to_id("Ġreturn") in ours.encode("qq return qq")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"superwords": 100}, "leaves no room for 100"),
        ({"superwords": 10, "split": "lines"}, "span words already"),
        ({"max_token_words": 3}, "need `superwords`"),
        ({"superwords": 10, "superwords_across": ["words"]}, "expected digits or lines"),
    ],
)
def test_settings_that_conflict(options, message):
    with pytest.raises(ValueError, match=message):
        bpestage.train(texts=["a"], vocab_size=300, **options)


def test_the_wider_split_is_named_after_the_first():
    model = bpestage.train(texts=real_texts()[1:2], vocab_size=300, superwords=10, split="code")
    assert repr(model).endswith("split runs of the pre-tokens of code>")


@pytest.mark.slow
def test_each_size_has_its_own_last_tokens(project):
    source = project.write("a.txt", real_texts()[1])
    project.configure(
        tokenizers={"t": {"corpus": "a.txt", "vocab_size": [500, 600], "superwords": 50}}
    )
    targets = [f"results/tokenizers/t-{size}/tokenizer.json" for size in (500, 600)]
    assert project.run(*targets)["count"] == 1
    for size in (500, 600):
        found = bpestage.load(project.results / f"tokenizers/t-{size}")
        assert merged(found) == merged(bpestage.train(source, size, superwords=50))
