"""Published WordPiece and Unigram tokenizers, and SentencePiece's own files, give their own IDs."""

import json
import random
import shutil

import pytest
import sentencepiece
import tokenizers
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

import bpestage
from tests import published
from tests.corpora import awkward, real_texts
from tests.support import skipping_offline

pytestmark = pytest.mark.download

TEXTS = [*real_texts(), "", " ", "a[MASK] <mask> </s>b"]
TEXTS += [awkward(random.Random(seed), 300, valid=True).decode() for seed in range(100)]
# Every character, between letters and before a combining mark.
TEXTS += [
    "".join(f"a{chr(code)}b {chr(code)}\u0301 " for code in range(first, first + 256))
    for first in [*range(0, 0xD800, 256), *range(0xE000, 0x20100, 256), 0xE0000]
]


def download(repository, name):
    with skipping_offline():
        return hf_hub_download(repository, name, etag_timeout=5)


@pytest.mark.parametrize("name", published.OTHER_FAMILIES)
def test_a_tokenizer_json_and_its_saved_copy(name, tmp_path):
    with skipping_offline():
        path = published.own_file(name)
    model, stock = bpestage.load(path), tokenizers.Tokenizer.from_file(str(path))
    stock.no_truncation(), stock.no_padding()
    expected = [each.ids for each in stock.encode_batch(TEXTS)]
    found = model.encode_batch(TEXTS, allow_special=True, add_special_tokens=True)
    assert [i for i, ids in enumerate(found) if ids.tolist() != expected[i]] == []
    for text in real_texts():
        encoding = stock.encode(text[:3000], add_special_tokens=False)
        assert model.decode(encoding.ids) == stock.decode(encoding.ids, skip_special_tokens=False)

    bpestage.load(path.parent).save(tmp_path)
    original, copy = map(AutoTokenizer.from_pretrained, (path.parent, tmp_path))
    assert copy(TEXTS[:110])["input_ids"] == expected[:110]
    assert copy("a", "b") == original("a", "b")
    assert copy.special_tokens_map == original.special_tokens_map


@pytest.mark.parametrize(
    "source",
    [
        ("t5", "spiece.model"),
        ("xlm-r", "sentencepiece.bpe.model"),
        ("albert", "spiece.model"),
        "v3",
        "v7",
    ],
    ids=str,
)
def test_a_sentencepiece_file(source, tmp_path):
    if isinstance(source, str):
        name = (
            f"mistral_instruct_tokenizer_{'240323' if source == 'v3' else '241114'}.model.{source}"
        )
        with skipping_offline():
            wheel, member = published.IN_WHEELS["mistral"][0], f"mistral_common/data/{name}"
            path = published.from_wheel(wheel, member, published.CACHE / "mistral" / name)
    else:
        path = download(published.OTHER_FAMILIES[source[0]], source[1])
    texts = [*TEXTS, "[REFERENCE_DOC_1] a[REFERENCE_DOC_12]b"]
    model, stock = bpestage.load(path), sentencepiece.SentencePieceProcessor(str(path))
    expected = stock.encode(texts)
    assert [
        i for i, ids in enumerate(model.encode_batch(texts)) if ids.tolist() != expected[i]
    ] == []
    assert [model.decode(ids, skip_special=True) for ids in expected] == stock.decode(expected)
    model.save(tmp_path)
    copy = AutoTokenizer.from_pretrained(tmp_path, split_special_tokens=True)
    assert copy(texts, add_special_tokens=False)["input_ids"] == expected


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("bert", ["vocab.txt"]),
        ("multilingual-bert", ["vocab.txt"]),
        ("multilingual-bert", ["vocab.txt", "tokenizer_config.json", "config.json"]),
        ("mpnet", ["vocab.txt", "tokenizer_config.json", "config.json"]),
        ("gpt2", ["vocab.json", "merges.txt"]),
        ("roberta", ["vocab.json", "merges.txt", "config.json"]),
    ],
)
@pytest.mark.filterwarnings("error::bpestage.core.errors.InputWarning")
def test_a_folder_without_a_tokenizer_json(name, files, tmp_path):
    repository = (published.ON_THE_HUB | published.OTHER_FAMILIES)[name]
    for file in files:
        shutil.copy(download(repository, file), tmp_path)
    expected = AutoTokenizer.from_pretrained(published.own_file(name).parent)(TEXTS[:110])
    found = bpestage.load(tmp_path).encode_batch(
        TEXTS[:110], allow_special=True, add_special_tokens=True
    )
    assert [ids.tolist() for ids in found] == expected["input_ids"]


def test_a_lossy_tokenizer_gets_no_rank(project):
    with skipping_offline():
        names = [str(published.own_file(name)) for name in ("bert", "t5", "gpt2")]
    text = project.write("a.txt", "if  (Ready)  {\n        Go();\n}\n" * 100)
    figures = bpestage.compare(names, on=text, output=project.folder / "report.html")
    tokens = [each["tokens"] for each in figures["tokenizers"]]
    assert max(tokens[:2]) < tokens[2]
    assert [each["losses"] > 0 for each in figures["tokenizers"]] == [True, True, False]
    assert json.dumps(figures["ranking"]).count('"rank": null') == 2
    assert bpestage.diff(*names[:2], on=text)["settings"]["model"] == {
        "old": "WordPiece",
        "new": "Unigram",
    }


def test_two_files_with_the_same_ids_do_not_differ_on_a_text(project):
    text = project.write("a.txt", "Two  files,\n    and (one) text.\n" * 20)
    files = [download("google-t5/t5-small", name) for name in ("tokenizer.json", "spiece.model")]
    assert bpestage.diff(*files, on=text)["texts"].popitem()[1]["changed_share"] == 0
