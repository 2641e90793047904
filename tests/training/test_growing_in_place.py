"""A later version that fills the reserved IDs of an earlier one."""

import json

import pytest
import tokenizers

import bpestage
from tests.corpora import real_texts
from tests.support import bpestage as command
from tests.support import refusal

LAYOUT = """
bands:
  - {name: special, ids: [0, 7], special: true, tokens: ["<|endoftext|>"]}
  - {name: words, ids: [8, 39], space_twins: true, tokens: [int, return]}
  - {name: gpu, ids: [40, 49], prune: true, tokens: [__absent__, "::"]}
"""
TEXTS = [*real_texts()[:2], "a :: b"]


@pytest.fixture(scope="module")
def v1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v1")
    (folder / "layout.yaml").write_text(LAYOUT)
    options = {"layout": folder / "layout.yaml", "reserved_tokens": 2}
    bpestage.train(texts=TEXTS, vocab_size=600, **options).save(folder)
    return folder


def edited(v1, tmp_path, old, new):
    text = (v1 / "layout.lock.yaml").read_text()
    assert old in text
    (tmp_path / "lock.yaml").write_text(text.replace(old, new))
    return tmp_path / "lock.yaml"


def tokens_of(model):
    return [model.decode_bytes(i) for i in range(model.vocab_size)]


@pytest.mark.parametrize("file", ["", "tokenizer.json"])
@pytest.mark.parametrize("size", [600, 650])
def test_a_new_token_takes_its_reserved_id_and_nothing_moves(v1, tmp_path, file, size):
    lock = edited(v1, tmp_path, '"int": 8', '"int": 8\n      "co_yield!": 20')
    v2 = bpestage.train(texts=real_texts(), vocab_size=size, extend=v1 / file, layout=lock)
    expected = tokens_of(bpestage.load(v1))
    expected[20] = b"co_yield!"
    assert (tokens_of(v2)[:600], v2.vocab_size) == (expected, size)
    assert v2.encode("co_yield!").tolist() == [20]
    v2.save(tmp_path / "v2")
    assert '"co_yield!": 20' in (tmp_path / "v2/layout.lock.yaml").read_text()
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "v2/tokenizer.json"))
    assert (
        stock.encode("int co_yield!\nco_yield!").ids
        == v2.encode("int co_yield!\nco_yield!").tolist()
    )


@pytest.mark.parametrize("layout", ["layout.lock.yaml", "layout.yaml"])
def test_an_unchanged_layout_changes_nothing(v1, layout):
    again = bpestage.train(texts=real_texts()[5:], vocab_size=600, extend=v1, layout=v1 / layout)
    assert bpestage.diff(v1, again)["verdict"] == "identical"
    larger = bpestage.train(texts=real_texts(), vocab_size=700, extend=v1, layout=v1 / layout)
    assert larger._vocabulary.kinds.count("reserved") == again._vocabulary.kinds.count("reserved")


def test_a_band_that_the_base_lacks_moves_above_it(v1, tmp_path):
    band = '  - {name: more, ids: [300, 309], tokens: ["@@@"]}\nseeds:'
    options = {"texts": TEXTS, "extend": v1, "layout": edited(v1, tmp_path, "seeds:", band)}
    v2 = bpestage.train(vocab_size=610, **options)
    assert (v2.encode("@@@").tolist(), tokens_of(v2)[:600]) == ([600], tokens_of(bpestage.load(v1)))
    with pytest.raises(ValueError, match="5 too small for the layout, up to band 'more'"):
        bpestage.train(vocab_size=605, **options)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ('"long long": 8', "'long long' cannot take the ID 8: the base has 'int' there"),
        ('"int": 21', "'int' cannot take the ID 21: the base has this token already, at the ID 8"),
    ],
)
def test_a_token_that_would_move_another_is_refused(v1, tmp_path, new, message):
    lock = edited(v1, tmp_path, '"int": 8', new)
    with pytest.raises(ValueError, match=message):
        bpestage.train(texts=TEXTS, vocab_size=700, extend=v1, layout=lock)


def test_special_tokens_take_reserved_ids_and_spare_tokens(v1, tmp_path):
    from transformers import AutoTokenizer

    (tmp_path / "a.txt").write_text("<tool><tool>")
    flags = ["--special-token", "<tool>=3", "--special-token", "<think>=598"]
    command("train", "a.txt", "--extend", v1, *flags, "-o", "v2", cwd=tmp_path)
    v2 = bpestage.load(tmp_path / "v2")
    assert v2.special_tokens == {
        "<|endoftext|>": 0,
        "<tool>": 3,
        "<think>": 598,
        "<|reserved_special_token_1|>": 599,
    }
    auto = AutoTokenizer.from_pretrained(tmp_path / "v2")
    assert (auto("<think><tool>").input_ids, len(auto)) == ([598, 3], 600)
    assert bpestage.diff(v1, v2)["verdict"] == "compatible"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"special_tokens": {"<a>": 8}}, "ID 8: that ID is not reserved .* first reserved ID is 1"),
        ({"special_tokens": {"<a>": 600}}, "not reserved"),
        ({"special_tokens": {"<a>": 3, "<b>": 3}}, "'<a>' is given that ID too"),
        ({"special_tokens": {"<|endoftext|>": 3}}, "already, at the ID 0"),
        ({"special_tokens": {"<a>": 3}, "extend": None}, "only an extension"),
        (
            {"special_tokens": {"<a>": 598}, "roles": {"pad": "<|reserved_special_token_0|>"}},
            "a role or a template uses its token",
        ),
    ],
)
def test_a_special_token_cannot_take_an_id_that_is_in_use(v1, options, message):
    with pytest.raises(ValueError, match=message):
        bpestage.train(texts=["a"], vocab_size=600, **{"extend": v1, **options})


def test_a_spare_token_that_played_a_role_was_not_reserved():
    roles = {"eos": "<|reserved_special_token_0|>"}
    old = bpestage.train(texts=TEXTS, vocab_size=300, reserved_tokens=2, roles=roles)
    for i, verdict in [(298, "incompatible"), (299, "compatible")]:
        new = bpestage.train(
            texts=TEXTS, extend=old, special_tokens={"<e>": i}, roles={"eos": "<e>"}
        )
        assert (new.vocab_size, bpestage.diff(old, new)["verdict"]) == (300, verdict)


@pytest.mark.slow
def test_a_manifest_lists_its_ancestors_and_their_datasets_decode(v1, tmp_path):
    (tmp_path / "a.txt").write_text(TEXTS[0])
    for name in ("a.parquet", "folder"):
        formats = {"formats": "bin"} if name == "folder" else {}
        bpestage.build_dataset(v1, tmp_path / "a.txt", tmp_path / name, **formats)
    # So many IDs need a wider type than the dataset has.
    bpestage.train(texts=TEXTS, extend=v1, add_tokens=0, reserved_tokens=66_000).save(
        tmp_path / "v2"
    )
    bpestage.train(texts=TEXTS, extend=tmp_path / "v2", add_tokens=3).save(tmp_path / "v3")
    bpestage.train(texts=TEXTS, extend=bpestage.load(v1), prune=3).save(tmp_path / "pruned")
    first, second, third, pruned = (
        json.loads((tmp_path / name / "manifest.json").read_text())
        for name in (v1, "v2", "v3", "pruned")
    )
    assert first["ancestors"] == []
    assert third["ancestors"] == [
        {"name": "v2", "digest": second["digest"], "compatible": True},
        {"name": v1.name, "digest": first["digest"], "compatible": True},
    ]
    assert pruned["ancestors"] == [third["ancestors"][1] | {"compatible": False}]
    for tokens in ("a.parquet", "folder/tokens.bin"):
        assert command("decode", "v3", tokens, cwd=tmp_path).out == TEXTS[0] + "<|endoftext|>"
        assert "no compatible ancestor" in refusal("decode", "pruned", tokens, cwd=tmp_path)
