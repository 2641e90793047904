"""`diff`, as a function and as a command."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import bpestage
from tests.corpora import real_texts
from tests.support import bpestage as command
from tests.support import refusal

RUSSIAN = real_texts()[6]


def tokens_of(model):
    return [model.decode_bytes(i) for i in range(model.vocab_size)]


@pytest.mark.parametrize(
    "options",
    [
        {"add_tokens": 40},
        {"prune": 40},
        {"prune": 40, "add_tokens": 60},
        {"vocab_size": 900, "extend": None, "split": "gpt2"},
    ],
)
def test_the_figures_are_those_of_a_literal_comparison(model, tmp_path, options):
    later = bpestage.train(texts=[RUSSIAN], **{"extend": model, **options})
    text = (real_texts()[0][:2000] + RUSSIAN[:2000]).encode()
    (tmp_path / "a.txt").write_bytes(text)
    found = bpestage.diff(model, later, on={"a": tmp_path / "a.txt"}, output=tmp_path / "m.parquet")

    old, new = tokens_of(model), tokens_of(later)
    places = {token: i for i, token in enumerate(new)}
    moved = [(i, places[token]) for i, token in enumerate(old) if places.get(token, i) != i]
    assert [(each["id"], each["new_id"]) for each in found["moved"]] == moved
    assert [old[each["id"]] for each in found["removed"]] == [t for t in old if t not in places]
    assert {new[each["id"]] for each in found["added"]} == set(new) - set(old)
    assert found["verdict"] == ("compatible" if new[: len(old)] == old else "incompatible")
    for row in pq.read_table(tmp_path / "m.parquet").to_pylist():
        assert model.decode_bytes(row["base_ids"]) == new[row["id"]]
    before, after = (
        {
            (i, *span)
            for i, span in zip(*(a.tolist() for a in each.encode_with_offsets(text)), strict=True)
        }
        for each in (model, later)
    )
    same = sum(end - start for i, start, end in before & after if old[i] == new[i])
    assert found["texts"]["a"]["changed_share"] == pytest.approx(1 - same / len(text))
    assert bpestage.compare([model, later], tmp_path / "a.txt")["moved"][0] == [0, len(moved)]


def test_each_form_of_one_tokenizer_is_identical(model_folder):
    done = command("diff", model_folder, model_folder / "tokenizer.json")
    assert done.out.splitlines()[-1].startswith("identical")


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        ({"split": "gpt2"}, "split"),
        ({"normalize": "nfc"}, "normalizer"),
        ({"roles": {"eos": "<|eos|>"}}, "roles"),
        ({"chat_template": "chat.jinja"}, "chat_template"),
    ],
)
def test_a_changed_rule_is_named_and_keeps_the_ids_valid(
    model, tmp_path, monkeypatch, options, setting
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chat.jinja").write_text("{{ messages }}")
    found = bpestage.diff(model, bpestage.train(texts=["a"], extend=model, add_tokens=0, **options))
    assert (found["verdict"], list(found["settings"])) == ("compatible", [setting])


def test_other_merges_or_flags_are_not_identical(model_folder, tmp_path):
    path = shutil.copy(model_folder / "tokenizer.json", tmp_path / "edited.json")
    content = json.loads(path.read_text())
    content["model"]["merges"].reverse()
    content["added_tokens"][0]["lstrip"] = True
    path.write_text(json.dumps(content))
    found = bpestage.diff(model_folder, path)
    assert (found["verdict"], found["merges"]["reordered"]) == ("compatible", True)
    assert found["settings"]["added_tokens"]["new"] == {"<|eos|>": ["special", "lstrip"]}


def test_the_command_fits_a_screen_and_guards_a_release(model, model_folder, tmp_path):
    (tmp_path / "chat.jinja").write_text("\x1b[31m\n" * 500)
    options = {"split": {"regex": "a" * 500 + "|."}, "chat_template": tmp_path / "chat.jinja"}
    bpestage.train(texts=["\x1b\x1b" * 9], extend=model, prune=82, **options).save(tmp_path / "v2")
    (tmp_path / "a.txt").write_text(RUSSIAN)
    lines = command(
        "diff", model_folder, "v2", "--on", "a.txt", cwd=tmp_path, status=1
    ).out.splitlines()
    assert len(lines) <= 24
    assert all(len(line) <= 120 and line.isprintable() for line in lines)
    assert "82 tokens" in lines[2]
    assert lines[-1].startswith("incompatible")
    ranks = model_folder / "tokenizer.tiktoken"
    assert "names no split" in refusal("diff", ranks, model_folder)
    assert '"<|eos|>" 1999' in command("diff", ranks, model_folder, "--split", "old=cl100k").out
    assert "cannot be an output" in refusal(
        "diff", "v2", "v2", "-o", "v2/vocab.parquet", cwd=tmp_path
    )
