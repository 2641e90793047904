import json

import pytest
import tokenizers

import bpestage
from bpestage.text.splits import Split
from bpestage.training.design.layout_yaml import layout_text, read_layout
from bpestage.training.design.verdicts import shape_of
from tests.corpora import real_texts
from tests.support import ROOT, merged

pytestmark = pytest.mark.filterwarnings("ignore:the corpus ran out of pairs")

CORPUS, SMALL = ROOT / "config/corpus", ROOT / "config/layouts/small.yaml"


def ids(model, text):
    return model.encode(text, allow_special=True).tolist()


@pytest.mark.parametrize("split", ["code", "code_lines", "cl100k", "gpt2"])
@pytest.mark.slow
def test_the_cpp_preset(split, tmp_path):
    model = bpestage.train(CORPUS, 65_536, split=split, layout="cpp")
    model.save(tmp_path)
    proposed, locked = read_layout("cpp"), read_layout(tmp_path / "layout.lock.yaml")
    assert model._vocabulary.pipeline.split == proposed.apply_to(
        Split(split)
    )  # Pruning keeps the split.
    assert locked.fixed.items() < proposed.fixed.items()
    for band in locked.bands:
        for token, i in band.tokens:
            assert ids(model, token) == [i]
    assert ids(model, "const int") == [proposed.fixed["const"], proposed.fixed[" int"]]
    assert all(64 <= i <= 319 for i in ids(model, "const int"))
    assert {len(ids(model, seed)) for seed in proposed.seeds} == {1}
    assert ids(model, "#includes")[0] != proposed.fixed["#include"]


def test_the_layouts_rules(tmp_path):
    model = bpestage.train(CORPUS, 400, split="code", layout=SMALL, special_tokens=["<|new|>"])
    vocabulary = model._vocabulary
    assert model.special_tokens == {"<|endoftext|>": 0, "<|new|>": 399}
    assert [ids(model, token) for token in ("const", "if", " const", "__device__")] == [
        [4],
        [9],
        [10],
        [28],
    ]
    assert vocabulary.kinds[28:37] == ["fixed", "learned", "learned", *["reserved"] * 5, "byte"]
    assert merged(model)[:4] == [b"va", b"val", b"valu", b"value"]
    assert ids(model, "value")[0] in ids(model, "xqvaluexq")
    assert len(set(vocabulary.tokens)) == 400


def test_a_merge_that_spells_a_fixed_token_takes_no_slot(project):
    layout = project.write("l.yaml", "bands: [{name: a, ids: [0, 0], tokens: [in]}]")
    model = bpestage.train(texts=["int int"], vocab_size=258, layout=layout)
    assert [row[2] for row in model._vocabulary.merges.rows()] == [0, 257]
    assert ids(model, "tin") == [1 + ord("t"), 0]


def test_fixed_tokens_never_cut_a_word():
    model = bpestage.train(
        texts=["print int_t"] * 2 + ["print", "int_t"] * 2,
        vocab_size=400,
        split="code",
        layout=SMALL,
    )
    assert [len(ids(model, word)) for word in ("print", "int_t")] == [1, 1]


def test_a_locked_layout_keeps_its_ids_on_another_corpus(tmp_path):
    first = bpestage.train(CORPUS, 400, split="code", layout=SMALL)
    first.save(tmp_path)
    lock = tmp_path / "layout.lock.yaml"
    other = bpestage.train(texts=real_texts(), vocab_size=900, split="code", layout=lock)
    assert all(ids(other, token) == ids(first, token) for token in read_layout(lock).fixed)
    assert (
        bpestage.train(CORPUS, 400, split="code", layout=lock)._vocabulary.digest
        == first._vocabulary.digest
    )


def test_an_emptied_band_goes_whole_and_sparse_ids_do_not_drift(project):
    layout = project.write(
        "l.yaml",
        """bands:
        - {name: gone, ids: [64, 99], prune: true, tokens: [query, __absent__]}
        - {name: special, ids: [0, 63], special: true, tokens: {"<a>": 0, "<z>": 63}}""",
    )
    bpestage.train(texts=["query query"], vocab_size=400, layout=layout).save(project.folder / "m")
    stock = tokenizers.Tokenizer.from_file(str(project.folder / "m/tokenizer.json"))
    assert stock.encode("<z><a>\0").ids == [63, 0, 64]
    assert (
        stock.get_vocab_size()
        == json.loads((project.folder / "m/manifest.json").read_text())["vocab_size"]
    )
    assert not set(stock.encode("<|reserved 5|>").ids) & set(range(64))


def test_tokens_are_kept_as_typed_and_survive_locking(project):
    tokens = '[0xFF, true, 1e10, null, 010, "\\t\\x7f😀\\u2028\\"", ~]'
    text = f"bands: [{{name: a, ids: [0, 19], tokens: {tokens}}}]"
    for content in (text.encode(), text.encode("utf-16"), text.encode("utf-8-sig")):
        layout = read_layout(project.write("l.yaml", content))
        assert list(layout.fixed) == ["0xFF", "true", "1e10", "null", "010", '\t\x7f😀\u2028"', "~"]
    assert read_layout(project.write("lock.yaml", layout_text(layout))) == layout


@pytest.mark.parametrize(
    ("band", "message"),
    [
        ("{name: b, ids: [9, 20]}", "line 3: band 'b' overlaps band 'a'"),
        ("{name: a, ids: [10, 20]}", "two bands are named 'a'"),
        (
            "{name: b, ids: [10, 12], space_twins: true, tokens: [x, y]}",
            "band 'b' has 3 IDs.* need 4",
        ),
        ("{name: b, ids: [10, 20], tokens: [int]}", "band 'b': token 'int' is already in band 'a'"),
        ("{name: b, ids: [10, 20], tokens: [[[nodiscard]]]}", "a token of band 'b' as a list"),
        (
            "name: b\n  ids: [10, 20]\n  tokens:\n  - #include",
            "line 6: YAML reads #include in the tokens of a band as a comment; put it in quotes",
        ),
        ("{name: b, ids: [10, 20], tokens: {x: 21}}", "ID 21 is outside it"),
        ("name: b\n  ids: [10, 20]\n  tokens: x #if y", "line 5: YAML reads #if in the"),
        (
            "name: b\n  ids: [10, 20]\n  tokens:\n    x y\n    #include z",
            "line 7: YAML reads #include",
        ),
        ("name: b\n  ids: [10, 20]\n  tokens:\n    #include\n    x", "line 6: YAML reads #include"),
        ("{name: b, ids: [20, 10]}", r"ids must be \[first, last\]"),
        ("{name: b, ids: [10, 20], twins: true}", "the key 'twins' is not one of"),
        ("{name: b, ids: [10, 20], tokens: [&&]}", "line 3: not valid YAML"),
        ("[" * 500 + "]" * 500, "nested too deeply"),
        ("{name: b, ids: [10, 999]}", "too small for the layout, up to band 'b'"),
        (
            "{name: b, ids: [10, 20], special: true, tokens: [nt]}",
            r"token 'int' alone encodes to \[.*not to its ID 0",
        ),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_layout_is_refused_with_its_entry(project, band, message):
    layout = project.write(
        "l.yaml", f"bands:\n- {{name: a, ids: [0, 9], tokens: [int]}}\n- {band}\n"
    )
    with pytest.raises(ValueError, match=message):
        bpestage.train(texts=["ab"], vocab_size=1000, layout=layout)


@pytest.mark.parametrize(
    ("shape", "tokens"),
    [
        ("generic word", "query Status chunk stride"),
        ("__dunder__", "__device__ __syncthreads"),
        ("SCREAMING_CASE", "EXPECT_EQ SELECT"),
        ("API prefix", "cublasSgemm hipMalloc"),
        ("compound", "CompletionQueue device_ptr getValue dim3 grpc::"),
        ("symbol", "-> #include 0xFF"),
    ],
)
def test_shapes(shape, tokens):
    assert set(map(shape_of, tokens.split())) == {shape}


def test_a_layout_on_top_of_a_base(model, tmp_path):
    both = bpestage.train(CORPUS, 2090, extend=model, layout=SMALL)
    both.save(tmp_path)
    assert both._vocabulary.tokens[:2000] == model._vocabulary.tokens
    assert merged(both)[:1743] == merged(model)
    assert both.special_tokens == {"<|eos|>": 1999, "<|endoftext|>": 2000}
    assert ids(both, "__device__") == [2028]
    assert ids(both, " if") == ids(model, " if")  # The base had it, so its slot is freed.
    assert {len(ids(both, seed)) for seed in read_layout(SMALL).seeds} == {1}
    assert len(set(both._vocabulary.tokens)) == 2090
    again = bpestage.train(CORPUS, 2090, extend=model, layout=tmp_path / "layout.lock.yaml")
    assert again._vocabulary.digest == both._vocabulary.digest
    text = (CORPUS / "statistics.cu").read_text()
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert stock.encode(text).ids == ids(both, text)
