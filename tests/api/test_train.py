import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rustbpe
import tokenizers

import bpestage
from bpestage.core.strings import byte_alphabet
from bpestage.text.splits import PATTERNS
from tests import literal
from tests.corpora import awkward, real_texts
from tests.support import merged

pytestmark = pytest.mark.filterwarnings("ignore:the corpus ran out of pairs")


@pytest.mark.parametrize("split", [*PATTERNS, {"regex": r"\w+"}], ids=str)
def test_training_matches_the_literal_rules(split, tiny_batches):
    rng, pattern = (
        random.Random(str(split)),
        split["regex"] if isinstance(split, dict) else PATTERNS[split],
    )
    for cap in (None, 3):
        texts = [awkward(rng, 60) for _ in range(6)]
        pretokens = Counter(
            pretoken for text in texts for pretoken in literal.split(text, pattern, ["<|eos|>"])
        )
        del pretokens[b"<|eos|>"]
        rows, _ = literal.train(pretokens, 40, list(pretokens.values()), max_size=cap)
        model = bpestage.train(
            texts=texts,
            vocab_size=297,
            split=split,
            special_tokens=["<|eos|>"],
            max_token_bytes=cap,
        )
        assert model._vocabulary.merges.rows() == rows
        assert model.special_tokens == {"<|eos|>": 256 + len(rows)}


@pytest.mark.parametrize("split", ["gpt2", "cl100k"])
def test_the_merges_are_rustbpes(split):
    peer = rustbpe.Tokenizer()
    peer.train_from_iterator(iter(real_texts()), 3000, pattern=PATTERNS[split])
    expected = [bytes(token) for token, _ in peer.get_mergeable_ranks()[256:]]
    assert merged(bpestage.train(texts=real_texts(), vocab_size=3000, split=split)) == expected


def test_huggingface_ties_give_the_merges_of_tokenizers():
    peer = tokenizers.Tokenizer(tokenizers.models.BPE())
    peer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=3000, initial_alphabet=list(byte_alphabet()), show_progress=False
    )
    peer.train_from_iterator(real_texts(), trainer)
    ours = merged(
        bpestage.train(texts=real_texts(), vocab_size=3000, split="gpt2", ties="huggingface")
    )
    spelled = [token.decode("latin-1").translate(byte_alphabet()) for token in ours]
    assert spelled == [peer.id_to_token(i) for i in range(256, 3000)]


def test_counts_beyond_32_bits(tmp_path):
    table = pa.table({"piece": [b"cd", b"ab", b"rare"], "count": [5, 3 * 10**9, 2]})
    pq.write_table(table, tmp_path / "counts.parquet")
    assert merged(bpestage.train(tmp_path / "counts.parquet", 300, min_count=3)) == [b"ab", b"cd"]


@pytest.mark.parametrize(
    ("texts", "options", "tokens"),
    [
        (["cd", "ab", "cd", "ab"], {}, [b"ab", b"cd"]),
        (["ab", "ab", "cd", "cd"], {}, [b"ab", b"cd"]),
        (["a\n\n\n" * 5], {"split": "gpt2"}, [b"\n\n"]),
        (["x<eos>y<eos>z<eos>"], {"special_tokens": ["<eos>"]}, []),
        (["abcd"] * 3, {"max_token_bytes": 1}, []),
        (["abcd"] * 3, {"max_token_bytes": 4}, [b"ab", b"cd", b"abcd"]),
        (["a", "b"] * 3, {"split": "none"}, []),
    ],
)
def test_faults_that_other_trainers_have_had(texts, options, tokens):
    assert merged(bpestage.train(texts=texts, vocab_size=300, **options)) == tokens


@pytest.mark.parametrize(
    "texts",
    [
        [["ab", "ab"], ("cd",), "cd"],
        pa.array(["ab", "cd"] * 2),
        [pa.chunked_array([["ab", "cd"]])] * 2,
    ],
)
def test_texts_may_come_in_batches(texts):
    assert merged(bpestage.train(texts=texts, special_tokens=None)) == [b"ab", b"cd"]


def test_an_empty_file_gives_no_merges_and_says_so(project):
    with pytest.warns(UserWarning, match="ran out of pairs after 0 merges.* 256 IDs, not 300"):
        assert bpestage.train(project.write("empty.txt", ""), 300).vocab_size == 256


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": 100}, "vocab_size: expected a whole number from 256"),
        ({"vocab_size": 256, "special_tokens": ["<s>"]}, "too small for the bytes"),
        ({"split": "gpt4"}, "split: expected one of gpt2, cl100k"),
        ({"split": {"regex": "("}}, "not a valid regex"),
        ({"split": {"regex": "(?a)(?u)a"}}, "not a valid regex"),
        ({"split": {"regex": "\udcff"}}, "split: expected"),
        ({"text_field": "\udcff"}, "text_field: expected text"),
        ({"ties": "first"}, "ties: expected bytes or huggingface"),
        ({"special_tokens": ["<s>", "<s>"]}, "listed twice"),
        ({"special_tokens": [""]}, "2 or more bytes"),
        ({"special_tokens": {"<s>": 5}}, "only an extension can give them IDs"),
        ({"max_token_bytes": 0}, "max_token_bytes"),
        ({"sample": 0}, "sample"),
        ({"texts": {"text": ["abab"]}}, "found a dict"),
        ({"texts": [{"text": "abab"}]}, "found a dict"),
        ({"texts": None, "paths": {"en": {"share": 1}}}, "corpus.en: `paths` is required"),
        ({"text_field": "text"}, "apply to paths, and not to texts"),
        ({"paths": "also"}, "either paths, or texts"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bpestage.train(**{"texts": ["abab"], "vocab_size": 300, **options})


def test_tokens_beyond_the_limit_name_the_cure(monkeypatch):
    monkeypatch.setattr("bpestage.training.growth.MAX_TOKEN_BYTES", 1000)
    with pytest.raises(ValueError, match="set `max_token_bytes`"):
        bpestage.train(texts=["a" * 10_000], vocab_size=300)


def test_the_same_inputs_give_the_same_files(project):
    paths = [project.write(f"{i}.txt", text) for i, text in enumerate(real_texts())]
    bpestage.train(paths, 1000, threads=1).save(project.folder / "one")
    bpestage.train(paths[::-1], 1000, threads=2).save(project.folder / "two")
    bpestage.load(project.folder / "one").save(project.folder / "three")
    one, two, three = (
        {path.name: path.read_bytes() for path in (project.folder / name).iterdir()}
        for name in ("one", "two", "three")
    )
    assert len(one) == 6
    assert one == two == three


def test_extending_goes_on_where_training_stopped():
    small, large = (
        bpestage.train(texts=real_texts(), vocab_size=n, split="gpt2") for n in (500, 1500)
    )
    extended = bpestage.train(texts=real_texts(), vocab_size=1500, extend=small)
    assert extended._vocabulary.digest == large._vocabulary.digest


def test_extending_by_lines_keeps_every_id_and_learns_across_words(model, model_folder):
    wider = bpestage.train(
        texts=real_texts(),
        vocab_size=2500,
        extend=model_folder,
        split="lines",
        special_tokens=["<|new|>"],
    )
    assert [wider.decode_bytes([i]) for i in range(2000)] == [
        model.decode_bytes([i]) for i in range(2000)
    ]
    assert wider.special_tokens == {"<|eos|>": 1999, "<|new|>": 2499}
    assert merged(wider)[:1743] == merged(model)
    assert b" of the" in merged(wider)
    assert len(wider.encode(real_texts()[0])) < len(model.encode(real_texts()[0]))
    with pytest.raises(
        ValueError, match=r"too small for the tokenizer that it extends \(2000 IDs\)"
    ):
        bpestage.train(texts=["ab"], vocab_size=1000, extend=model)


def test_counts_that_would_overflow_are_refused(tmp_path):
    pq.write_table(
        pa.table({"piece": [b"a" * 1100], "count": [2**53]}), tmp_path / "counts.parquet"
    )
    with pytest.raises(ValueError, match="more than the limit"):
        bpestage.train(tmp_path / "counts.parquet", 300)


def test_saving_replaces_a_damaged_model_by_force_and_never_anothers_manifest(project, model):
    manifest = project.write("manifest.json", '{"name": "mine"}')
    with pytest.raises(ValueError, match="belongs to no tokenizer"):
        model.save(project.folder)
    assert list(project.folder.iterdir()) == [manifest]
    project.write("vocab.parquet", "")
    manifest.write_text("{")
    with pytest.raises(ValueError, match="or was edited"):
        model.save(project.folder)
    model.save(project.folder, force=True)
    assert bpestage.load(project.folder).vocab_size == 2000


@pytest.mark.parametrize("name", ["tokenizer_config.json", "tokenizer.json", "vocab.json"])
def test_saving_keeps_another_tools_tokenizer_unless_forced(project, model, name, recwarn):
    theirs = project.write(name, '{"chat_template": "mine"}')
    with pytest.raises(ValueError, match=f"{name}: it is another tool's.*--force"):
        model.save(project.folder)
    assert [path.read_text() for path in project.folder.iterdir()] == ['{"chat_template": "mine"}']
    model.save(project.folder, force=True)
    model.save(project.folder)
    assert not theirs.exists() if name == "vocab.json" else "mine" not in theirs.read_text()[:30]
    assert not recwarn
    project.write("tokenizer_config.json", '{"chat_template": "added later"}')
    with pytest.raises(ValueError, match="or was edited"):
        model.save(project.folder)
