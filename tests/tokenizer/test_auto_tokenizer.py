"""Our tables of what AutoTokenizer does beside a model agree with the installed transformers."""

import json
import random
import shutil

import pytest
import tokenizers
from transformers import AutoTokenizer
from transformers.models.auto import tokenization_auto
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX

import bpestage
from bpestage.exchange.auto_tokenizer import IMPOSED_CLASSES, READ_AS_THEY_ARE
from tests.corpora import real_texts

CLASSES = tokenization_auto.TOKENIZER_MAPPING_NAMES
GENERIC = {
    kind for kind in CLASSES if CLASSES[kind] in ("TokenizersBackend", "MistralCommonBackend")
}
IMPOSING = sorted(tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS - GENERIC)
TEXTS = [text[:2000] for text in real_texts()]
# Only combining marks among letters tell the two patterns of Qwen apart.
TEXTS += ["".join(random.Random(0).choices("aab\u0301\u0301\u093f 12A\n", k=5000))]


@pytest.fixture(scope="module")
def candidates(tmp_path_factory):
    """A tokenizer for each pipeline that a class imposes."""
    options = {"texts": TEXTS, "vocab_size": 700, "roles": {"unk": "<unk>"}}
    path = tmp_path_factory.mktemp("lower") / "t.json"
    stock = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", fuse_unk=True))
    steps = [tokenizers.normalizers.Lowercase(), tokenizers.normalizers.Replace(" ", "\u2581")]
    stock.normalizer = tokenizers.normalizers.Sequence(steps)
    settings = {"vocab_size": 700, "special_tokens": ["<unk>"], "show_progress": False}
    stock.train_from_iterator(TEXTS, tokenizers.trainers.BpeTrainer(**settings))
    stock.save(str(path))
    return [
        bpestage.train(**options, split="gpt2"),
        bpestage.train(**options, digits=1, normalize="nfc"),
        bpestage.train(**options, split={"regex": PRETOKENIZE_REGEX}, normalize="nfc"),
        bpestage.load(path),
    ]


def our_ids(model):
    return [ids.tolist() for ids in model.encode_batch(TEXTS)]


def test_the_tables_name_the_model_types_that_transformers_does():
    assert sorted(IMPOSED_CLASSES) == IMPOSING
    assert READ_AS_THEY_ARE == GENERIC


@pytest.mark.parametrize("model_type", IMPOSING)
def test_saving_is_refused_exactly_where_the_ids_would_differ(project, candidates, model_type):
    config = project.write("m/config.json", json.dumps({"model_type": model_type}))
    accepted = []
    for i, model in enumerate(candidates):
        model.save(folder := project.folder / str(i))
        shutil.copy(config, folder)
        auto = AutoTokenizer.from_pretrained(folder)
        if auto(TEXTS, add_special_tokens=False)["input_ids"] == our_ids(model):
            model.save(config.parent)
            assert len(auto) == model.vocab_size
            accepted.append(auto)
        else:
            with pytest.raises(ValueError, match=f"beside a {model_type} model"):
                model.save(config.parent)
    (auto,) = accepted
    # The class's own tokenizer.json, as a publisher would save it, is accepted too.
    auto.backend_tokenizer.save(str(project.folder / "published.json"))
    bpestage.load(project.folder / "published.json").save(config.parent)


def test_a_vocab_json_takes_the_split_of_the_imposed_class(project, candidates):
    candidates[2].save(project.folder / "saved")
    stock = tokenizers.Tokenizer.from_file(str(project.folder / "saved/tokenizer.json"))
    folder = project.write("m/config.json", '{"model_type": "qwen3_5"}').parent
    project.write("m/tokenizer_config.json", '{"tokenizer_class": "Qwen2Tokenizer"}')
    stock.model.save(str(folder))
    assert our_ids(bpestage.load(folder)) == our_ids(candidates[2])
