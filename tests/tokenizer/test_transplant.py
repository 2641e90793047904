"""`transplant` on made-up checkpoints. test_transplanted_models.py runs real models."""

import json

import numpy as np
import pytest

import bpestage
from bpestage.adapting.transplant.safetensors import as_numbers, as_stored
from tests import literal
from tests.corpora import real_texts
from tests.language_models import BIAS, EMBEDDINGS, HEAD, WIDTH, read_tensors, write_language_model
from tests.support import bpestage as command
from tests.support import refusal

ENGLISH, RUSSIAN = real_texts()[:2], real_texts()[6]
ROLES = {"bos": "<s>", "eos": "</s>"}


@pytest.fixture(scope="module")
def old():
    return bpestage.train(texts=ENGLISH, vocab_size=500, roles=ROLES, special_tokens=["<turn>"])


@pytest.fixture(scope="module")
def versions(old):
    return {
        "extended": bpestage.train(texts=[RUSSIAN], extend=old, add_tokens=60),
        "pruned": bpestage.train(texts=[RUSSIAN], extend=old, prune=60),
        "new": bpestage.train(texts=[RUSSIAN, *ENGLISH], vocab_size=450, roles={"eos": "<end>"}),
    }


def json_of(path):
    return json.loads(path.read_text())


def pieces_of(old, new, i):
    if new.id_to_token(i) == "<end>":
        return [old.special_tokens["</s>"]]
    if (known := old.token_to_id(new.id_to_token(i))) is not None:
        return [known]
    return literal.merge_pretoken(new.decode_bytes(i), old._vocabulary.merges.rows())


@pytest.mark.parametrize("version", ["extended", "pruned", "new"])
@pytest.mark.parametrize(
    ("head", "dtype", "shards"), [(None, "BF16", 1), ("copy", "F16", 2), ("own", "F32", 3)]
)
def test_known_tokens_keep_their_rows_and_new_ones_mix_their_pieces(
    old, versions, tmp_path, version, head, dtype, shards
):
    new, out = versions[version], tmp_path / "out"
    model = write_language_model(tmp_path / "in", old, head=head, dtype=dtype, shards=shards)
    bpestage.transplant(model, new, out, init="first")
    before, after = read_tensors(model), read_tensors(out)
    assert after.keys() == before.keys()
    for name in after.keys() - {EMBEDDINGS, HEAD, BIAS}:
        assert np.array_equal(after[name], before[name])
    for name in after.keys() & {EMBEDDINGS, HEAD, BIAS}:
        assert len(after[name]) == new.vocab_size == json_of(out / "config.json")["vocab_size"]
        for i, row in enumerate(after[name]):
            pieces = before[name][pieces_of(old, new, i)]
            if len(pieces) > 1 and head == "own" and name == EMBEDDINGS:
                assert np.allclose(row, pieces.mean(axis=0), atol=1e-6)
            else:
                assert np.array_equal(row, pieces[0])
    if shards > 1:
        index = json_of(out / "model.safetensors.index.json")
        size = sum(each.size for each in after.values()) * {"F16": 2, "F32": 4}[dtype]
        assert (index["metadata"]["total_size"], index["weight_map"].keys()) == (size, after.keys())
    assert bpestage.diff(new, out)["verdict"] == "identical"


def test_bfloat16_rounds_to_the_nearest_value_and_ties_to_even():
    every = np.arange(0x0080, 0x7F00, dtype=np.uint16)
    low, high = as_numbers(every), as_numbers(every + 1)
    for share, expected in [(0, every), (0.49, every), (0.51, every + 1), (0.5, every + every % 2)]:
        assert np.array_equal(as_stored(low + share * (high - low), every.dtype), expected)
        assert np.array_equal(
            as_stored(-low - share * (high - low), every.dtype), expected | 0x8000
        )


def test_by_default_the_input_leans_on_the_last_piece_and_the_output_on_the_first(
    old, versions, tmp_path
):
    model, new = write_language_model(tmp_path / "in", old, head="own"), versions["extended"]
    bpestage.transplant(model, new, tmp_path / "out")
    before, after = read_tensors(model), read_tensors(tmp_path / "out")
    for name, step in [(EMBEDDINGS, 3), (HEAD, 0.5), (BIAS, 0.5)]:
        for i in range(500, 560):
            weighed = [
                (step**at, before[name][piece]) for at, piece in enumerate(pieces_of(old, new, i))
            ]
            expected = sum(w * row for w, row in weighed) / sum(w for w, _ in weighed)
            assert np.allclose(after[name][i], expected, atol=1e-6)


def test_a_tied_head_stays_tied(old, versions, tmp_path):
    model = write_language_model(tmp_path / "in", old, head="copy")
    bpestage.transplant(model, versions["extended"], tmp_path / "out")
    after = read_tensors(tmp_path / "out")
    assert np.array_equal(after[HEAD], after[EMBEDDINGS])


@pytest.mark.parametrize(
    ("rows", "version", "expected"),
    [(640, "extended", 640), (512, "extended", 640), (504, "extended", 560), (512, "pruned", 512)],
)
def test_a_padded_vocabulary_stays_padded(old, versions, tmp_path, rows, version, expected):
    model, new = write_language_model(tmp_path / "in", old, rows=rows), versions[version]
    assert bpestage.transplant(model, new, tmp_path / "out")["vocab_size"] == expected
    before, after = read_tensors(model)[EMBEDDINGS], read_tensors(tmp_path / "out")[EMBEDDINGS]
    assert after.shape == (expected, WIDTH)
    for i in range(new.vocab_size, expected):
        assert np.allclose(after[i], before[i] if 500 <= i < rows else before[500:].mean(axis=0))


def test_the_same_tokenizer_changes_no_weight(old, tmp_path):
    model = write_language_model(tmp_path / "in", old, head="own", rows=512)
    bpestage.transplant(model, model, tmp_path / "out")
    files = [(folder / "model.safetensors").read_bytes() for folder in (model, tmp_path / "out")]
    assert files[0] == files[1]


def test_token_ids_in_the_configs_follow_their_tokens(old, versions, tmp_path):
    from transformers import AutoTokenizer

    turn, start, end = old.special_tokens.values()
    nested = {"text_config": {"vocab_size": 500, "image_token_id": turn}}
    config = {"bos_token_id": start, "eos_token_id": end, "pad_token_id": -1, **nested}
    model = write_language_model(tmp_path / "in", old, config=config | {"tokenizer_class": "X"})
    generation = {"eos_token_id": [end, turn], "suppress_tokens": [65, 496], "top_k": 499}
    generation |= {"bad_words_ids": [[65, 496], [turn]], "force_words_ids": [[[end]]]}
    generation |= {"audio_config": {"audio_token_id": turn, "eos_token_id": 9999}}
    (model / "generation_config.json").write_text(json.dumps(generation))
    new, out = versions["pruned"], tmp_path / "out"
    bpestage.transplant(model, new, out)
    assert json_of(out / "config.json") == {
        "model_type": "llama",
        "vocab_size": 440,
        "intermediate_size": 500,
        "bos_token_id": 438,
        "eos_token_id": 439,
        "pad_token_id": -1,
        "text_config": {"vocab_size": 440, "image_token_id": 437}
        | {"bos_token_id": 438, "eos_token_id": 439},
    }
    expected = {"eos_token_id": [439, 437], "suppress_tokens": [65], "top_k": 499}
    expected |= {"bad_words_ids": [[437]], "force_words_ids": [[[439]]]}
    expected |= {"audio_config": {"audio_token_id": 437, "eos_token_id": 9999}}
    assert json_of(out / "generation_config.json") == expected
    assert AutoTokenizer.from_pretrained(out)(RUSSIAN).input_ids == new.encode(RUSSIAN).tolist()
    with pytest.raises(ValueError, match=r"image_token_id: the new tokenizer lacks .*<turn>"):
        bpestage.transplant(model, versions["new"], tmp_path / "other")


def test_generation_stops_at_a_new_end_token_and_at_the_old_one(old, versions, tmp_path):
    model = write_language_model(
        tmp_path / "in", old, config={"bos_token_id": 498, "eos_token_id": 499}
    )
    roles = {"eos": "<eot>", "pad": "<pad>"}
    for name, new, ids, ends in [
        (
            "a",
            bpestage.train(texts=["a"], extend=old, add_tokens=0, roles=roles),
            [498, 500, 501],
            [500, 499],
        ),
        ("b", versions["new"], [None, 449, None], 449),
    ]:
        bpestage.transplant(model, new, tmp_path / name)
        config = json_of(tmp_path / name / "config.json")
        assert [config.get(f"{role}_token_id") for role in ("bos", "eos", "pad")] == ids
        assert json_of(tmp_path / name / "generation_config.json")["eos_token_id"] == ends


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"more": {"model.mystery": np.zeros((2, 500))}}, "'model.mystery'.* its use is unknown"),
        ({"dtype": "I8"}, "its type is I8"),
        ({"config": {"vocab_size": 777}}, "no tensor is recognized as the embeddings"),
        ({"config": {"vocab_size": "x"}}, "vocab_size: expected a whole number"),
        ({"rows": 400}, "trained with another tokenizer"),
        ({"config": {"model_type": "qwen2"}}, "AutoTokenizer replaces the tokenizer's pipeline"),
        ({"config": {"model_type": "roberta", "pad_token_id": 499}}, "must keep the ID 499"),
        ({"config": {"eos_token_id": "x"}}, "config.json: eos_token_id: expected a token's ID"),
        ({"config": {"intermediate_size": 7}}, "'model.layers.0.mlp.weight'.* its use is unknown"),
        ({"config": {"vocab_size_per_layer_input": 480}}, "a second vocabulary"),
        ({"config": {"model_type": "whisper"}}, "its own class of tokenizer"),
        ({"config": {"model_type": "xglm", "pad_token_id": 499}}, "must keep the ID 499"),
    ],
)
def test_what_cannot_be_transplanted_is_refused(old, versions, tmp_path, options, message):
    model = write_language_model(tmp_path / "in", old, **options)
    with pytest.raises(ValueError, match=message):
        bpestage.transplant(model, versions["pruned"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


CARRIED = ["README.md", ".gitattributes", "modules.json", "2_Dense/model.safetensors", "a/b/c.txt"]
CARRIED += ["speech_tokenizer/model.safetensors"]
LEFT_OUT = {
    "hidden folders": [".git/", "a/.git"],
    "an adapter of the old model": ["adapter_config.json", "adapter_model.safetensors"],
    "training state": ["checkpoint-9/", "optimizer.pt"],
    "other copies of the old weights": ["onnx/", "params.json", "pytorch_model.bin", "q4/x.gguf"],
}


def test_a_transplant_hands_back_the_whole_folder(old, versions, project):
    model = write_language_model(project.folder / "in", old)
    left_out = [name + "x" * name.endswith("/") for each in LEFT_OUT.values() for name in each]
    for name in [*CARRIED, *left_out, "spiece.model"]:
        project.write(f"in/{name}", json.dumps([{"path": ""}, {"path": "2_Dense"}]))
    for out in (project.folder / "out", project.folder / "out", model / "out", model / "out"):
        assert bpestage.transplant(model, versions["extended"], out)["left_out"] == LEFT_OUT
        assert all((out / name).read_bytes() == (model / name).read_bytes() for name in CARRIED)
        assert not any((out / name).exists() for name in [*left_out, "spiece.model", "out"])
    (model / "a/b/c.txt").unlink()
    versions["extended"].save(project.folder / "new")
    shown = command("transplant", model, project.folder / "new", "-o", out).out
    assert not (out / "a/b/c.txt").exists()
    assert "Left out as training state: checkpoint-9/, optimizer.pt\n" in shown
    assert "untrained. For a causal model, --tune" in shown


def test_the_outputs_own_hidden_files_are_not_replaced(old, project):
    model, out = write_language_model(project.folder / "in", old), project.folder / "out"
    theirs, own = project.write("in/.gitattributes", "a"), project.write("out/.gitattributes", "b")
    project.write("out/.gitignore", "c")
    with pytest.raises(ValueError, match="gitattributes: it is another tool's file"):
        bpestage.transplant(model, old, out)
    assert own.read_text() == "b"
    bpestage.transplant(model, old, out, force=True)
    bpestage.transplant(model, old, out)
    assert (own.read_text(), (out / ".gitignore").read_text()) == ("a", "c")
    own.write_text("edited")
    theirs.unlink()
    with pytest.raises(ValueError, match=r"gitattributes: .* was edited"):
        bpestage.transplant(model, old, out)


def test_a_new_tokenizer_inherits_the_template_and_the_end_token(old, project):
    template = "{{ bos_token }}{% for m in messages %}<turn>{{ m.content }}{% endfor %}"
    chatty = bpestage.train(extend=old, add_tokens=0, chat_template=project.write("t", template))
    model, out = write_language_model(project.folder / "in", chatty), project.folder / "out"
    project.write("in/processor_config.json", "{}")
    for specials, message in [
        (["<s>", "<turn>"], "no end token, and lacks the model's '</s>'"),
        (["<s>", "</s>"], "no chat template, and lacks '<turn>'"),
        (["</s>", "<turn>"], "no chat template, and lacks '<s>'"),
    ]:
        with pytest.raises(ValueError, match=message):
            bpestage.transplant(
                model, bpestage.train(texts=ENGLISH, vocab_size=300, special_tokens=specials), out
            )
    new = bpestage.train(texts=ENGLISH, vocab_size=300, special_tokens=["</s>", "<turn>", "<s>"])
    bpestage.transplant(model, new, out)
    settings = json_of(out / "tokenizer_config.json")
    assert [settings[key] for key in ("bos_token", "eos_token")] == ["<s>", "</s>"]
    assert (out / "chat_template.jinja").read_text() == settings["chat_template"] == template
    assert json_of(out / "config.json")["eos_token_id"] == 297


def test_ids_and_sizes_that_the_config_leaves_to_its_class_are_stated(old, versions, tmp_path):
    markers = {"im_start_id": 497, "newline_id": 10, "image_patch_id": 497, "layer_id": 497}
    model = write_language_model(tmp_path / "in", old, config={"vocab_size": None, **markers})
    bpestage.transplant(model, versions["pruned"], tmp_path / "out")
    expected = {"vocab_size": 440, "bos_token_id": 438, "eos_token_id": 439, "layer_id": 497}
    expected |= {"im_start_id": 437, "newline_id": 10, "image_patch_id": 437}
    assert expected.items() <= json_of(tmp_path / "out/config.json").items()


def test_a_multimodal_classs_own_ids_follow_their_tokens(old, tmp_path):
    wide = bpestage.train(extend=old, reserved_tokens=31_600)  # LLaVA's image token is 32,000.
    model = write_language_model(
        tmp_path / "in", wide, config={"model_type": "llava", "vision_config": {"a": 1}}
    )
    new = bpestage.train(texts=[RUSSIAN], extend=wide, prune=60)
    bpestage.transplant(model, new, tmp_path / "out")
    assert json_of(tmp_path / "out/config.json")["image_token_index"] == 32_000 - 60


def test_a_token_without_a_row_counts_as_new(old, tmp_path):
    model = write_language_model(tmp_path / "in", old, rows=499)
    assert bpestage.transplant(model, old, tmp_path / "out") == {
        "kept": 499,
        "new": 1,
        "vocab_size": 500,
    }


def test_only_new_tokens_of_a_causal_model_are_tuned(old, versions, tmp_path):
    for kind, version, message in [
        ("BertForMaskedLM", "extended", "only a causal"),
        ("LlamaForCausalLM", "pruned", "no new token"),
    ]:
        model = write_language_model(tmp_path / kind, old, config={"architectures": [kind]})
        with pytest.raises(ValueError, match=f"tune: .*{message}"):
            bpestage.transplant(model, versions[version], tmp_path / "out", tune=__file__)


def test_a_wrong_vocab_size_is_refused_before_its_rows_are_planned(old, tmp_path):
    model = write_language_model(tmp_path / "in", old, config={"vocab_size": 1 << 50})
    with pytest.raises(ValueError, match="no tensor is recognized as the embeddings"):
        bpestage.transplant(model, old, tmp_path / "out")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-3], "should have"),
        (lambda data: b"version https://git-lfs", "Git LFS pointer"),
        (lambda data: b"", "not a safetensors file"),
        (lambda data: data.replace(b'"shape":[6]', b'"shape":"6"'), "not a usable safetensors"),
        (lambda data: data.replace(b"[500,6]", b"[500,7]"), "does not fit its shape"),
    ],
)
def test_damaged_weights_are_refused(old, tmp_path, damage, message):
    weights = write_language_model(tmp_path / "in", old) / "model.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(ValueError, match=message):
        bpestage.transplant(tmp_path / "in", old, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command_replaces_a_model_only_by_force_and_never_its_input(old, versions, tmp_path):
    write_language_model(tmp_path / "in", old)
    earlier = write_language_model(tmp_path / "out", old, shards=2)
    (earlier / "notes.txt").write_text("mine")
    versions["extended"].save(tmp_path / "v2")
    arguments = ["transplant", "in", "v2", "-o"]
    assert "--force" in refusal(*arguments, "out", cwd=tmp_path)
    assert "cannot be an output" in refusal(*arguments, "in", "--force", cwd=tmp_path)
    done = command(*arguments, "out", "--force", cwd=tmp_path)
    assert "500 tokens keep their rows, and 60 are new" in done.out
    assert [path.name for path in earlier.glob("model*")] == ["model.safetensors"]
    assert (earlier / "notes.txt").read_text() == "mine"
