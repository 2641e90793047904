"""Extending and pruning work alike for BPE, WordPiece and Unigram."""

import io
import json
import random
from collections import Counter

import pyarrow.parquet as pq
import pytest
import sentencepiece
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

import bpestage
from bpestage.core.errors import InputError
from bpestage.training import joining
from tests.corpora import real_texts
from tests.support import bpestage as command

FAMILIES = ["wordpiece", "unigram", "bpe", "sentencepiece-unigram", "sentencepiece-bpe"]
LINES = [line for text in real_texts() for line in text[:30_000].splitlines() if line.strip()]
OLD, NEW, OTHER = LINES[: len(LINES) // 2 : 2], LINES[1::9], LINES[2::23]


def write_base(folder, family):
    algorithm = family.removeprefix("sentencepiece-")
    if algorithm != family:
        options = {"model_type": algorithm, "vocab_size": 900, "minloglevel": 2, "num_threads": 1}
        if algorithm == "bpe":  # As in Llama 2.
            options |= {"byte_fallback": True, "normalization_rule_name": "identity"}
            options |= {"remove_extra_whitespaces": False}
        train, file = sentencepiece.SentencePieceTrainer.train, io.BytesIO()
        train(sentence_iterator=iter(OLD), model_writer=file, **options)
        (folder / "tokenizer.model").write_bytes(file.getvalue())
        return folder / "tokenizer.model"
    options = {"vocab_size": 900, "special_tokens": ["[UNK]"], "show_progress": False}
    if family == "wordpiece":
        stock = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        stock.normalizer, stock.decoder = normalizers.BertNormalizer(), decoders.WordPiece()
        stock.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**options)
    elif family == "unigram":
        stock = Tokenizer(models.Unigram())
        stock.pre_tokenizer, stock.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="[UNK]", **options)
    else:
        stock = Tokenizer(models.BPE())
        stock.pre_tokenizer, stock.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options
        )
    stock.train_from_iterator(OLD, trainer)
    stock.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


@pytest.fixture(scope="module", params=FAMILIES)
def base_file(request, tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"), request.param)


@pytest.fixture(scope="module")
def base(base_file):
    return bpestage.load(base_file)


def check_saved(model, folder, base_file):
    """The base's own reader, and any other that has a file, must give our IDs."""
    model.save(folder)
    assert (folder / base_file.name).exists()
    expected = [model.encode(line).tolist() for line in OTHER]
    if (folder / "tokenizer.json").exists():
        stock = Tokenizer.from_file(str(folder / "tokenizer.json"))
        assert [
            each.ids for each in stock.encode_batch(OTHER, add_special_tokens=False)
        ] == expected
    if (folder / "tokenizer.model").exists():
        processor = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
        assert processor.encode(OTHER) == expected


def test_an_extension_keeps_every_id_and_score_and_saves_tokens(base, base_file, tmp_path):
    texts = OLD[::3]
    model = bpestage.train(texts=texts, extend=base, add_tokens=150)
    old, new = base._vocabulary, model._vocabulary
    assert (new.tokens[: len(old)], len(new)) == (old.tokens, len(old) + 150)
    assert new.scores[: len(old)].tolist() == old.scores.tolist()
    assert sum(map(model.count, texts)) < 0.93 * sum(map(base.count, texts))
    assert bpestage.diff(base, model)["verdict"] == "compatible"
    assert (
        new.digest
        == bpestage.train(texts=texts[::-1], extend=base, add_tokens=150)._vocabulary.digest
    )
    check_saved(model, tmp_path, base_file)


def test_scripts_leave_other_text_as_it_was(base):
    model = bpestage.train(texts=NEW, extend=base, add_tokens=60, scripts="Cyrillic")
    assert model.vocab_size == base.vocab_size + 60
    for line in filter(str.isascii, OTHER):
        assert model.encode(line).tolist() == base.encode(line).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_pruning_the_unused_leaves_the_corpus_cut_as_it_was(base, base_file, tmp_path, seed):
    texts = random.Random(seed).sample(LINES, 40)
    model = bpestage.train(texts=texts, extend=base, prune="unused")
    assert model.vocab_size < base.vocab_size - 100
    assert list(map(model.tokenize, texts)) == list(map(base.tokenize, texts))
    for token in base._vocabulary.ids:  # Letters and punctuation stay, wherever they stand.
        assert len(token.removeprefix(b"##")) != 1 or token in model._vocabulary.ids
    check_saved(model, tmp_path, base_file)


def test_pruned_ids_go_to_new_tokens(base, base_file, tmp_path):
    model = bpestage.train(texts=OLD[::3], extend=base, prune=50, add_tokens=50)
    assert (model.vocab_size, bpestage.diff(base, model)["moved"]) == (base.vocab_size, [])
    check_saved(model, tmp_path, base_file)


def test_pruned_ids_that_get_no_new_token_can_be_saved(base, base_file, tmp_path):
    with pytest.warns(UserWarning, match="got no new token"):
        model = bpestage.train(texts=OLD[:9], extend=base, prune=50, add_tokens=5)
    check_saved(model, tmp_path, base_file)


def test_adding_tokens_after_pruning_the_unused_reserves_no_id(base, base_file, tmp_path):
    pruned = bpestage.train(texts=LINES[::20], extend=base, prune="unused")
    model = bpestage.train(texts=LINES[::20], extend=base, prune="unused", add_tokens=5)
    assert model.vocab_size == pruned.vocab_size + 5
    check_saved(model, tmp_path, base_file)


def test_a_unigrams_last_id_can_be_left_reserved(tmp_path):
    scores = [("?", 0.0), ("a", -9.0), ("b", -2.0), ("bb", -3.0), ("bbb", -4.0)]
    Tokenizer(models.Unigram(scores, 0)).save(str(tmp_path / "tokenizer.json"))
    with pytest.warns(UserWarning, match="got no new token"):
        model = bpestage.train(texts=["ab"] * 3, extend=tmp_path, prune=2, add_tokens=1)
    model.save(tmp_path / "out")
    stock = Tokenizer.from_file(str(tmp_path / "out/tokenizer.json"))
    assert stock.encode("abbbb").ids == model.encode("abbbb").tolist() == [3, 2, 2, 2]
    assert stock.get_vocab_size() == model.vocab_size == 5


def test_special_tokens_alone_need_no_corpus(base):
    model = bpestage.train(extend=base, special_tokens=["<|new|>"])
    assert (model.vocab_size - 1, model.special_tokens["<|new|>"]) == (base.vocab_size,) * 2
    with pytest.raises(InputError, match="give either paths, or texts"):
        bpestage.train(extend=base, add_tokens=1)


@pytest.mark.parametrize("option", [{"sample": 0.5}, {"min_count": 2}, {"split": "lines"}])
def test_pruning_the_unused_must_see_the_corpus_as_the_base_does(model, option):
    with pytest.raises(InputError, match="prune: `unused` "):
        bpestage.train(texts=["a"], extend=model, prune="unused", **option)


def test_the_flag_takes_a_number_to_prune_or_the_word(project, model):
    model.save(project.folder / "base")
    corpus, out = project.write("corpus.txt", "a b"), project.folder / "out"
    command("train", corpus, "--extend", project.folder / "base", "--prune", "1,000", "-o", out)
    assert bpestage.load(out).vocab_size == model.vocab_size - 1000
    with pytest.raises(InputError, match="prune: expected a number of tokens, `unused`, or"):
        bpestage.train(corpus, extend=model, prune="unusd")


def test_a_prefix_that_made_a_word_unknown_stays(project):
    base = bpestage.load(project.write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\nab\n##bc\nabd\n##b\n"))
    model = bpestage.train(texts=["abc", "bc"], extend=base, prune="unused")
    assert model.tokenize("abc") == base.tokenize("abc") == ["[UNK]"]
    assert [model.token_to_id(name) is not None for name in ("ab", "abd")] == [True, False]


def test_a_new_continuation_starts_from_old_continuations(project):
    words = "[UNK] [CLS] [SEP] a b c d ##a ##b ##c ##d".replace(" ", "\n")
    base = bpestage.load(project.write("vocab.txt", words))
    model = bpestage.train(texts=["acd bcd ccd dcd"], extend=base, add_tokens=1)
    bpestage.diff(base, model, output=project.folder / "map.parquet")
    added = model.token_to_id("##cd")
    assert pq.read_table(project.folder / "map.parquet")["base_ids"][added].as_py() == [9, 10]


@pytest.mark.parametrize("seed", range(5))
def test_each_joined_run_saves_the_most(seed):
    rng = random.Random(seed)
    words = [
        (tuple(rng.choices(range(3), k=rng.randint(1, 8))), rng.randint(1, 9)) for _ in range(40)
    ]
    quick = joining._Words(iter(words))
    for token in range(3, 20):
        savings = Counter()
        for word, count in words:
            for run in {word[a:b] for b in range(len(word) + 1) for a in range(b - 1)}:
                savings[run] += count * (len(word) - len(joining._replaced(word, run, token)))
        run = quick.best()
        assert savings[run] == max(savings.values())
        quick.join(run, token)
        words = [(joining._replaced(word, run, token), count) for word, count in words]


def test_the_workflow_and_the_command_adapt_an_encoder(project):
    base = str(write_base(project.folder, "wordpiece"))
    project.write("corpus.txt", "\n".join(OLD[:40]))
    project.write("holdout.txt", "\n".join(OLD[40:400]))
    small = {"extend": base, "corpus": "corpus.txt", "holdout": "holdout.txt", "prune": "unused"}
    project.configure(
        tokenizers={"small": small, "marked": {"extend": base, "special_tokens": ["<m>"]}}
    )
    project.run()
    metrics = json.loads((project.results / "tokenizers/small/metrics.json").read_text())
    assert 0 < metrics["extension"]["recut_share"] < 1
    assert "Cut differently" in (project.results / "tokenizers/small/report.html").read_text()
    project.command("train", "corpus.txt", "--extend", base, "--prune", "unused", "-o", "small")
    project.command("train", "--extend", base, "--special-token", "<m>", "-o", "marked")
    for name in ("small", "marked"):
        folders = project.folder / name, project.results / "tokenizers" / name
        assert bpestage.diff(*folders)["verdict"] == "identical"
