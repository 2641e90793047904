import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import tokenizers

import bpestage
from tests.corpora import real_texts
from tests.dataset_readers import read_megatron
from tests.support import ROOT, ask_peers

pytestmark = pytest.mark.slow

MODEL = "results/tokenizers/t/tokenizer.json"
LEARNING = {"learn": 1, "finish": 1, "export": 1, "publish": 1}


@pytest.fixture
def corpus(project):
    return [project.write(f"data/{i}.txt", text[:4000]) for i, text in enumerate(real_texts()[:3])]


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_edits_redo_only_their_shard_and_sizes_count_nothing(project, corpus):
    entry = {"corpus": "data", "vocab_size": 400, "shard_bytes": 1, "special_tokens": ["<e>"]}
    project.configure(tokenizers={"t": entry})
    assert project.run(MODEL) == {"count": 3, "combine": 1, **LEARNING}
    corpus[1].write_text("an edited file " * 9)
    assert project.run("-n", MODEL) == {"count": 1, "combine": 1, **LEARNING}
    project.write("data/00 new.txt", "a new file")
    assert project.run(MODEL) == {"count": 2, "combine": 1, **LEARNING}

    project.configure(tokenizers={"t": entry | {"vocab_size": [300, 350]}})
    targets = [
        f"results/tokenizers/t-{size}/{name}"
        for size in (300, 350)
        for name in ("tokenizer.json", "counts.parquet")
    ]
    assert project.run(*targets) == {"learn": 1, "finish": 2, "export": 2, "publish": 4}
    counts = project.results / "tokenizers/t-300/counts.parquet"
    for size in (300, 350):
        direct = bpestage.train(project.folder / "data", size, special_tokens=["<e>"])
        direct.save(project.folder / "direct")
        assert (
            files_of(project.folder / "direct").items()
            < files_of(project.results / f"tokenizers/t-{size}").items()
        )
        assert (
            bpestage.train(counts, size, special_tokens=["<e>"])._vocabulary.digest
            == direct._vocabulary.digest
        )
    column = pq.read_table(counts)["count"].to_pylist()
    assert column == sorted(column, reverse=True)
    with pytest.raises(ValueError, match="counted with the split cl100k, not gpt2"):
        bpestage.train(counts, 300, split="gpt2")


def test_an_entry_extends_another_which_extends_a_file(project, corpus, model, model_folder):
    first = {"corpus": "data", "vocab_size": 2020, "extend": str(model_folder / "tokenizer.json")}
    project.configure(
        tokenizers={
            "t": {**first, "vocab_size": 2100, "extend": "first", "split": "lines"},
            "first": first,
        }
    )
    project.run(MODEL, "results/tokenizers/t/metrics.json", "results/tokenizers/t/report.html")
    expected = bpestage.train(
        corpus, 2100, extend=bpestage.train(corpus, 2020, extend=model), split="lines"
    )
    assert (
        bpestage.load(project.results / "tokenizers/t")._vocabulary.digest
        == expected._vocabulary.digest
    )
    metrics = json.loads((project.results / "tokenizers/t/metrics.json").read_text())
    assert "no holdout was given" in metrics["text"]["description"]
    page = (project.results / "tokenizers/t/report.html").read_text()
    assert "Set <code>holdout</code> for fair ones" in page


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"vocabsize": 300}, "tokenizers.t: unknown key 'vocabsize'; did you mean 'vocab_size'?"),
        ({"vocab_size": 100}, "tokenizers.t.vocab_size: expected a whole number from 256"),
        ({"special_tokens": [255]}, "tokenizers.t.special_tokens: expected text"),
        ({"evaluation_bytes": 1.5}, "evaluation_bytes: expected a whole number, 1 or more"),
        ({"layout": "results/tokenizers/t/layout.lock.yaml"}, "copy that result out"),
        ({"corpus": "-"}, "cannot read standard input"),
        ({"extend": "t"}, "`extend` leads in a circle"),
        ({"compare": "absent.json"}, "absent.json: no such model folder"),
    ],
)
def test_a_bad_entry_is_one_message(project, corpus, entry, message):
    project.configure(tokenizers={"t": {"corpus": "data", "vocab_size": 300} | entry})
    project.run(status=2)
    assert len(project.messages) == 1
    assert message in project.messages[0]


def test_design_from_audit_to_report(project):
    hostile = "</script><script>alert(1)</script> {{ 7*7 }} $x^$ "
    shutil.copytree(ROOT / "config", project.folder / "config")
    held_out = project.write(
        "config/holdout/<img src=x>.cpp", f"std::string s; // {hostile}\nint n = 1'000;\n"
    )
    entry = {
        "corpus": "config/corpus",
        "vocab_size": 420,
        "split": "code",
        "layout": "config/layouts/small.yaml",
    }
    project.configure(tokenizers={"t": entry})
    folder = project.results / "tokenizers/t"

    ran = project.run("results/tokenizers/t/audit.parquet")
    plain_bpe = ["count", "combine", "learn"]
    assert ran == dict.fromkeys(["census", *plain_bpe, "audit", "publish"], 1)
    rows = {row["token"]: row for row in pq.read_table(folder / "audit.parquet").to_pylist()}
    assert [rows[token]["verdict"] for token in ("__device__", "__shared__", "stride")] == [
        "keep",
        "drop",
        "drop",
    ]
    assert (rows["const"]["documents"], rows["const"]["learned_anyway"]) == (2, True)

    project.run(MODEL)
    project.configure(
        tokenizers={"t": entry | {"holdout": "config/holdout", "compare": str(folder)}}
    )
    assert set(project.run()) == {
        "sample",
        "fingerprint",
        "screen",
        "evaluate",
        "report",
        "publish",
    }
    model = bpestage.load(folder)
    direct = bpestage.train(
        project.folder / "config/corpus", 420, split="code", layout=project.folder / entry["layout"]
    )
    direct.save(project.folder / "direct")
    assert files_of(project.folder / "direct").items() < files_of(folder).items()

    ours, plain, compared = json.loads((folder / "metrics.json").read_text())["tokenizers"]
    texts = [path.read_bytes() for path in held_out.parent.iterdir()]
    expected = sum(map(len, texts)) / sum(map(len, model.encode_batch(texts)))
    assert ours["bytes_per_token"]["overall"] == pytest.approx(expected)
    assert ours["compression_by_size"][-1] == [420, pytest.approx(expected)]
    assert ours["bytes_per_token"] == compared["bytes_per_token"] != plain["bytes_per_token"]
    assert plain["vocab_size"] == 420

    page = (folder / "report.html").read_text()
    assert page.count("<script") == page.count("</script>") == 1
    assert "<img" not in page
    assert "&lt;/script&gt;&lt;script&gt;alert(1)&lt;/script&gt; {{ 7*7 }}" in re.sub(
        "</?span[^>]*>", "", page
    )
    assert not re.search(r"""(src|href)=["'](?!#)|@import""", page)
    project.run("--report", "all.zip")
    with zipfile.ZipFile(project.folder / "all.zip") as archive:
        assert page.encode() in map(archive.read, archive.namelist())


def test_datasets(project, corpus, model, model_folder):
    entry = {
        "tokenizer": str(model_folder),
        "sources": "data",
        "shard_bytes": 1,
        "end_of_text": "<|eos|>",
    }
    project.configure(datasets={"d": entry | {"formats": ["parquet", "bin", "megatron"]}})
    assert project.run()["encode_shard"] == 3
    corpus[0].write_text("")
    corpus.pop(1).unlink()
    assert project.run() == {"encode_shard": 1, "assemble": 1, "describe": 1, "publish": 1}

    folder = project.results / "datasets/d"
    expected = [[*model.encode(path.read_bytes()).tolist(), 1999] for path in corpus]
    assert sorted(path.name for path in (folder / "data").iterdir()) == [
        f"train-0000{i}-of-00002.parquet" for i in (0, 1)
    ]
    assert np.fromfile(folder / "tokens.bin", np.uint16).tolist() == expected[0] + expected[1]
    assert read_megatron(folder / "megatron") == expected
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (
        manifest["tokenizer"]["digest"]
        == json.loads((model_folder / "manifest.json").read_text())["digest"]
    )
    assert (manifest["dtype"], manifest["documents"], manifest["tokens"]) == (
        "uint16",
        2,
        sum(map(len, expected)),
    )
    project.command("verify", folder)
    assert '"<|eos|>"' in project.command("inspect", folder / "tokens.bin").out
    script = """
        import datasets
        splits = datasets.load_dataset(sys.argv[1], cache_dir=sys.argv[2])
        print(json.dumps(splits["train"].to_dict()))
    """
    loaded = ask_peers(script, folder, project.folder / "cache")
    assert loaded == {"source": ["data/0.txt", "data/2.txt"], "input_ids": expected}

    project.configure(datasets={"d": entry | {"formats": ["bin"]}})
    assert "encode_shard" not in project.run()
    assert sorted(path.name for path in folder.rglob("*.*")) == [
        "documents.parquet",
        "manifest.json",
        "tokens.bin",
    ]


def test_longest_match_datasets_and_words(project, model, model_folder):
    project.write("vocab.json", '{"a": 1, "app": 2, "apple": 3, "ple": 4, "b": 70000}')
    project.write("good.txt", "appleb")
    project.write("bad.txt", "appl")
    project.write("words/low.txt", "low lower newest\r\n2\r\n")
    entry = {
        "encoder": "longest_match",
        "tokenizer": "vocab.json",
        "sources": "good.txt",
        "formats": ["megatron"],
    }
    datasets = {
        "good": entry,
        "bad": entry | {"sources": "bad.txt"},
        "trained": entry | {"tokenizer": str(model_folder)},
    }
    project.configure(datasets=datasets, words="words")
    project.run("--keep-going", status=1)
    assert project.messages == ["bad.txt, byte offset 3: no token starts with 'l'"]
    assert not (project.results / "datasets/bad").exists()
    assert read_megatron(project.results / "datasets/good/megatron") == [[3, 70_000]]
    (ids,) = read_megatron(project.results / "datasets/trained/megatron")
    tokens = {model.decode_bytes([i]).decode("latin-1"): i for i in range(1999)}
    assert ids == bpestage.Tokenizer(tokens).tokenize("appleb")
    assert (project.results / "words/low/vocabulary.txt").read_text() == "e low n r s t w\n"
    assert pq.read_table(project.results / "words/low/merges.parquet")["text"].to_pylist() == [
        "lo",
        "low",
    ]
    project.write("words/low.txt", "low  lower newest\n2")
    assert project.run("words") == {}


def test_any_path_into_results_is_a_dependency_on_its_entry(project, corpus):
    folder = project.results / "tokenizers"
    project.write("w.txt", "low lower\n2")
    for size, text in [(300, "def one"), (320, "def other(): other")]:
        corpus[0].write_text(text * 9)
        project.write("w.txt", f"{text}\n2")
        project.configure(
            words="w.txt",
            tokenizers={
                "t": {"corpus": "data", "vocab_size": size},
                "again": {"corpus": str(folder / "t/counts.parquet"), "vocab_size": size},
            },
            datasets={
                "d": {"tokenizer": "results/tokenizers/t", "sources": "data", "formats": ["bin"]},
                "e": {"tokenizer": "again", "sources": "results/words/*/*.txt", "formats": ["bin"]},
            },
        )
        project.run("datasets")
        model = bpestage.train(project.folder / "data", size)
        for name, paths in [("d", corpus), ("e", [project.results / "words/w/vocabulary.txt"])]:
            ids = np.concatenate(model.encode_batch([path.read_bytes() for path in paths]))
            assert (project.results / f"datasets/{name}/tokens.bin").read_bytes() == ids.tobytes()
        assert "f" in (project.results / "words/w/vocabulary.txt").read_text()
    assert project.run("datasets") == {}


def test_a_model_folder_edited_by_another_tool_is_read_as_edited(project, model_folder):
    path = shutil.copytree(model_folder, project.folder / "m") / "tokenizer.json"
    project.write("a.txt", "a<new>")
    entry = {"tokenizer": "m", "sources": "a.txt", "formats": ["bin"], "allow_special": True}
    project.configure(datasets={"d": entry})
    project.run()
    stock = tokenizers.Tokenizer.from_file(str(path))
    stock.add_special_tokens(["<new>"])
    stock.save(str(path))
    project.run()
    assert np.fromfile(project.results / "datasets/d/tokens.bin", "u2").tolist() == [97, 2000]


def test_planning_changes_no_result_even_an_edited_one(project, corpus):
    project.configure(tokenizers={"t": {"corpus": "data", "vocab_size": 300}})
    project.run(MODEL)
    clean = project.published()
    (project.results / "tokenizers/t/tokenizer_config.json").write_text("my edit")
    edited = project.published()
    assert project.run("-n", MODEL) == {"export": 1, "publish": 1}
    assert "its files were edited or damaged" in project.command("status").out
    assert project.published() == edited
    project.run(MODEL)
    assert "was edited or damaged" in project.messages[0]
    assert project.published() == clean
    assert "my edit" in map(Path.read_text, project.results.glob("store/export/*/*config.json"))


@pytest.mark.parametrize("tokenizer", ["t", "imported"])
def test_a_wrong_end_of_text_is_found_when_planning(project, corpus, model_folder, tokenizer):
    entry = {"tokenizer": "t" if tokenizer == "t" else str(model_folder), "sources": "data"}
    tokenizers = {"t": {"corpus": "data", "vocab_size": 300, "special_tokens": ["<|eos|>"]}}
    project.configure(tokenizers=tokenizers, datasets={"d": entry | {"end_of_text": "<eos>"}})
    project.run("-n", status=2)
    assert project.messages == [
        "datasets.d: end_of_text: '<eos>' is not in the vocabulary;"
        " its special tokens are ['<|eos|>']"
    ]
    project.configure(tokenizers=tokenizers, datasets={"d": entry | {"end_of_text": "\n\n"}})
    assert "encode_shard" in project.run("-n")


def test_values_may_come_as_strings_or_be_empty(project, corpus):
    entry = {"corpus": "data", "vocab_size": 300, "min_count": "2", "layout": None, "exclude": ""}
    project.configure(tokenizers={"t": entry}, datasets=None)
    project.run(MODEL, "--config", "tokenizers={t: {vocab_size: 280, sample: 1.0}}")
    settings = json.loads((project.results / "tokenizers/t/manifest.json").read_text())["settings"]
    assert (settings["vocab_size"], settings["min_count"]) == (280, 2)
    project.write("config/config.yaml", "tokenizers:")
    assert project.run() == {}
    assert project.messages[0].endswith("there is nothing to do")


def test_a_path_to_the_result_of_a_renamed_entry_is_refused(project, corpus):
    entry = {"corpus": "data", "vocab_size": 300}
    project.configure(tokenizers={"t": entry})
    project.run(MODEL)
    for sections in [
        {"tokenizers": {"u": entry | {"vocab_size": 310, "extend": MODEL}}},
        {"datasets": {"d": {"tokenizer": "results/tokenizers/t", "sources": "data"}}},
    ]:
        project.configure(**sections)
        project.run("-n", status=2)
        (message,) = project.messages
        assert "no entry of this config makes results/tokenizers/t" in message
