"""A folder gives the tokens and IDs that transformers reads from it, before and after saving."""

import json
import random
import shutil

import pytest
import tokenizers
from tokenizers import AddedToken, decoders, normalizers

import bpestage
from bpestage.exchange.reference import Reference
from tests.corpora import real_texts
from tests.support import refusal
from tests.tokenizer.test_exports import our_ids, stock_ids
from tests.tokenizer.test_pipelines import (
    over_bytes,
    over_characters,
    random_file,
    sentencepiece_file,
)

TEXTS = ["the end", " the<s> a<|im_end|>b <x> c\r\n", "<pad>é  č<|im_end|> the", "a  b"]


def auto_ids(folder, texts=TEXTS):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)(texts, add_special_tokens=False)["input_ids"]


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    path = tmp_path_factory.mktemp("pieces") / "tokenizer.model"
    sentencepiece_file(path, vocab_size=600, byte_fallback=True)
    return path


@pytest.mark.parametrize("is_special", [False, True])
@pytest.mark.parametrize(
    ("make", "names"),
    [(over_bytes, ["č", "Ċ", "Ġthe", "e"]), (over_characters, ["\u2581\u2581", "e"])],
)
def test_an_added_token_may_be_spelled_like_a_token_of_the_model(make, names, is_special, tmp_path):
    stock, path = random_file(random.Random(1), make, tmp_path / "t.json"), tmp_path / "t.json"
    stock.add_tokens([AddedToken(name, special=is_special, normalized=False) for name in names])
    stock.save(str(path))
    texts = [*TEXTS, "\u2581\u2581Ġthe Ċ"]
    bpestage.load(path).save(tmp_path / "saved")
    expected = stock_ids(path, texts)
    assert our_ids(bpestage.load(tmp_path / "saved"), texts) == expected
    assert stock_ids(tmp_path / "saved/tokenizer.json", texts) == expected


@pytest.mark.parametrize(
    "files",
    [
        {
            "added_tokens.json": {"<|im_end|>": 600, "<x>": 601},
            "config": {"eos_token": "<|im_end|>"},
        },
        {
            "config": {
                "added_tokens_decoder": {
                    "600": {"content": "<|im_end|>", "special": True, "rstrip": True}
                }
            }
        },
        {
            "config": {
                "pad_token": "<pad>",
                "image_token": "<x>",
                "additional_special_tokens": ["<|im_end|>"],
                "legacy": True,
            }
        },
    ],
)
def test_tokens_that_the_settings_add_to_a_sentencepiece_model(project, pieces, files):
    config = {"tokenizer_class": "LlamaTokenizer", **files["config"]}
    project.write("m/tokenizer_config.json", json.dumps(config))
    project.write("m/added_tokens.json", json.dumps(files.get("added_tokens.json", {})))
    folder, texts = shutil.copy(pieces, project.folder / "m").rpartition("/")[0], TEXTS[::2]
    model = bpestage.load(folder)
    assert our_ids(model, texts) == auto_ids(folder, texts)
    extended = bpestage.train(texts=["дж дж"], extend=f"{folder}/tokenizer.model", add_tokens=1)
    assert extended.special_tokens["<|im_end|>"] == model.special_tokens["<|im_end|>"] >= 600
    assert extended.vocab_size == model.vocab_size + 1


def test_settings_beside_a_rank_file_of_any_name(project, model_folder):
    path = project.write("m/ranks.tiktoken", (model_folder / "tokenizer.tiktoken").read_bytes())
    listed = {"added_tokens_decoder": {"2004": {"content": "<e>", "special": True}}}
    project.write("m/tokenizer_config.json", json.dumps(listed))
    extended = bpestage.train(texts=["qz qz"], extend=path, add_tokens=1, split="cl100k")
    assert (extended.special_tokens, extended.vocab_size) == ({"<e>": 2004}, 2006)


def test_extending_an_unknown_rank_file_needs_its_special_tokens(project, model_folder):
    project.write("a.txt", "qz qz")
    command = ["train", "a.txt", "--extend", model_folder / "tokenizer.tiktoken"]
    command += ["--split", "cl100k", "--add-tokens", 1, "-o", "t"]
    assert "--base-special-token" in refusal(*command, cwd=project.folder)
    for flags, specials, new_id in [
        (["--no-base-special-tokens"], {}, 1999),
        (["--base-special-token", "<e>"], {"<e>": 1999}, 2000),
        (["--base-special-token", "<e>=2003"], {"<e>": 2003}, 2004),
    ]:
        project.command(*command, *flags)
        model = bpestage.load(project.folder / "t")
        assert (model.special_tokens, model.encode("qz").tolist()) == (specials, [new_id])


@pytest.mark.parametrize("model_type", [None, "llama", "phi3"])
def test_saving_a_tokenizer_of_the_llama_class_keeps_its_ids(project, pieces, model_type):
    folder = project.folder / "m"
    bpestage.load(pieces).save(project.folder / "ours")
    project.write("m/tokenizer.json", (project.folder / "ours/tokenizer.json").read_bytes())
    project.write(
        "m/tokenizer_config.json", '{"tokenizer_class": "LlamaTokenizer", "legacy": false}'
    )
    if model_type:
        project.write("m/config.json", json.dumps({"model_type": model_type}))
    model = bpestage.load(folder)
    model.save(project.folder / "saved")
    assert auto_ids(folder) == our_ids(model, TEXTS) == auto_ids(project.folder / "saved")


def test_saving_beside_a_model_that_would_overrule_the_split(project, model):
    project.write("config.json", '{"model_type": "qwen2"}')
    with pytest.raises(ValueError, match=r"beside a qwen2 model.*nothing was saved"):
        model.save(project.folder)
    alike = bpestage.train(texts=real_texts(), vocab_size=500, digits=1, normalize="NFC")
    alike.save(project.folder)
    assert auto_ids(project.folder, real_texts()) == our_ids(alike, real_texts())


def test_a_processors_chat_template_is_the_last_resort(project, model_folder):
    folder = shutil.copytree(model_folder, project.folder / "m")
    path = project.write("m/chat_template.json", '{"chat_template": "processor"}')
    assert path in Reference.named(folder).files
    bpestage.load(folder).save(project.folder / "copy")
    for name in (folder, folder / "tokenizer.json", project.folder / "copy"):
        assert bpestage.load(name).chat_template == "processor"
    path.write_text('{"chat_template": 1}')
    with pytest.raises(ValueError, match=r"chat_template\.json: chat_template: expected a text"):
        bpestage.load(folder)
    project.write("m/tokenizer_config.json", '{"chat_template": "config"}')
    assert bpestage.load(folder).chat_template == "config"
    project.write("m/tokenizer_config.json", "{}")
    project.write("m/chat_template.jinja", "jinja")
    assert bpestage.load(folder).chat_template == "jinja"


def test_force_leaves_only_the_new_tokenizer(project, model):
    others = ["chat_template.jinja", "special_tokens_map.json", "additional_chat_templates/a.jinja"]
    paths = [project.write(name, "{}") for name in [*others, "chat_template.json"]]
    weights = project.write("model.safetensors", "")
    with pytest.raises(ValueError, match="--force"):
        model.save(project.folder)
    model.save(project.folder, force=True)
    assert [path for path in [*paths, weights] if path.exists()] == [weights]


def test_force_never_deletes_what_the_training_reads(project):
    corpus, template = (
        project.write("t/merges.txt", "a a"),
        project.write("t/chat_template.jinja", "a"),
    )
    for inputs in ([corpus], [project.write("a.txt", "a"), "--chat-template", template]):
        assert "an output too" in refusal(
            "train", *inputs, "--vocab-size", 256, "-o", corpus.parent, "--force"
        )


def test_a_tekken_file_with_another_pattern_asks_which(project, model_folder):
    path = project.write("tokenizer.json", (model_folder / "tokenizer.json").read_bytes())
    project.write("tekken.json", json.dumps({"config": {"pattern": r"\S+|\s+"}}))
    with pytest.raises(ValueError, match=r"name the one that you mean: .*tekken.json or "):
        bpestage.load(project.folder)
    assert bpestage.load(path).vocab_size == 2000


@pytest.mark.parametrize("strips", [0, 1])
def test_a_decoders_arguments_are_followed(pieces, tmp_path, strips):
    bpestage.load(pieces).save(tmp_path / "ours")
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "ours/tokenizer.json"))
    assert isinstance(stock.normalizer, normalizers.Sequence)
    stock.add_special_tokens(["\u2581<PRE>"])
    steps = [decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()]
    stock.decoder = decoders.Sequence(steps + [decoders.Strip(" ", 1, 0)] * strips)
    stock.save(str(tmp_path / "t.json"))
    bpestage.load(tmp_path / "t.json").save(tmp_path / "saved")
    ids = stock.encode("the end\u2581<PRE>").ids
    for path in ("saved", "saved/tokenizer.json"):
        assert bpestage.load(tmp_path / path).decode(ids) == stock.decode(ids, False)
    stock.decoder = decoders.Replace("\u2581", "_")
    stock.save(str(tmp_path / "t.json"))
    with pytest.raises(ValueError, match=r"the decoder Replace with .* is not supported"):
        bpestage.load(tmp_path / "t.json")


def test_an_empty_token_does_not_stop_scripts(project, model_folder):
    content = json.loads((model_folder / "tokenizer.json").read_text())
    content["model"]["vocab"][""] = 2000
    path = project.write("t.json", json.dumps(content))
    extended = bpestage.train(texts=["ющ ющ"], extend=path, add_tokens=1, scripts=["Cyrillic"])
    assert extended.vocab_size == 2002
