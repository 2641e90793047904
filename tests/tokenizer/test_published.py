"""Published tokenizers give their publishers' IDs, and come back out as they went in."""

import json
import random
import unicodedata

import pyarrow.parquet as pq
import pytest
import tokenizers

import bpestage
from tests import published
from tests.corpora import awkward, real_texts
from tests.support import skipping_offline

_rng = random.Random(1)
TEXTS = [
    *(text[:20_000] for text in real_texts()),
    *(awkward(_rng, 40, valid=True).decode() for _ in range(300)),
    *["", " ", " a", "हिन्दी தமிழ் 한국어", "e\u0301 \u212b", "a \n<mask> b<|endoftext|></s> [MASK]"],
]
RUSSIAN = [text for text in real_texts() if "б" in text]  # noqa: RUF001
CHAT = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi there"}]

pytestmark = [
    pytest.mark.download,
    pytest.mark.filterwarnings("error::bpestage.core.errors.InputWarning"),
]


def file_of(name):
    with skipping_offline():
        return published.own_file(name)


def load(name):
    return bpestage.load(file_of(name))


def ids_of(model, allow_special):
    return [ids.tolist() for ids in model.encode_batch(TEXTS, allow_special=allow_special)]


def stock_ids(folder):
    stock = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return [each.ids for each in stock.encode_batch(TEXTS, add_special_tokens=False)]


@pytest.mark.parametrize("name", published.NAMES)
def test_each_encodes_decodes_extends_and_exports(name, tmp_path):
    model, finds_specials = load(name), file_of(name).name == "tokenizer.json"
    expected = list(map(published.reference(name), TEXTS))
    assert ids_of(model, finds_specials) == expected
    for text, ids in zip(TEXTS[:-1], expected, strict=False):
        assert model.encode(text, allow_special=finds_specials).tolist() == ids
        if not (model._vocabulary.lacks_bytes and {*text} & {*"\x1c"}):
            is_normalized = model._vocabulary.pipeline.normalizers
            assert model.decode(ids) == (
                unicodedata.normalize("NFC", text) if is_normalized else text
            )

    extended = bpestage.train(texts=RUSSIAN, extend=model, add_tokens=50)
    assert extended.vocab_size == model.vocab_size + 50
    assert extended.count(RUSSIAN[0]) < model.count(RUSSIAN[0])
    extended.save(tmp_path)
    assert ids_of(extended, True) == stock_ids(tmp_path)
    for path in (tmp_path, tmp_path / "tokenizer.json"):
        assert ids_of(bpestage.load(path), True) == ids_of(extended, True)


@pytest.mark.parametrize(
    ("name", "size", "specials"),
    [
        ("llama3", 128_256, {"<|begin_of_text|>": 128_000, "<|eot_id|>": 128_009}),
        ("llama4", 202_048, {"<|eot|>": 200_008, "<|reasoning_thinking_end|>": 201_143}),
        ("qwen", 151_851, {"<|endoftext|>": 151_643, "<|im_end|>": 151_645}),
    ],
)
def test_a_known_rank_file_has_its_special_tokens_and_an_extension_follows_them(
    name, size, specials
):
    extended = bpestage.train(texts=RUSSIAN, extend=file_of(name), add_tokens=1)
    assert specials.items() <= extended.special_tokens.items()
    assert extended.vocab_size == size + 1
    first = min(extended.special_tokens.values())
    renamed = bpestage.load(file_of(name), special_tokens={"<mine>": first})
    assert (renamed.decode(first), renamed.vocab_size) == ("<mine>", size)
    listed = bpestage.load(
        file_of(name), special_tokens=["<mine>"], split=published.OPTIONS[name]["split"]
    )
    assert listed._vocabulary.digest == renamed._vocabulary.digest


def test_gpt2_with_an_added_token_that_is_spelled_like_a_byte(tmp_path):
    stock = tokenizers.Tokenizer.from_file(str(file_of("gpt2")))
    stock.add_tokens(["č", "é"])
    stock.save(str(tmp_path / "t.json"))
    assert bpestage.load(tmp_path / "t.json").encode("a\r\nb").tolist() == [64, 201, 198, 65]


def test_a_letter_newer_than_the_pinned_table_is_no_letter():
    assert load("llama4").encode("\ua7ce\u2019s").tolist() == [177, 253, 236, 524, 95]


@pytest.mark.parametrize("name", ["gpt2", "roberta", "smollm2", "modernbert", "deepseek"])
def test_tokens_offsets_and_templates_are_those_of_tokenizers(name):
    model, stock = load(name), tokenizers.Tokenizer.from_file(str(file_of(name)))
    for text in TEXTS[len(real_texts()) :]:
        expected = stock.encode(text, add_special_tokens=False)
        ids, spans = model.encode_with_offsets(text, allow_special=True)
        assert ids.tolist() == expected.ids
        if not (model._vocabulary.lacks_bytes and "\x1c" in text):  # There its offsets slip.
            assert list(map(tuple, spans.tolist())) == expected.offsets, text
        assert model.tokenize(text, allow_special=True) == list(
            map(stock.id_to_token, expected.ids)
        )
        framed = model.encode(text, allow_special=True, add_special_tokens=True)
        assert framed.tolist() == stock.encode(text).ids


@pytest.mark.parametrize("name", ["gpt2", "roberta", "smollm2", "modernbert", "pythia"])
def test_transformers_treats_a_copy_and_an_extension_as_their_base(name, tmp_path):
    from transformers import AutoTokenizer

    def behaviour(folder):
        auto = AutoTokenizer.from_pretrained(folder)
        texts = ["one two three four five six seven", "one"]
        return (
            auto.special_tokens_map,
            (auto.model_max_length, auto.padding_side, auto.truncation_side),
            auto(texts, padding=bool(auto.pad_token), truncation=True, max_length=5)["input_ids"],
            auto.chat_template and auto.apply_chat_template(CHAT)["input_ids"],
        )

    base = file_of(name).parent
    bpestage.load(base).save(tmp_path / "copy")
    bpestage.train(texts=RUSSIAN, extend=base, add_tokens=20, scripts=["Cyrillic"]).save(
        tmp_path / "more"
    )
    assert behaviour(tmp_path / "copy") == behaviour(tmp_path / "more") == behaviour(base)


def test_a_hub_name_is_recorded_by_its_commit_and_reruns_offline(project):
    commit, name = file_of("smollm2").parent.name, "hf:" + published.ON_THE_HUB["smollm2"]
    project.write("ru.txt", RUSSIAN[0])
    project.configure(
        tokenizers={"ru": {"corpus": "ru.txt", "extend": name, "add_tokens": 20}},
        datasets={"d": {"tokenizer": f"{name}@{commit}", "sources": "ru.txt"}},
    )
    project.run()
    folder = project.results / "tokenizers/ru"
    assert json.loads((folder / "manifest.json").read_text())["settings"]["base_commit"] == commit
    assert (folder / "id_map.parquet").exists()
    page = (folder / "report.html").read_text()
    assert "text per token on corpus than SmolLM2-135M-Instruct" in page
    assert "What changed from SmolLM2-135M-Instruct" in page
    assert project.command("encode", name, "--text", "Hello").err == ""
    project.env = {"HF_HUB_OFFLINE": "1"}
    assert project.run() == {}
    offline = project.command("encode", name, "--text", "Hello")
    assert (offline.out.split(), offline.err) == (["19556"], "")


def test_each_kind_of_file_serves_the_workflow_and_the_commands(project):
    names, text = ["qwen", "tekken", "mistral", "smollm2"], TEXTS[0][:3000] + RUSSIAN[0][:500]
    given = {
        name: {"path": str(file_of(name)), **published.OPTIONS.get(name, {})} for name in names
    }
    project.write("a.txt", text)
    entry = {"corpus": "a.txt", "extend": given["mistral"], "add_tokens": 9}
    bare = {"begin_of_text": False, "end_of_text": False}
    project.configure(
        tokenizers={
            "t": {**entry, "compare": [given[name] for name in names if name != "mistral"]}
        },
        datasets={name: {"tokenizer": given[name], "sources": "a.txt"} | bare for name in names},
    )
    project.run()
    metrics = json.loads((project.results / "tokenizers/t/metrics.json").read_text())
    rates = [each["bytes_per_token"]["overall"] for each in metrics["tokenizers"]]
    for name in names:
        expected, data = published.reference(name)(text), project.results / f"datasets/{name}/data"
        assert pq.read_table(data)["input_ids"].to_pylist() == [expected]
        assert pytest.approx(len(text.encode()) / len(expected), rel=0.002) in rates
        flags = [f"--{key}={value}" for key, value in published.OPTIONS.get(name, {}).items()]
        assert project.command("decode", file_of(name), *flags, *data.iterdir()).out == text
        shown = project.command("encode", file_of(name), *flags, "--text", text).out
        assert list(map(int, shown.split())) == expected
