"""The tokens around each document, and the sets that would have no tokens at all."""

import json
import random

import numpy as np
import pytest
import tokenizers

import bpestage
from bpestage.core.errors import InputError
from tests.corpora import real_texts
from tests.dataset_readers import read_rows, read_split
from tests.support import bpestage as command
from tests.support import json_lines, refusal

SPECIALS = A, B, Y, Z, EOS = "<a>", "<b>", "<y>", "<z>", "<eos>"


@pytest.fixture(scope="module")
def tokenizer_with(tmp_path_factory):
    """Makes a tokenizer's folder with a template such as "<a> $A <z>", and perhaps an eos."""
    plain = tmp_path_factory.mktemp("plain")
    bpestage.train(texts=real_texts(), vocab_size=400, special_tokens=SPECIALS).save(plain)

    def make(template, eos=EOS):
        folder = tmp_path_factory.mktemp("framed")
        stock = tokenizers.Tokenizer.from_file(str(plain / "tokenizer.json"))
        ids = [(name, stock.token_to_id(name)) for name in SPECIALS]
        stock.post_processor = tokenizers.processors.TemplateProcessing(template, None, ids)
        stock.save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": eos} if eos else {}))
        return folder

    return make


def ids_of(model, *parts):
    return model.encode("".join(parts), allow_special=True).tolist()


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize(
    ("template", "eos", "options", "frame", "when_empty"),
    [
        ("<a> <b> $A <y> <z>", EOS, {}, (A + B, Y + Z), ""),
        ("<a> $A", EOS, {}, (A, EOS), ""),
        ("$A", None, {}, ("", ""), ""),
        ("<a> $A <z>", EOS, {"begin_of_text": B}, (B, Z), B),
        ("<a> $A <z>", EOS, {"begin_of_text": False, "end_of_text": Y}, ("", Y), Y),
        ("<a> $A", EOS, {"end_of_text": False}, (A, ""), ""),
        ("$A", EOS, {"encoder": "longest_match"}, ("", EOS), ""),
    ],
)
def test_each_document_gets_its_frame(
    project, build, tokenizer_with, template, eos, options, frame, when_empty
):
    model, rng = bpestage.load(folder := tokenizer_with(template, eos)), random.Random(0)
    texts = ["7;" * rng.choice([0, 0, 1, 5, 150, 400]) for _ in range(40)]
    files = [project.write(f"{i}.txt", text) for i, text in enumerate(texts[:20])]
    records = project.write("a.jsonl", json_lines({"text": text} for text in texts[20:]))
    rows, _ = read_split(build(*files, records, model=folder, **options), "train")
    expected = [ids_of(model, *([frame[0], t, frame[1]] if t else [when_empty])) for t in texts]
    assert [row["input_ids"] for row in rows] == expected


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("method", ["best_fit", "concat"])
@pytest.mark.parametrize(
    ("template", "options", "ending", "n_staying"),
    [
        ("<a> $A <y> <z>", {}, Y + Z, 2),
        ("<a> $A <z>", {"end_of_text": Z}, Z, 1),
        ("<a> $A <z>", {"end_of_text": Y}, Y, 0),
        ("<a> $A", {}, EOS, 0),
    ],
)
def test_truncating_keeps_the_templates_closing_tokens(
    project, build, tokenizer_with, method, template, options, ending, n_staying
):
    model, rng = bpestage.load(folder := tokenizer_with(template)), random.Random(0)
    texts = ["".join(rng.choices("1;2", k=rng.randint(1, 14))) for _ in range(200)]
    source = project.write("a.jsonl", json_lines({"text": text} for text in texts))
    pack = {"length": 9, "method": method, "too_long": "truncate"}
    _, segments = read_split(build(source, model=folder, pack=pack, **options), "train")
    assert len(segments) > 190
    for segment in segments:
        ids = ids_of(model, A, texts[segment["record"] - 1], ending)
        ids = ids[: 9 - n_staying] + ids[len(ids) - n_staying :] if len(ids) > 9 else ids
        assert segment["ids"] == ids[segment["offset"] :][: segment["length"]]


def test_the_commands_frame_sources_and_not_a_text(project, tokenizer_with):
    model = bpestage.load(folder := tokenizer_with("<a> $A"))
    source = project.write("a.jsonl", json_lines([{"text": "Hello"}, {"text": "night"}]))
    encode, output = ["encode", folder, source, "-o"], project.folder / "out.bin"
    command(*encode, output)
    assert command("decode", folder, output).out == "<a>Hello<eos><a>night<eos>"
    assert command("decode", folder, output, "--skip-special").out == "Hellonight"
    command(*encode, output, "--no-begin-of-text", "--end-of-text", "false")
    assert model.decode(np.fromfile(output, np.uint16)) == "Hellonight"
    assert command("encode", folder, "--text", "7").out == "55\n"
    both = command(*encode, output, "--end-of-text", Z, "--no-end-of-text", status=2)
    assert "not allowed with" in both.err
    assert "another tokenizer" in refusal("decode", "tests/data/format-3/unigram", output)


@pytest.mark.slow
def test_a_new_eos_encodes_a_dataset_again_and_keeps_the_digest(project, tokenizer_with):
    folder, digests = tokenizer_with("$A"), set()
    project.write("a.txt", "7")
    project.configure(datasets={"d": {"tokenizer": str(folder), "sources": "a.txt"}})
    for eos in (EOS, Z):
        (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": eos}))
        assert project.run()["encode_shard"] == 1
        (row,) = read_rows(project.results / "datasets/d", "train")
        assert row["input_ids"] == ids_of(bpestage.load(folder), "7", eos)
        described = json.loads((project.results / "datasets/d/manifest.json").read_text())
        digests.add(described["tokenizer"]["digest"])
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("output", "name", "options", "cause"),
    [
        ("out", "empty.txt", {}, "train set would be empty: the sources have no text"),
        ("out.bin", "empty.jsonl", {}, "train set would be empty: the sources have no text"),
        ("out.parquet", "empty.txt", {}, "train set would be empty: the sources have no text"),
        ("out", "empty.txt", {"end_of_text": "<|eos|>"}, "the sources have no text"),
        ("out.bin", "empty.txt", {"end_of_text": "<|eos|>"}, "the sources have no text"),
        ("out", "a.jsonl", {"min_tokens": 99}, r"every document was dropped \(too short\)"),
        ("out", "a.jsonl", {"validation": 1e-9}, "validation set .* no document fell into it"),
        ("out", "a.jsonl", {"validation": 0.999999}, "every document is held out"),
        (
            "out",
            "a.jsonl",
            {"validation": 0.1, "pack": {"length": 100}},
            r"validation set would be empty: its \d+ tokens fill no row",
        ),
    ],
)
def test_a_set_without_tokens_is_an_error(project, model, output, name, options, cause):
    good = project.write("a.jsonl", json_lines({"text": f"{i} a"} for i in range(100)))
    bpestage.build_dataset(model, good, project.folder / output)
    source = good if name == good.name else project.write(name, "")

    def files():
        return {path: path.is_dir() or path.read_bytes() for path in project.folder.rglob("*")}

    before = files()
    with pytest.raises(InputError, match=cause):
        bpestage.build_dataset(model, source, project.folder / output, **options)
    assert files() == before
