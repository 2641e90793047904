"""WordPiece, Unigram and BPE in random pipelines give the IDs of the library that made them."""

import io
import json
import os
import pickle
import random
import string
from functools import cache
from itertools import pairwise

import pytest
import sentencepiece
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer

import bpestage
from bpestage.core.errors import InputError, InputWarning
from bpestage.exchange import sentencepiece as reader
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

    texts.pop()  # The longest is slow in Python, and shows nothing more.
    check_one_tokenizer(model, tmp_path / "saved", texts)

    # Decoding goes wrong at the start of a text, so these IDs are few, and often spaces.
    odd = [i for i in range(model.vocab_size) if not stock.id_to_piece(i).strip("\u2581")]
    odd += [stock.unk_id(), stock.eos_id(), stock.piece_to_id("<0x20>"), *stock.encode("the a")]
    for ids in [*stock.encode(texts), *(rng.choices(odd, k=rng.randrange(5)) for _ in range(200))]:
        stream = model.decode_stream(skip_special=True)
        assert model.decode(iter(ids), skip_special=True) == stock.decode(ids), ids
        assert "".join(map(stream.step, ids)) == stock.decode(ids), ids


def check_one_tokenizer(model, folder, texts):
    """transformers gives the model's IDs, and so do we on an exported SentencePiece file."""
    exported = "tokenizer.json" if (folder / "tokenizer.json").exists() else "tokenizer.model"
    if exported == "tokenizer.json" and (folder / "tokenizer.model").exists():
        stock = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
        check_same(texts, model.encode_batch(texts), stock.encode(texts))
    texts = [*texts, *map("</s>".join, pairwise(texts[:20]))]
    ours = model.encode_batch(texts, allow_special=True, add_special_tokens=True)
    theirs = AutoTokenizer.from_pretrained(folder)(texts)["input_ids"]
    check_same(texts, ours, theirs)
    if exported == "tokenizer.model":
        copy = bpestage.load(folder / exported)
        ours = copy.encode_batch(texts, allow_special=True, add_special_tokens=True)
        check_same(texts, ours, theirs)


@pytest.mark.parametrize("growth", [{"add_tokens": 80}, {"add_tokens": 20, "prune": 60}])
@pytest.mark.filterwarnings("ignore:.* of the pruned IDs got no new token")
def test_an_extension_of_a_sentencepiece_model_is_one_tokenizer(project, growth):
    base = trained_by_sentencepiece(model_type="bpe", user_defined_symbols=["<m>", "\uff21"])
    project.write("base/tokenizer_config.json", '{"add_bos_token": true, "bos_token": "<s>"}')
    path = project.write("base/t.model", base)
    texts = random_texts(random.Random(0))
    model = bpestage.train(texts=texts, extend=path, special_tokens=["<tool>"], **growth)
    model.save(project.folder / "saved")
    assert model.encode("", add_special_tokens=True).tolist() == [1]
    check_one_tokenizer(model, project.folder / "saved", [*texts, "a <tool> b<tool>"])


def test_the_name_of_a_byte_between_user_defined_pieces_stays_text(project):
    options = {"normalization_rule_name": "identity", "user_defined_symbols": ["<m>"]}
    base = trained_by_sentencepiece(model_type="bpe", byte_fallback=True, **options)
    model = bpestage.load(project.write("t.model", base))
    model.save(project.folder / "saved")
    assert (project.folder / "saved/tokenizer.json").exists()
    texts = [f"<m><0x{byte:02X}>{end}" for byte in range(256) for end in ("", "<m>", "a")]
    check_one_tokenizer(model, project.folder / "saved", texts)


@pytest.mark.slow
def test_the_workflow_publishes_the_sentencepiece_file(project):
    project.write("t.model", trained_by_sentencepiece(model_type="bpe"))
    project.write("a.txt", real_texts()[0])
    project.configure(tokenizers={"t": {"extend": "t.model", "corpus": "a.txt", "add_tokens": 30}})
    project.run()
    folder = project.results / "tokenizers/t"
    check_one_tokenizer(bpestage.load(folder), folder, random_texts(random.Random(0)))
    assert project.run() == {}


def test_a_sentencepiece_file_is_saved_only_where_transformers_runs_it(project):
    path = project.write("t.model", trained_by_sentencepiece(unk_surface="<?>"))
    model, out = bpestage.load(path), project.folder / "out"
    project.write("out/config.json", '{"model_type": "t5"}')
    for _ in range(2):
        model.save(out)
    check_one_tokenizer(model, out, random_texts(random.Random(0)))
    assert sentencepiece.SentencePieceProcessor(str(out / "tokenizer.model")).decode([0]) == "<?>"
    assert model.decode(0) == bpestage.load(out).decode(0) == "<?>"
    project.write("out/config.json", '{"model_type": "mistral"}')
    with pytest.raises(InputError, match="beside a mistral model, AutoTokenizer does not run"):
        model.save(out)


def test_a_replaced_sentencepiece_file_wins_over_our_tables(project):
    out = project.folder / "out"
    bpestage.load(project.write("t.model", trained_by_sentencepiece())).save(out)
    project.write("out/tokenizer.model", trained_by_sentencepiece(model_type="bpe"))
    text = CORPUS[0]
    assert bpestage.load(out).encode(text).tolist() == AutoTokenizer.from_pretrained(out).encode(
        text
    )


def test_metaspace_leaves_the_real_space_of_a_first_token(tmp_path):
    stock = tokenizers.Tokenizer(models.BPE(unk_token="?"))
    stock.normalizer, stock.pre_tokenizer = normalizers.Nmt(), pre_tokenizers.Metaspace()
    stock.decoder = decoders.Metaspace()
    stock.train_from_iterator(["a b ?"], trainers.BpeTrainer(show_progress=False))
    stock.add_tokens(["\n", AddedToken(" x", normalized=False)])
    stock.save(str(tmp_path / "t.json"))
    bpestage.load(tmp_path / "t.json").save(tmp_path / "out")
    readers = [bpestage.load(tmp_path / name) for name in ("t.json", "out", "out/tokenizer.json")]
    readers.append(stock.from_file(str(tmp_path / "out/tokenizer.json")))
    for text in ["\na", " xa", "a\nb"]:
        ids = stock.encode(text).ids
        assert {reader.decode(ids) for reader in readers} == {stock.decode(ids)}


def test_no_file_is_exported_that_would_give_other_ids(project):
    model = bpestage.load(project.write("t.model", trained_by_sentencepiece()), normalize="nfc")
    with pytest.warns(InputWarning, match="only bpestage can load .* cannot apply NFC"):
        model.save(project.folder / "out")
    assert list(project.folder.glob("out/tokenizer.*")) == []
    assert bpestage.diff(model, project.folder / "out")["verdict"] == "identical"


@pytest.mark.parametrize(
    ("normalizer", "split", "decoder"),
    [
        (normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()),
        (normalizers.Nmt(), pre_tokenizers.Metaspace(), decoders.Metaspace()),
        (normalizers.Lowercase(), pre_tokenizers.ByteLevel(False), decoders.ByteLevel()),
    ],
)
def test_a_normalized_added_token_decodes_to_its_normal_form(tmp_path, normalizer, split, decoder):
    stock = tokenizers.Tokenizer(models.BPE(unk_token="?"))
    stock.normalizer, stock.pre_tokenizer, stock.decoder = normalizer, split, decoder
    stock.train_from_iterator(["a b ?"], trainers.BpeTrainer(show_progress=False))
    stock.add_tokens(["COVID", "x\ny", AddedToken("Raw", normalized=False)])
    stock.save(str(tmp_path / "t.json"))
    ids = stock.encode("a COVID b x\ny Raw").ids
    assert len({stock.token_to_id(name) for name in ("COVID", "x\ny", "Raw")} & set(ids)) == 3
    assert bpestage.load(tmp_path / "t.json").decode(ids) == stock.decode(ids)


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD", "BertNormalizer"])
def test_offsets_through_a_normal_form_are_those_of_tokenizers(tmp_path, form):
    letters = "ae 한하\u1112\u1161\u11abéệİ\u0301\u0323\u0302\u0344\u0958\u093c\ufb01½\uff76\uff9e"
    rng, stock = random.Random(0), tokenizers.Tokenizer(models.BPE(unk_token="?"))
    texts = ["한\u0301", *("".join(rng.choices(letters, k=6)) for _ in range(500))]
    stock.normalizer = getattr(normalizers, form)()
    stock.train_from_iterator([*texts, "?"], trainers.BpeTrainer(vocab_size=1, show_progress=False))
    stock.save(str(tmp_path / "t.json"))
    model = bpestage.load(tmp_path / "t.json")
    for text in texts:
        spans = list(map(tuple, model.encode_with_offsets(text)[1].tolist()))
        assert spans == stock.encode(text).offsets, ascii(text)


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


VOCAB = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "hello", "##s", "world"]


@pytest.mark.parametrize(("ending", "last"), [("\n", ""), (" \r\n", ""), ("\t\n", "\n\n")])
def test_a_vocab_txt_as_people_save_it(tmp_path, ending, last):
    (tmp_path / "vocab.txt").write_bytes((ending.join([*VOCAB, ""]) + last).encode())
    model = bpestage.load(tmp_path)
    assert model.encode("Hellos world", add_special_tokens=True).tolist() == [2, 4, 5, 6, 3]
    assert (model.special_tokens["[MASK]"], model.vocab_size) == (7, 8)
    model.save(tmp_path / "copy")
    config = json.loads((tmp_path / "copy/tokenizer_config.json").read_text())
    assert "token_type_ids" in config["model_input_names"]


@pytest.mark.filterwarnings("error")
def test_a_lone_vocab_txt_shows_whether_it_is_cased(project):
    path = project.write("m/vocab.txt", "\n".join([*VOCAB, "Paris", "par", "##is", "é", "e"]))
    for name in (path, path.parent):
        assert bpestage.load(name).tokenize("Paris é") == ["Paris", "é"]
    bpestage.load(path).save(project.folder / "copy")
    assert AutoTokenizer.from_pretrained(project.folder / "copy").tokenize("Paris") == ["Paris"]
    project.write("m/tokenizer_config.json", '{"do_lower_case": true}')
    assert bpestage.load(path).tokenize("Paris é") == ["par", "##is", "e"]


def test_a_cased_vocab_txt_beside_a_model_needs_the_setting(project):
    path = project.write("m/vocab.txt", "\n".join([*VOCAB, "Paris", "par", "##is"]))
    project.write("m/config.json", '{"model_type": "bert"}')
    with pytest.raises(InputError, match=r"vocab\.txt: .*capital letters.*do_lower_case"):
        bpestage.load(path.parent)
    for lowers, tokens in [(True, ["par", "##is"]), (False, ["Paris"])]:
        project.write("m/tokenizer_config.json", json.dumps({"do_lower_case": lowers}))
        assert bpestage.load(path.parent).tokenize("Paris") == tokens
        assert AutoTokenizer.from_pretrained(path.parent).tokenize("Paris") == tokens


def test_a_stray_capital_word_leaves_a_vocab_txt_uncased(project):
    path = project.write("m/vocab.txt", "\n".join([*VOCAB, *string.ascii_lowercase, "COVID"]))
    assert bpestage.load(path).tokenize("Hello") == ["hello"]
    project.write("m/config.json", '{"model_type": "bert"}')
    assert bpestage.load(path).tokenize("Hello") == ["hello"]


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
    (tmp_path / "vocab.txt").write_text("\n".join(VOCAB))
    with pytest.raises(InputError, match="knows no subword prefix"):
        bpestage.build_dataset(tmp_path, __file__, tmp_path / "a.bin", encoder="longest_match")


def test_a_unigram_with_a_gap_in_its_ids_is_not_saved_with_other_ids(tmp_path):
    bpestage.train(texts=["ab ab"], vocab_size=257, algorithm="unigram").save(tmp_path / "a")
    model = bpestage.load(tmp_path / "a", special_tokens={"<x>": 260})
    with pytest.raises(InputError, match="the ID 257 is unused"):
        model.save(tmp_path / "b")
