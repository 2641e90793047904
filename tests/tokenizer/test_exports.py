"""Other tools give our IDs from our files, and we give theirs from theirs."""

import json
import os
import random
import re
import shutil
import unicodedata
from pathlib import Path

import pytest
import tiktoken
import tokenizers
from tiktoken.load import load_tiktoken_bpe

import bpestage
from tests.corpora import awkward, real_texts
from tests.support import ROOT, ask_peers, merged, skipping_offline

_rng = random.Random(0)
TEXTS = [*real_texts(), *(awkward(_rng, 80, valid=True).decode() for _ in range(200))]
TEXTS += [path.read_text() for path in sorted((ROOT / "config/corpus").iterdir())]
NFKC_TEXTS = [unicodedata.normalize("NFKC", text) for text in TEXTS]
KINDS = {
    **{split: {"split": split} for split in ("gpt2", "cl100k", "o200k", "code", "lines")},
    "none": {"split": "none", "max_token_bytes": 20},
    "regex": {"split": {"regex": r"\p{L}+|\d"}},
    "regex that leaves no gap": {"split": {"regex": r"\p{L}+$|\p{L}{1,3}+\d|\p{L}{1,9}|\s+|\S"}},
    "single digits": {"digits": 1},
    "chain": {"split": [{"regex": r"\p{N}{1,2}"}, "gpt2"]},
    "nfkc": {"normalize": "nfkc"},
    "layout": {"split": "code", "layout": "cpp", "vocab_size": 7000},
    "layout on lines": {
        "layout": ROOT / "config/layouts/small.yaml",
        "split": "lines",
        "normalize": "nfkc",
    },
    "layout on cl100k": {"layout": ROOT / "config/layouts/small.yaml"},
}


def our_ids(model, texts=TEXTS):
    return [ids.tolist() for ids in model.encode_batch(texts, allow_special=True)]


def stock_ids(path, texts=TEXTS):
    stock = tokenizers.Tokenizer.from_file(str(path))
    return [each.ids for each in stock.encode_batch(texts, add_special_tokens=False)]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    models = {}
    for kind, options in KINDS.items():
        options = {"vocab_size": 1500, "special_tokens": ["<|eos|>"], **options}
        models[kind] = (
            bpestage.train(texts=real_texts(), **options),
            tmp_path_factory.mktemp("export"),
        )
        models[kind][0].save(models[kind][1])
    return models


@pytest.mark.slow
def test_tokenizers_and_transformers_give_our_ids(exported):
    from transformers import AutoTokenizer

    for kind, (model, folder) in exported.items():
        auto, ids = AutoTokenizer.from_pretrained(folder), our_ids(model)
        assert stock_ids(folder / "tokenizer.json") == auto(TEXTS)["input_ids"] == ids, kind
        assert auto.batch_decode(ids) == (NFKC_TEXTS if "normalize" in KINDS[kind] else TEXTS)
        assert len(auto) == model.vocab_size
        stored, imported = map(bpestage.load, (folder, folder / "tokenizer.json"))
        assert stored._vocabulary.digest == model._vocabulary.digest
        assert our_ids(imported) == ids
        is_rewritten = kind == "regex that leaves no gap"  # Its pattern has other words there.
        assert (imported._vocabulary.digest != model._vocabulary.digest) == is_rewritten, kind


@pytest.mark.slow
def test_tokenizers_1_gives_our_ids(exported, tmp_path):
    (tmp_path / "texts.json").write_text(json.dumps(TEXTS))
    script = """
        import tokenizers
        texts = json.load(open(sys.argv[1]))
        stocks = [tokenizers.Tokenizer.from_file(path).compile() for path in sys.argv[2:]]
        print(json.dumps([[list(map(int, e.ids)) for e in s.encode_batch(texts)] for s in stocks]))
    """
    paths = [folder / "tokenizer.json" for _, folder in exported.values()]
    for kind, ids in zip(exported, ask_peers(script, tmp_path / "texts.json", *paths), strict=True):
        assert ids == our_ids(exported[kind][0]), kind


def test_tiktoken_gives_our_ids_or_the_manifest_says_why_not(exported, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    omitted = set()
    for kind, (model, folder) in exported.items():
        manifest = json.loads((folder / "manifest.json").read_text())
        assert bool(manifest["no_tiktoken_because"]) != (folder / "tokenizer.tiktoken").exists()
        if manifest["no_tiktoken_because"]:
            omitted.add(kind)
            continue
        ranks = load_tiktoken_bpe(str(folder / "tokenizer.tiktoken"))
        peer = tiktoken.Encoding(
            kind,
            pat_str=manifest["pattern"],
            mergeable_ranks=ranks,
            special_tokens=manifest["special_tokens"],
        )
        assert peer.encode_batch(TEXTS, allowed_special="all") == our_ids(model), kind
    assert omitted == {"regex", "chain", "nfkc", "layout", "layout on lines", "layout on cl100k"}


@pytest.fixture
def edited(model_folder, tmp_path):
    def edited(place, value):
        definition = part = json.loads((model_folder / "tokenizer.json").read_text())
        *parents, last = [int(key) if key.isdigit() else key for key in place.split(".")]
        for key in parents:
            part = part[key]
        part[last] = value
        (tmp_path / "tokenizer.json").write_text(json.dumps(definition))
        return tmp_path / "tokenizer.json"

    return edited


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("normalizer", {"type": "ByteLevel"}, "normalizer ByteLevel is not supported"),
        ("model.type", "WordLevel", "model type WordLevel is not supported"),
        ("model.dropout", 0.1, "dropout is not supported"),
        ("model.byte_fallback", True, "byte_fallback is not supported"),
        ("decoder", {"type": "Metaspace"}, "decoder Metaspace is not supported"),
        ("pre_tokenizer.pretokenizers.0.pattern.Regex", "[[:alpha:]]", "Split with a POSIX class"),
        ("pre_tokenizer.pretokenizers.0.type", "UnicodeScripts", "UnicodeScripts is not"),
        ("pre_tokenizer.pretokenizers.0.behavior", "Removed", "Removed is not supported"),
        ("model.type", "WordPiece", "not a usable tokenizer.json"),
        ("model.type", "Unigram", "not a usable tokenizer.json"),
        ("model.merges.1", ["a", "b", "c"], "merge 1.* is not two tokens"),
        ("model.merges.1", ["", "a"], "merge 1.* is not two tokens"),
        ("model.merges.1", [1, 2], "merge 1.* is not two tokens"),
        ("model.merges.0", ["no such", "token"], "merge 0.* not in the vocabulary"),
        ("model.vocab.a", 10**9, "outside 0 to"),
        ("model.vocab.a", 0, "shares its ID"),
        ("model.merges", 7, "not a usable tokenizer.json"),
    ],
)
def test_a_part_that_is_not_supported_is_refused_by_name(edited, place, value, message):
    with pytest.raises(ValueError, match=f"tokenizer.json: .*{message}"):
        bpestage.load(edited(place, value))


def test_a_folder_that_transformers_edited_gives_the_new_ids(model_folder, tmp_path):
    from transformers import AutoTokenizer

    folder = shutil.copytree(model_folder, tmp_path / "model")
    auto = AutoTokenizer.from_pretrained(folder)
    auto.add_special_tokens({"pad_token": "<|pad|>"})
    auto(["a b c d", "a"], truncation=True, max_length=3, padding=True)
    auto.save_pretrained(folder)
    edited = bpestage.load(folder)
    assert our_ids(edited, ["a<|pad|>a<|eos|>", "a"]) == [[97, 2000, 97, 1999], [97]]
    edited.save(tmp_path / "again")
    saved, again = (
        json.loads((f / "tokenizer.json").read_text()) for f in (folder, tmp_path / "again")
    )
    assert saved["truncation"] == again["truncation"] is not None
    assert saved["padding"] == again["padding"] is not None


def test_the_manuals_tiktoken_recipe_follows_a_retraining(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tokenizers.md").read_text(), re.S)
    (recipe,) = (block for block in blocks if "tiktoken.Encoding" in block)
    for size in (300, 400):
        model, names = bpestage.train(texts=real_texts(), vocab_size=size), {}
        model.save("my-tokenizer")
        exec(recipe, names)
        assert names["encoding"].encode(TEXTS[1]) == model.encode(TEXTS[1]).tolist()


@pytest.mark.parametrize("name", ["<é>", "<中é>", "<e>"])
def test_tokenizers_decodes_a_special_token_that_is_not_ascii(tmp_path, name):
    bpestage.train(texts=["aa aa"], vocab_size=257, special_tokens=[name]).save(tmp_path)
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert stock.decode([97, 256], skip_special_tokens=False) == f"a{name}"
    assert bpestage.load(tmp_path / "tokenizer.json").decode([256]) == name


@pytest.mark.parametrize("band", ["", "{name: b, ids: [1, 1], special: true, tokens: [<s>]}"])
def test_ordinary_text_never_becomes_a_special_token(project, band):
    layout = project.write("l.yaml", f"bands: [{{name: a, ids: [0, 0], tokens: [while]}}, {band}]")
    options = {"layout": layout, "split": "lines", "normalize": "nfkc", "special_tokens": ["<s>"]}
    model = bpestage.train(texts=["<s\n"] * 9, vocab_size=259, **options)
    model.save(project.folder / "t")
    texts, path = (
        ["\uff1cs\uff1e", "<s>", "while", "a\n\uff1cs>"],
        project.folder / "t/tokenizer.json",
    )
    assert stock_ids(path, texts) == our_ids(model, texts) == our_ids(bpestage.load(path), texts)
    assert model.special_tokens["<s>"] not in stock_ids(path, texts)[0]


@pytest.mark.filterwarnings("ignore:the split .* runs through")
@pytest.mark.slow
def test_a_split_that_no_export_can_express_gets_none_and_the_reason(project):
    project.write("a.txt", "abc abc 12")
    entry = {"corpus": "a.txt", "split": {"regex": r"(?:[[:alpha:]]|\d?)+"}, "vocab_size": 258}
    done = project.command(
        "train", "a.txt", "--regex", entry["split"]["regex"], *["--vocab-size", 258, "-o", "t"]
    )
    assert "no tokenizer.json or tokenizer.tiktoken: the split has a POSIX class" in done.err
    project.configure(
        tokenizers={"t": entry}, datasets={"d": {"tokenizer": "t/", "sources": "a.txt"}}
    )
    project.run()
    assert "no tokenizer.json: the split has" in project.output
    for folder in (project.folder / "t", project.results / "tokenizers/t"):
        assert not (folder / "tokenizer.json").exists()
        assert len(bpestage.load(folder).encode("abc")) == 1


def test_a_special_token_may_swallow_the_whitespace_before_it(edited):
    path = edited("added_tokens.0.lstrip", True)
    assert our_ids(bpestage.load(path)) == stock_ids(path)


def test_a_shuffled_table_with_a_repeated_pair(edited, model_folder):
    merges = json.loads((model_folder / "tokenizer.json").read_text())["model"]["merges"]
    path = edited("model.merges", random.Random(0).sample(merges, len(merges)) + merges[:50])
    model = bpestage.load(path)
    assert our_ids(model) == stock_ids(path)
    extended = bpestage.train(texts=real_texts(), vocab_size=2100, extend=model)
    extended.save(path.parent / "extended")
    assert our_ids(extended) == stock_ids(path.parent / "extended/tokenizer.json")


def download(name):
    from huggingface_hub import hf_hub_download

    with skipping_offline():
        return hf_hub_download(name, "tokenizer.json", etag_timeout=5)


@pytest.mark.download
def test_adapting_gpt2_to_cpp(tmp_path):
    path, code = download("openai-community/gpt2"), TEXTS[-2]
    gpt2 = bpestage.load(path)
    adapted = bpestage.train(ROOT / "config/corpus", 50_257 + 20, extend=path)
    adapted.save(tmp_path)
    assert merged(adapted)[:50_000] == merged(gpt2)
    assert adapted.special_tokens == {"<|endoftext|>": 50_256}
    assert len(adapted.encode(code)) < 0.8 * len(gpt2.encode(code))
    assert our_ids(adapted) == stock_ids(tmp_path / "tokenizer.json")


@pytest.mark.download
@pytest.mark.skipif("GPT2_VECTORS" not in os.environ, reason="see docs/development.md")
def test_the_public_gpt2_vectors():
    stem = os.environ["GPT2_VECTORS"]
    texts = Path(stem + ".inp").read_bytes().split(b"\n__ggml_vocab_test__\n")[:-1]
    expected = [
        list(map(int, line.split())) for line in Path(stem + ".out").read_text().splitlines()
    ]
    assert len(texts) == 46
    assert our_ids(bpestage.load(download("openai-community/gpt2")), texts) == expected
