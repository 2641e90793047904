"""Which files of a folder become documents."""

import gzip
import json

import pytest

import bpestage
from bpestage.core.errors import InputError
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.options import Reading
from tests.corpora import real_texts
from tests.corpus.test_sources import tar, zipped
from tests.support import merged, refusal

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU" * 9 + "\n"
HELD_OUT = real_texts()[2].encode()
RECORD = '{"text": "a b"}\n'


@pytest.fixture
def listed(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def listed(files, paths="data", **keys):
        for name, content in files.items():
            project.write(f"data/{name}", content)
        listing = list_corpus(paths, Reading.among(keys))
        return listing.names, dict(listing.skipped)

    return listed


def test_binary_files_are_known_by_their_content(listed):
    files = {"train.pt": "Olá, tudo bem?", "model.pt": zipped({"a": "a"}), "x.txt": "a"}
    files |= {"logo.png": PNG, "a.docx": zipped({"a": "a"}), "a.o": b"\x7fELF\2\1\1" + bytes(99)}
    assert listed(files) == (["train.pt", "x.txt"], {"binary": 4})
    assert listed(files, include="*.png") == (["logo.png"], {})
    assert listed(files, ["data/logo.png", "data/a.o"]) == (["logo.png", "a.o"], {})


def test_a_readme_is_skipped_beside_data_and_kept_beside_code(listed):
    files = {"a.jsonl": RECORD, "b.jsonl": RECORD, "README.md": "x", "_SUCCESS": ""}
    assert listed(files) == (["a.jsonl", "b.jsonl"], {"metadata": 2})
    assert listed(files, ["data/README.md", "data"])[0] == ["README.md", "a.jsonl", "b.jsonl"]
    assert "README.md" in listed({f"{i}.py": "x" for i in range(3)})[0]


def test_secrets_are_skipped_unless_named(listed):
    files = {"a.py": "x", "id_rsa": KEY, "deploy": KEY, "prod.env": "PASSWORD=1"}
    assert listed(files) == listed(files, include="*") == (["a.py"], {"secret": 3})
    assert listed(files, "data/prod.env") == (["prod.env"], {})


def test_secrets_in_other_forms_are_skipped_and_texts_about_keys_are_not(listed):
    secrets = {"prod.env.local": "A=1", "prod.env~": "A=1", "one-line": KEY.replace("\n", " ")}
    secrets |= {"packed.gz": gzip.compress(KEY.encode()), "bundle.pem": "a" * 9000 + KEY}
    texts = {
        "how.md": KEY.partition("\n")[0] + "\n...",
        "jest.env.js": "a",
        "z.txt": "a " * 5000 + KEY,
    }
    assert listed(secrets | texts) == (list(texts), {"secret": len(secrets)})


def test_control_characters_alone_make_no_file_binary(listed):
    texts = {"a.txt": "a\1b\1c\n" * 99, "b.txt": "Hello world\0"}
    binaries = {"c.pyc": b"\xa7\r\r\n" + bytes(12) + b"text " * 999, "d.x": b"\xff\xfe\0\xd8a\0a\0"}
    assert listed(texts | binaries) == (list(texts), {"binary": 2})
    listed({"e.txt": "Hello world".encode("utf-16-le")})
    with pytest.raises(InputError, match=r"e\.txt: it is in UTF-16 without a BOM"):
        bpestage.train("data")


def test_one_script_does_not_make_a_dataset_code(listed):
    assert listed({"a.jsonl": RECORD, "README.md": "x", "load.py": "x"})[1] == {"metadata": 1}


@pytest.mark.parametrize(
    ("name", "content", "has_records"),
    [
        ("a.json", json.dumps([{"html": "a" * 9000, "text": "a"}]), True),
        ("a.json", json.dumps([{"id": 1}, {"Text": "a"}]), True),
        ("a.json", json.dumps({"a": "a" * 9000, "colors": {"text": "red"}}), False),
        ("A.CSV", "sep=|\rid|text\r1|a\r", True),
        ("schema.csv", "column,type\nbody,text\n", False),
    ],
    ids=range(5),
)
def test_which_files_hold_records(project, name, content, has_records):
    (source,) = list_corpus(project.write(name, content), Reading()).sources
    assert source.has_records == has_records


def test_a_model_folder_in_a_corpus_is_skipped(listed, model):
    model.save("data/model")
    assert listed({"a.py": "x", "manifest.json": "{}"})[0] == ["a.py", "manifest.json"]


def test_a_folder_of_strays_alone_is_an_error(listed):
    with pytest.raises(InputError, match=r"no file is left to read, since we skipped 1 file"):
        listed({"logo.png": PNG})


@pytest.mark.parametrize(
    ("names", "cure"),
    [
        (["data/train-00000-of-00001.jsonl", "data/test-00000-of-00001.jsonl"], r"data/train-\*"),
        (["train_sft-00000.jsonl", "test_sft-00000.jsonl"], r"data/train_\*"),
        (["wiki.train.raw", "wiki.test.raw", "README.txt"], r"wiki.train.\*"),
        (["train/a.jsonl", "validation/a.jsonl"], "data/train$"),
    ],
)
def test_a_test_split_beside_the_training_split_is_an_error(listed, names, cure):
    with pytest.raises(InputError, match=f"it holds the splits .* such as .*{cure}"):
        listed(dict.fromkeys(names, RECORD))


def test_a_repositorys_tests_are_no_split(listed):
    assert len(listed(dict.fromkeys(["train.py", "test.py"], "x"))[0]) == 2
    assert len(listed(dict.fromkeys(["train.py", "test.py", "test/a.py", "b.py"], "x"))[0]) == 4


def test_a_named_file_with_a_text_field_holds_records(project):
    texts = real_texts()[1].splitlines()[:99]
    expected = merged(bpestage.train(texts=texts, vocab_size=280))
    rows = "".join('{},"{}"\n'.format(i, text.replace('"', '""')) for i, text in enumerate(texts))
    records = json.dumps([{"id": i, "text": text} for i, text in enumerate(texts)])
    for name, content in [("rows.csv", "id,text\n" + rows), ("records.json", records)]:
        assert merged(bpestage.train(project.write(name, content), 280)) == expected
    code = {"package.json": records, "a.js": "let a", "b.js": "let b"}
    for name, content in code.items():
        project.write(f"code/{name}", content)
    as_text = bpestage.train(texts=code.values(), vocab_size=280)
    assert merged(bpestage.train(project.folder / "code", 280)) == merged(as_text)


@pytest.mark.slow
def test_every_door_counts_what_was_skipped_and_no_result_quotes_the_corpus(project):
    project.write("data/a.txt", real_texts()[1])
    project.write("data/dev/b.txt", HELD_OUT)
    project.write("data/more.tar", tar({"c.txt": b"c d e", "logo.png": PNG, "b": HELD_OUT}))
    project.write("data/prod.env", "PASSWORD=hunter2")
    entry = {"corpus": "data", "vocab_size": 300}
    project.configure(tokenizers={"t": {**entry, "holdout": "data/dev"}, "whole": entry})
    project.run()
    assert "skipped 4 files (1 binary, 2 holdout, 1 secret)" in project.output
    done = project.command(
        "train", "data", "--exclude=dev", "--exclude=b", "--vocab-size", 300, "-o", "t"
    )
    assert "skipped 2 files (1 binary, 1 secret)" in done.err
    ours, theirs = project.results / "tokenizers/t", project.folder / "t"
    assert (ours / "tokenizer.json").read_bytes() == (theirs / "tokenizer.json").read_bytes()
    corpus = json.loads((ours / "manifest.json").read_text())["corpus"]
    assert corpus["skipped_files"] == {"binary": 1, "holdout": 2, "secret": 1}
    for name, is_quoted in [("t", True), ("whole", False)]:
        metrics = json.loads((project.results / f"tokenizers/{name}/metrics.json").read_text())
        (part,) = metrics["tokenizers"][0]["parts"].values()
        assert bool(part["passage"]) == is_quoted


def test_a_string_that_is_no_path_gets_the_cure(project):
    with pytest.raises(ValueError, match="pass `texts=`"):
        bpestage.train(["some text"])
    assert "texts=" not in refusal("train", "some text", "--vocab-size", 300, "-o", project.results)
