"""WordPiece, Unigram and BPE in random pipelines give the IDs of the library that made them."""

import io
import json
import os
import pickle
import random
from functools import cache

import pytest
import sentencepiece
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, trainers

import bpestage
from bpestage.core.errors import InputError, InputWarning
from bpestage.tokenizer.exchange import sentencepiece as reader
from tests.corpora import real_texts

WORDS = [
    *"aAb1.,-_'$ \n\t\r\x01\u00a0\u200b\u3000\u2581",
    *"éÉİßΣЙ中😀한²½\ufb01\uff21\uff76\uff9e\u0301\u0323\u200d\u2122\u0600\u0e33\ufffd",
    *["  ", "   ", "\r\n", "...", "-----", "``", "##", "<m>", "<0x41>", "\u1112\u1161", "12345"],
    *[" the", " the", " The", " token", "ing", " of", " n't", "x" * 120],
]
CORPUS = [line for text in real_texts() for line in text[:5000].splitlines()]
CORPUS += ["".join(random.Random(i).choices(WORDS[:-1], k=20)) for i in range(100)]
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 10))


def random_texts(rng, lengths=(0, 1, 2, 3, 8, 30, 400)):
    return ["".join(rng.choices(WORDS, k=rng.choice(lengths))) for _ in range(60)]


def trained_by_sentencepiece(**options):
    model, defaults = io.BytesIO(), {"vocab_size": 900, "hard_vocab_limit": False, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS), model_writer=model, minloglevel=2, **defaults | options
    )
    return model.getvalue()


@cache
def default_rules():
    return reader._last(reader._fields(trained_by_sentencepiece(model_type="bpe"))[3][0])[2]


def random_normalizers(rng):
    flags = [rng.random() < 0.7, rng.random() < 0.7, rng.choice([None, True, False])]
    choices = [
        normalizers.BertNormalizer(*flags, rng.random() < 0.5),
        normalizers.Precompiled(default_rules()),
        rng.choice([normalizers.NFC, normalizers.NFD, normalizers.NFKC, normalizers.NFKD])(),
        normalizers.Lowercase(),
        normalizers.StripAccents(),
        normalizers.Nmt(),
        normalizers.Strip(rng.random() < 0.5, rng.random() < 0.7),
        normalizers.Replace("``", '"'),
        normalizers.Replace(Regex(rng.choice([" {2,}", r"\s+"])), rng.choice([" ", "\u2581", ""])),
        normalizers.Prepend("\u2581"),
    ]
    return rng.sample(choices, rng.randint(0, 3))


def random_splits(rng):
    behavior = rng.choice(["isolated", "contiguous", "removed", "merged_with_next"])
    early = [
        pre_tokenizers.BertPreTokenizer(),
        pre_tokenizers.Whitespace(),
        pre_tokenizers.WhitespaceSplit(),
        pre_tokenizers.CharDelimiterSplit("-"),
        pre_tokenizers.Split(Regex(r"\p{L}+|\d"), "removed", invert=True),
        pre_tokenizers.Split(Regex("[ ,]"), "merged_with_previous"),
    ]
    anywhere = [pre_tokenizers.Punctuation(behavior), pre_tokenizers.Digits(rng.random() < 0.5)]
    scheme = rng.choice(["always", "always", "never"])
    middle = [
        pre_tokenizers.Metaspace(prepend_scheme=scheme, split=rng.random() < 0.7),
        pre_tokenizers.ByteLevel(rng.random() < 0.3, use_regex=rng.random() < 0.7),
    ]
    middle = rng.choice([[], middle[:1], middle[:1], middle[1:]])
    late = rng.sample(anywhere, rng.choice([0, 0, 1]))
    return [*rng.sample(early + anywhere, rng.choice([0, 1, 1, 2])), *middle, *late]


def random_tokenizer(rng, algorithm):
    options = {"vocab_size": 900, "special_tokens": ["[UNK]"], "show_progress": False}
    if algorithm == "wordpiece":
        model = models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=rng.choice([9, 100]))
        trainer = trainers.WordPieceTrainer(limit_alphabet=300, **options)
    elif algorithm == "unigram":
        model, trainer = models.Unigram(), trainers.UnigramTrainer(unk_token="[UNK]", **options)
    else:
        affixes = [("continuing_subword_prefix", "##"), ("end_of_word_suffix", "</w>")]
        affixes = dict(rng.sample(affixes, rng.randint(0, 2)))
        model = models.BPE(unk_token="[UNK]", fuse_unk=rng.random() < 0.5, **affixes)
        trainer = trainers.BpeTrainer(**options, **affixes)
    stock = tokenizers.Tokenizer(model)
    stock.normalizer = normalizers.Sequence(random_normalizers(rng))
    stock.pre_tokenizer = pre_tokenizers.Sequence(random_splits(rng))
    stock.train_from_iterator(rng.sample(CORPUS, 100), trainer)
    flags = {flag: rng.random() < 0.3 for flag in ("lstrip", "rstrip", "special")}
    stock.add_tokens([AddedToken("<m>", normalized=not any(flags.values()), **flags)])
    return stock


def ids_of(stock, texts):
    return [each.ids for each in stock.encode_batch(texts, add_special_tokens=False)]


def check_same(texts, ours, theirs):
    for text, own, other in sorted(
        zip(texts, ours, theirs, strict=True), key=lambda row: len(row[0])
    ):
        assert list(map(int, own)) == other, repr(text)


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("algorithm", ["wordpiece", "unigram", "bpe"])
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_random_tokenizer_json(algorithm, seed, tmp_path):
    rng, path = random.Random(f"{algorithm} {seed}"), tmp_path / "t.json"
    random_tokenizer(rng, algorithm).save(str(path))
    texts, model = random_texts(rng), bpestage.load(path)
    expected = ids_of(tokenizers.Tokenizer.from_file(str(path)), texts)
    check_same(texts, model.encode_batch(texts, allow_special=True), expected)
    assert (model.algorithm, isinstance(model, bpestage.BPE)) == (algorithm, algorithm == "bpe")

    model.save(tmp_path / "saved")
    exported = tmp_path / "saved/tokenizer.json"
    check_same(texts, ids_of(tokenizers.Tokenizer.from_file(str(exported)), texts), expected)
    copies = [
        *map(bpestage.load, [tmp_path / "saved", exported]),
        pickle.loads(pickle.dumps(model)),
    ]
    for copy in copies:
        check_same(texts, copy.encode_batch(texts, allow_special=True), expected)
    for text, ids in zip(texts[:10], expected, strict=False):
        found, spans = model.encode_with_offsets(text, allow_special=True)
        assert found.tolist() == ids
        assert all(0 <= start <= end <= len(text) for start, end in spans.tolist())


@pytest.mark.filterwarnings("ignore:the saved tokenizer.json can give other IDs")
@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_random_sentencepiece_model(algorithm, seed, tmp_path):
    rng, path = random.Random(f"{algorithm} {seed}"), tmp_path / "t.model"
    choices = {
        "normalization_rule_name": ["nmt_nfkc", "nfkc", "nmt_nfkc_cf", "identity"],
        "add_dummy_prefix": [True, True, False],
        "remove_extra_whitespaces": [True, False],
        "treat_whitespace_as_suffix": [False, False, True],
        "byte_fallback": [False, True],
        "split_by_whitespace": [True, True, False],
        "user_defined_symbols": [[], ["<m>", "\uff21", "##"], ["\u2581\u2581", "\n"]],
    }
    options = {key: rng.choice(values) for key, values in choices.items()} if seed else {}
    path.write_bytes(trained_by_sentencepiece(model_type=algorithm, **options))
    stock, model = sentencepiece.SentencePieceProcessor(str(path)), bpestage.load(path)
    texts = [*random_texts(rng), "".join(rng.choices(WORDS, k=20_000))]
    if options.get("treat_whitespace_as_suffix") and options["remove_extra_whitespaces"]:
        # The one documented difference: a text of which nothing is left gets no space from us.
        texts = [text for text in texts if stock.normalize(text) != "\u2581"]
    check_same(texts, model.encode_batch(texts), stock.encode(texts))
    model.save(tmp_path / "saved")
    check_same(texts, bpestage.load(tmp_path / "saved").encode_batch(texts), stock.encode(texts))

    # The export agrees on text without ties, combining marks, and pieces that a rule changes.
    plain = [
        " ".join(rng.sample(["the", "", "token", "é", "<m>", "A", "of"], 4)) for _ in range(30)
    ]
    exported = tokenizers.Tokenizer.from_file(str(tmp_path / "saved/tokenizer.json"))
    check_same(plain, ids_of(exported, plain), stock.encode(plain))


def test_an_export_that_may_differ_from_sentencepiece_says_so(tmp_path):
    (tmp_path / "t.model").write_bytes(trained_by_sentencepiece())
    with pytest.warns(InputWarning, match="breaks some ties .* and normalizes some combining"):
        bpestage.load(tmp_path / "t.model").save(tmp_path / "saved")


@pytest.mark.parametrize("first", [normalizers.Strip(), normalizers.Lowercase()])
def test_the_first_word_gets_a_space_only_at_the_start_of_the_text(tmp_path, first):
    stock = random_tokenizer(random.Random(0), "unigram")
    stock.normalizer = first
    splits = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme="first")]
    stock.pre_tokenizer = pre_tokenizers.Sequence(splits)
    stock.save(str(tmp_path / "t.json"))
    texts, stock = random_texts(random.Random(0)), stock.from_file(str(tmp_path / "t.json"))
    ours = bpestage.load(tmp_path / "t.json").encode_batch(texts, allow_special=True)
    check_same(texts, ours, ids_of(stock, texts))


@pytest.mark.parametrize(
    ("model", "decoder"),
    [
        (models.WordPiece(unk_token="?"), decoders.WordPiece()),
        (models.WordPiece(unk_token="?"), decoders.WordPiece(cleanup=False)),
        (models.BPE(unk_token="?", end_of_word_suffix="</w>"), decoders.BPEDecoder()),
        (models.BPE(unk_token="?"), None),
    ],
)
def test_decoding_and_offsets_are_those_of_tokenizers(tmp_path, model, decoder):
    stock = tokenizers.Tokenizer(model)
    stock.normalizer, stock.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    stock.decoder, trainer = decoder, model.get_trainer()
    trainer.vocab_size, trainer.show_progress = 700, False
    if isinstance(decoder, decoders.BPEDecoder):
        trainer.end_of_word_suffix = "</w>"
    stock.train_from_iterator([*CORPUS, "? ?"], trainer)
    stock.save(str(tmp_path / "t.json"))
    ours = bpestage.load(tmp_path / "t.json")
    for text in (line for line in CORPUS[:150] if "?" not in line and "#" not in line):
        expected, (ids, spans) = stock.encode(text), ours.encode_with_offsets(text)
        assert list(map(tuple, spans.tolist())) == expected.offsets
        stream = ours.decode_stream()
        assert ours.decode(ids) == "".join(map(stream.step, ids)) == stock.decode(expected.ids)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normalizer": {"type": "ByteLevel"}}, "the normalizer ByteLevel"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"}}, "are damaged"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "the pre_tokenizer UnicodeScripts"),
        ({"decoder": {"type": "CTC"}}, "the decoder CTC"),
        ({"model": {"vocab": {"a": 0}, "unk_token": "a"}}, "the model type WordLevel"),
        ({"model": {"vocab": [["a", float("nan")]]}}, "score is not a finite number"),
        ({"model": {"vocab": [["a", 0]], "unk_id": 1}}, "not a usable tokenizer.json"),
    ],
)
def test_anything_else_is_refused_by_name(tmp_path, change, message):
    (tmp_path / "t.json").write_text(json.dumps({"model": {"vocab": [["a", -1]]}} | change))
    with pytest.raises(InputError, match=rf"t\.json: .*{message}"):
        bpestage.load(tmp_path / "t.json")


WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "hello", "##s", "world"]


@pytest.mark.parametrize(("ending", "last"), [("\n", ""), (" \r\n", ""), ("\t\n", "\n\n")])
def test_a_vocab_txt_as_people_save_it(tmp_path, ending, last):
    (tmp_path / "vocab.txt").write_bytes((ending.join([*WORDS, ""]) + last).encode())
    model = bpestage.load(tmp_path)
    assert model.encode("Hellos world", add_special_tokens=True).tolist() == [2, 4, 5, 6, 3]
    assert (model.special_tokens["[MASK]"], model.vocab_size) == (7, 8)
    model.save(tmp_path / "copy")
    config = json.loads((tmp_path / "copy/tokenizer_config.json").read_text())
    assert "token_type_ids" in config["model_input_names"]


def test_a_vocab_json_follows_its_config_however_it_is_named(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "\\u0120": 1}')
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    config = {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    for name in (tmp_path, tmp_path / "vocab.json"):
        assert bpestage.load(name).encode("a").tolist() == [1, 0]
    with pytest.raises(InputError, match="name a folder"):
        bpestage.load(tmp_path / "merges.txt")


def test_a_merges_txt_may_have_stray_spaces_but_must_hold_merges(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "b": 1, "ab": 2}')
    (tmp_path / "merges.txt").write_text("#version: 0.2\n  \na b \n")
    assert bpestage.load(tmp_path).encode("aab").tolist() == [0, 2]
    for content, message in [("", "beside it is empty"), ("a b\nab", r"line 2 of merges\.txt")]:
        (tmp_path / "merges.txt").write_text(content)
        with pytest.raises(InputError, match=message):
            bpestage.load(tmp_path)


def test_longest_match_is_refused_where_tokens_have_a_prefix(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS))
    with pytest.raises(InputError, match="knows no subword prefix"):
        bpestage.build_dataset(tmp_path, __file__, tmp_path / "a.bin", encoder="longest_match")


def test_a_unigram_with_a_gap_in_its_ids_is_not_saved_with_other_ids(tmp_path):
    bpestage.train(texts=["ab ab"], vocab_size=257, algorithm="unigram").save(tmp_path / "a")
    model = bpestage.load(tmp_path / "a", special_tokens={"<x>": 260})
    with pytest.raises(InputError, match="the ID 257 is unused"):
        model.save(tmp_path / "b")
