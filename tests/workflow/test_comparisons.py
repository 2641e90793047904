"""Sweeps, and the leaderboards of the `comparisons` section."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import bpestage
from bpestage.core.errors import InputError
from bpestage.workflow.plan.config import TokenizerEntry
from tests.corpora import real_texts
from tests.support import write_documents

SWEEP = {"split": ["cl100k", "code"], "superwords": [0, 20], "vocab_size": [300, 400]}


def names_of(sweep, **keys):
    designs = TokenizerEntry(corpus="c", sweep=sweep, **keys).designs("t")
    return [result for name, design in designs.items() for result in design.results(name)]


@pytest.mark.parametrize(
    ("sweep", "names"),
    [
        ({"split": ["gpt2", "code"]}, ["t-gpt2", "t-code"]),
        ({"layout": [None, "cpp"]}, ["t-layout_default", "t-layout_cpp"]),
        ({"layout": ["a/x.yaml", "b/x.yaml"]}, ["t-layout_1", "t-layout_2"]),
        ({"split": ["gpt2", {"regex": "a/{2}"}]}, ["t-split_1", "t-split_2"]),
        (
            {"superwords_across": [[], ["digits", "lines"]]},
            ["t-superwords_across_none", "t-superwords_across_digits+lines"],
        ),
    ],
)
def test_the_names_of_a_sweep(sweep, names):
    assert names_of(sweep, vocab_size=9000, superwords=10) == names


def test_the_caps_are_swept_only_where_there_are_superwords():
    sweep = {"superwords": [0, 9], "max_token_words": [2, 0]}
    designs = TokenizerEntry(corpus="c", vocab_size=300, sweep=sweep).designs("t")
    assert {name: design.max_token_words for name, design in designs.items()} == {
        "t-superwords_0": None,
        "t-superwords_9-max_token_words_2": 2,
        "t-superwords_9-max_token_words_0": 0,
    }


@pytest.mark.parametrize(
    ("sweep", "cause"),
    [
        ({"spilt": ["gpt2"]}, "split"),
        ({"corpus": ["a", "b"]}, "corpus"),
        ({"split": "gpt2"}, "expected a list of the values to try"),
        ({"split": []}, "expected a list of the values to try"),
        ({"split": ["gpt2", "gpt2"]}, "listed twice"),
        ({"vocab_size": [400]}, "gives `vocab_size` too"),
        ({"superwords": [*range(20)], "min_count": [*range(1, 21)]}, "limit of 256"),
    ],
)
def test_a_faulty_sweep_is_refused(sweep, cause):
    with pytest.raises(InputError, match=cause):
        names_of(sweep, vocab_size=300)


@pytest.mark.slow
def test_a_sweep_shares_its_work_and_is_ranked(project, model_folder):
    project.write("corpus.txt", real_texts()[0][:20_000])
    texts = write_documents(project, "dev/a", 12, 20_000) + write_documents(project, "dev/b", 3)
    holdout = {"a": "dev/a", "b": "dev/b"}
    config = {
        "tokenizers": {"t": {"corpus": "corpus.txt", "sweep": SWEEP}},
        "comparisons": {"pick": {"tokenizers": ["t", str(model_folder)], "holdout": holdout}},
    }
    project.configure(**config)
    ran = project.run("comparisons")
    assert (ran["count"], ran["finish"], ran["rank"]) == (2, 8, 1)
    assert "evaluate" not in ran

    folder = project.results / "comparisons/pick"
    rows = pq.read_table(folder / "leaderboard.parquet").to_pylist()
    tokens = {model_folder.name: sum(map(len, bpestage.load(model_folder).encode_batch(texts)))}
    for split in SWEEP["split"]:
        for superwords in SWEEP["superwords"]:
            for size in SWEEP["vocab_size"]:
                keys = {"split": split, "superwords": superwords, "vocab_size": size}
                alone = bpestage.train(project.folder / "corpus.txt", **keys)
                name = f"t-{split}-superwords_{superwords}-{size}"
                tokens[name] = sum(map(len, alone.encode_batch(texts)))
    assert [row["name"] for row in rows] == sorted(tokens, key=tokens.get)
    for row in rows:
        own = tokens[row["name"]]
        assert row["rank"] == 1 + sum(other < own for other in tokens.values())
        assert row["cost_over_leader"] == pytest.approx(own / min(tokens.values()))
        assert row["bytes_per_token"] == pytest.approx(len(b"".join(texts)) / own)

    shown = project.command("inspect", folder).out
    assert f"{model_folder.name} leads: " in shown
    assert f"{model_folder.name} leads: " in (folder / "report.html").read_text()
    assert all(name in shown for name in tokens)
    assert json.loads((folder / "metrics.json").read_text())["language_model"] is None


@pytest.mark.parametrize(
    ("comparison", "cause"),
    [
        ({"holdout": "data/0.txt"}, "'t-gpt2' is trained on data/0.txt, which the holdout has too"),
        ({"holdout": "missing"}, "comparisons.pick: holdout: missing"),
        ({"language_model": {"corpus": "data", "size": "huge"}}, "language_model.size"),
    ],
)
def test_a_faulty_comparison_is_refused_before_any_job(project, comparison, cause):
    write_documents(project, "data", 2)
    write_documents(project, "dev", 2, 5000)
    project.configure(
        tokenizers={"t": {"corpus": "data", "vocab_size": 300, "sweep": {"split": ["gpt2"]}}},
        comparisons={"pick": {"tokenizers": "t", "holdout": "dev", **comparison}},
    )
    assert not project.run(status=2)
    assert cause in project.output


@pytest.mark.slow
def test_an_archive_that_may_hold_the_holdout_must_leave_it_out(project):
    write_documents(project, "all/dev", 2)
    shutil.make_archive(project.folder / "all", "tar", project.folder / "all")
    entry = {"corpus": "all.tar", "vocab_size": 300}
    comparisons = {"pick": {"tokenizers": "t", "holdout": "all/dev"}}
    project.configure(tokenizers={"t": entry}, comparisons=comparisons)
    project.run("-n", status=2)
    assert "'t' is trained on an archive" in project.output
    project.configure(tokenizers={"t": entry | {"holdout": "all/dev"}}, comparisons=comparisons)
    assert project.run("-n")["rank"] == 1


@pytest.mark.slow
def test_a_holdout_without_text_ranks_nothing(project, model_folder):
    project.write("dev.jsonl", '{"text": ""}\n')
    comparison = {"tokenizers": str(model_folder), "holdout": "dev.jsonl"}
    project.configure(comparisons={"pick": comparison})
    project.run(status=1)
    assert "holdout: there is no text to measure on" in project.output
