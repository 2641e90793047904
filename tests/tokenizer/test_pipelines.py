"""Random mixes of the parts of a tokenizer.json give the IDs and the text that tokenizers gives."""

import json
import os
import random

import pytest
import sentencepiece
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, trainers

import bpestage
from bpestage.core.errors import InputError
from tests.corpora import damaged, real_texts, with_another_value

WORDS = [
    *"ab1  \n.é中😀_",
    "  ",
    "e\u0301",
    "<m>",
    "<m>>",
    "ab",
    "the",
    " the",
    "123",
    "\ufb01",
    "\u2581",
]
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 12))
CORPUS = [text[:6000] for text in real_texts()]


def random_texts(rng):
    return ["".join(rng.choices(WORDS, k=rng.choice([0, 2, 8, 30, 400]))) for _ in range(40)]


def over_bytes(rng):
    stock = tokenizers.Tokenizer(models.BPE(ignore_merges=rng.random() < 0.3))
    stock.normalizer = rng.choice([None, normalizers.NFC(), normalizers.NFKC()])
    splits = [
        pre_tokenizers.Digits(rng.random() < 0.5),
        pre_tokenizers.Split(Regex(r"\p{L}{1,3}+|\s+$"), "isolated"),
        pre_tokenizers.Split(".", "isolated"),
    ]
    splits = rng.sample(splits, rng.randint(0, 2))
    has_prefix = not splits and rng.random() < 0.7
    last = pre_tokenizers.ByteLevel(has_prefix, use_regex=rng.random() < 0.7)
    stock.pre_tokenizer = pre_tokenizers.Sequence([*splits, last])
    stock.decoder = decoders.ByteLevel()
    return stock, rng.choice([pre_tokenizers.ByteLevel.alphabet(), []]), []


def over_characters(rng):
    falls_back = rng.random() < 0.7
    model = models.BPE(unk_token="<unk>", byte_fallback=falls_back, fuse_unk=rng.random() < 0.5)
    stock, scheme = tokenizers.Tokenizer(model), rng.choice(["first", "always", "never", "old"])
    if scheme == "old":
        steps = [normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]
        stock.normalizer = normalizers.Sequence(steps)
    else:
        stock.pre_tokenizer = pre_tokenizers.Metaspace("\u2581", scheme, rng.random() < 0.5)
    steps = [decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()]
    stock.decoder = decoders.Sequence(steps + [decoders.Strip(" ", 1, 0)] * (scheme != "never"))
    return stock, [], ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256 * falls_back))]


def random_file(rng, make, path):
    stock, alphabet, first = make(rng)
    options = {"initial_alphabet": alphabet, "special_tokens": first, "show_progress": False}
    stock.train_from_iterator(CORPUS, trainers.BpeTrainer(vocab_size=800, **options))
    trained, stock = stock, tokenizers.Tokenizer(stock.model)  # The bytes are no added tokens.
    for part in ("normalizer", "pre_tokenizer", "decoder"):
        setattr(stock, part, getattr(trained, part))
    for name in rng.sample(["<m>", "<m>>", "b1", "中😀"], rng.randint(0, 3)):
        names = ("lstrip", "rstrip", "single_word", "normalized", "special")
        flags = {flag: rng.random() < 0.4 for flag in names}
        flags["normalized"] &= make is over_bytes or not (flags["lstrip"] or flags["rstrip"])
        stock.add_tokens([AddedToken(name, **flags)])
    stock.save(str(path))
    return tokenizers.Tokenizer.from_file(str(path))


@pytest.mark.filterwarnings("ignore::bpestage.core.errors.InputWarning")
@pytest.mark.parametrize("make", [over_bytes, over_characters])
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_loading_and_saving(make, seed, tmp_path, tiny_batches):
    rng = random.Random(seed)
    stock, texts = random_file(rng, make, tmp_path / "t.json"), random_texts(rng)
    model = bpestage.load(tmp_path / "t.json")
    model.save(tmp_path / "saved")
    saved = tokenizers.Tokenizer.from_file(str(tmp_path / "saved/tokenizer.json"))
    batch = bpestage.load(tmp_path / "saved").encode_batch(texts, allow_special=True)
    for text, ids in zip(texts, batch, strict=True):
        expected = stock.encode(text).ids
        assert ids.tolist() == expected, text
        assert model.encode(text, allow_special=True).tolist() == saved.encode(text).ids == expected


def test_on_characters_a_normalized_token_that_takes_spaces_is_refused(tmp_path):
    stock = random_file(random.Random(0), over_characters, tmp_path / "t.json")
    stock.add_tokens([AddedToken("<x>", normalized=True, rstrip=True)])
    stock.save(str(tmp_path / "t.json"))
    with pytest.raises(ValueError, match="added token '<x>', which takes spaces, is not supported"):
        bpestage.load(tmp_path / "t.json")


def sentencepiece_file(path, **options):
    usual = {"model_type": "bpe", "normalization_rule_name": "identity", "minloglevel": 2}
    with open(path, "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter("".join(CORPUS).splitlines()),
            model_writer=file,
            remove_extra_whitespaces=False,
            **usual | options,
        )


@pytest.mark.parametrize("byte_fallback", [True, False])
@pytest.mark.parametrize("prefix", [True, False])
def test_a_sentencepiece_model(byte_fallback, prefix, tmp_path, tiny_batches):
    sentencepiece_file(
        tmp_path / "m.model",
        vocab_size=900,
        byte_fallback=byte_fallback,
        add_dummy_prefix=prefix,
        user_defined_symbols=[] if prefix else ["<m>"],
    )
    model, texts = bpestage.load(tmp_path / "m.model"), random_texts(random.Random(0)) + CORPUS
    expected = sentencepiece.SentencePieceProcessor(str(tmp_path / "m.model")).encode(texts)
    assert [ids.tolist() for ids in model.encode_batch(texts)] == expected


def test_damaged_files_of_each_kind_work_or_are_refused(model_folder, tmp_path):
    rng, ranks = random.Random(0), (model_folder / "tokenizer.tiktoken").read_bytes()
    ranks = b"".join(ranks.splitlines(keepends=True)[:300])
    tekken = {
        "config": {
            "pattern": r"\S+|\s+",
            "default_vocab_size": 303,
            "default_num_special_tokens": 3,
        },
        "vocab": [{"rank": i, "token_bytes": t} for i, t in enumerate(ranks.decode().split()[::2])],
        "special_tokens": [{"rank": 0, "token_str": "<s>", "is_control": True}],
    }
    sentencepiece_file(tmp_path / "m.model", vocab_size=400)
    pretokens = (tmp_path / "m.model").read_bytes()
    random_file(rng, over_characters, tmp_path / "t.json")
    characters = json.loads((tmp_path / "t.json").read_bytes())
    for name, spoil in [
        ("r.tiktoken", lambda: damaged(rng, ranks)),
        ("m.model", lambda: damaged(rng, pretokens)),
        ("tekken.json", lambda: json.dumps(with_another_value(rng, tekken)).encode()),
        ("t.json", lambda: json.dumps(with_another_value(rng, characters)).encode()),
    ]:
        errors = []
        for _ in range(4 * ROUNDS):
            (tmp_path / name).write_bytes(spoil())
            try:
                model = bpestage.load(tmp_path / name, split="gpt2" if name[0] == "r" else None)
                model.decode(
                    model.encode("a text é\n", allow_special=True, add_special_tokens=True)
                )
            except InputError as error:
                errors.append(str(error))
        assert errors, name
        assert [error for error in errors if name not in error] == []


def test_a_rank_file_is_told_its_split_and_specials(model, model_folder):
    path = model_folder / "tokenizer.tiktoken"
    with pytest.raises(ValueError, match="names no split"):
        bpestage.load(path)
    loaded = bpestage.load(path, split="cl100k", special_tokens={"<|eos|>": 1999, "<far>": 2005})
    text = CORPUS[0] + "<|eos|>"
    ids = model.encode(text, allow_special=True).tolist()
    assert loaded.encode(text + "<far>", allow_special=True).tolist() == [*ids, 2005]
