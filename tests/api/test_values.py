"""A value as people type it means the same in a config, in `--config`, in a flag and in Python."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import bpestage
from bpestage.core.errors import InputError
from bpestage.core.kinds import Misfit
from bpestage.datasets.spec import DatasetSpec
from bpestage.training.spec import TrainingSpec
from bpestage.workflow.plan.config import TokenizerEntry, complete_config
from scripts import write_reference
from tests.corpora import real_texts

ENTRIES = {
    "tokenizers": (TrainingSpec, {"corpus": "a"}),
    "datasets": (DatasetSpec, {"tokenizer": "t", "sources": "a"}),
}


def readings(project, section, line):
    """For each way to give a config, a function that reads an entry with this line."""
    lines = [*(f"{key}: {value}" for key, value in ENTRIES[section][1].items()), line]
    text = f"{section}:\n  e:\n" + "".join(f"    {each}\n" for each in lines)
    file = project.write("config/config.yaml", text)
    doors = [
        ({}, []),
        (yaml.safe_load(text), [file]),  # Snakemake reads a --configfile so,
        (yaml.load(text, yaml.BaseLoader), []),  # and --config so.
    ]
    return [lambda door=door: complete_config(*door, False)[section]["e"] for door in doors]


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft202012Validator(yaml.safe_load(write_reference.schema_text()))


@pytest.mark.parametrize(
    ("section", "key", "typed", "meant"),
    [
        ("datasets", "tokens", "1e9", 10**9),
        ("datasets", "tokens", "2.5e+9", 2_500_000_000),
        ("datasets", "tokens", "1B", 10**9),
        ("datasets", "tokens", "10M", 10**7),
        ("datasets", "tokens", "4.1m", 4_100_000),
        ("datasets", "tokens", "500k", 500_000),
        ("datasets", "tokens", "1.4 T", 1_400_000_000_000),
        ("datasets", "tokens", "010000", 10_000),
        ("datasets", "tokens", "09000", 9000),
        ("datasets", "tokens", "1_000", 1000),
        ("datasets", "validation", "1%", 0.01),
        ("datasets", "validation", "0.7 %", 0.007),
        ("datasets", "validation", "1e-3", 0.001),
        ("datasets", "pack", "2048", {"length": 2048}),
        ("datasets", "pack", "2,048", {"length": 2048}),
        ("datasets", "shuffle", "true", 0),
        ("datasets", "shuffle", "false", None),
        ("datasets", "shuffle", "1", 1),
        ("tokenizers", "vocab_size", "32,768", 32_768),
        ("tokenizers", "prune", "1,000", 1000),
        ("tokenizers", "sample", "100%", 1.0),
        ("tokenizers", "sample", "1.000", 1.0),
    ],
)
def test_a_value_means_the_same_everywhere(project, schema, section, key, typed, meant):
    found = [read()[key] for read in readings(project, section, f"{key}: {typed}")]
    group, required = ENTRIES[section]
    in_python = {"true": True, "false": False}.get(typed, typed)
    found.append(getattr(group(**required, **{key: in_python}), key))
    assert list(map(repr, found)) == [repr(meant)] * 4
    schema.validate(yaml.safe_load(Path("config/config.yaml").read_text()))


@pytest.mark.parametrize(
    ("section", "line", "message"),
    [
        ("tokenizers", "vocab_size: 32k", "vocab_size: '32k' may mean 32000 or 32768"),
        ("tokenizers", "vocab_size: [300, 64K]", "'64K' may mean 64000 or 65536"),
        ("tokenizers", "sweep: {superwords: [0, 8k]}", "superwords: '8k' may mean 8000 or 8192"),
        ("tokenizers", "vocab_size: [32,768]", "line 4: in brackets, 32,768 is two values"),
        ("tokenizers", "vocab_size: 32.768", "vocab_size: expected a whole number"),
        ("tokenizers", "vocab_size: 300,40", "vocab_size: expected a whole number"),
        ("tokenizers", "max_token_bytes: 64B", "max_token_bytes: expected a whole number"),
        ("tokenizers", "memory_mb: 512M", "memory_mb: expected a whole number"),
        ("tokenizers", "seed: true", "seed: expected a whole number"),
        ("tokenizers", "sample: 150%", "sample: expected a share"),
        ("tokenizers", "sample: 0,500", "sample: expected a share"),
        ("datasets", "pack: 2k", "pack.length: '2k' may mean 2000 or 2048"),
        ("datasets", "pack: true", "pack: expected a whole number .*, or a mapping"),
        ("datasets", "tokens: 200.000", "tokens: '200.000' may mean 200 or 200000"),
        ("datasets", "tokens: 1:30", "tokens: expected a whole number"),
        ("datasets", "tokens: 1.2345k", "tokens: expected a whole number"),
        ("datasets", "tokens: 50%", "tokens: expected a whole number"),
        ("datasets", "tokens: 1e99", "tokens: expected a whole number"),
        ("datasets", "tokens: 1e999999999", "tokens: expected a whole number"),
        ("datasets", "tokens: .inf", "tokens: expected a whole number"),
        ("datasets", "validation: 100%", "validation: expected a share"),
    ],
)
def test_an_ambiguous_or_wrong_value_is_refused_everywhere(project, section, line, message):
    for read in readings(project, section, line):
        with pytest.raises(InputError, match=message):
            read()


def test_nested_values_and_sweeps_follow(project):
    for read in readings(project, "tokenizers", "sweep: {vocab_size: [01000, 2e3], sample: [50%]}"):
        assert read()["sweep"] == {"vocab_size": (1000, 2000), "sample": (0.5,)}
    spec = TrainingSpec(corpus={"a": {"paths": "a", "share": "50%"}})
    assert spec.parts["a"].share == 0.5


def test_config_on_the_command_line_replaces_a_number_with_a_leading_zero(project):
    file = project.write("c.yaml", "datasets: {d: {tokenizer: t, sources: a, tokens: 010000}}")
    given = {"datasets": {"d": {"tokenizer": "t", "sources": "a", "tokens": "4096"}}}
    assert complete_config(given, [file], False)["datasets"]["d"]["tokens"] == 4096


def test_a_float_is_a_whole_number_only_if_it_is_exact():
    assert repr(DatasetSpec(tokenizer="t", sources="a", tokens=1e9).tokens) == "1000000000"
    for seed in (1.5, 1e19, float("nan")):
        with pytest.raises(Misfit, match="seed: expected a whole number"):
            TrainingSpec(seed=seed)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"vocab_size": range(300, 5300)}, "vocab_size: 5,000 combinations"),
        ({"sweep": {"seed": [*range(1000)], "digits": [1, 2]}}, "sweep: 2,000 combinations"),
        ({"vocab_size": range(300, 400), "sweep": {"seed": [0, 1, 2]}}, "sweep: 300 combinations"),
    ],
)
def test_every_size_and_swept_value_counts_towards_the_limit(keys, message):
    with pytest.raises(Misfit, match=f"{message} are more than the limit of 256"):
        TokenizerEntry(corpus="a", **keys)
    assert len(TokenizerEntry(corpus="a", vocab_size=range(300, 556)).results("t")) == 256


def test_flags_and_python_write_the_dataset_that_plain_values_write(project, model_folder):
    for i in range(20):
        project.write(f"data/{i}.txt", real_texts()[0][i * 500 : (i + 1) * 500])
    plain = {"tokens": 2000, "validation": 0.25, "shuffle": 0, "pack": {"length": 64}}
    bpestage.build_dataset(model_folder, "data", "plain", **plain)
    typed = {"tokens": 2e3, "validation": "25%", "shuffle": True, "pack": 64}
    bpestage.build_dataset(model_folder, "data", "typed", **typed)
    flags = ["--tokens=2k", "--validation=25%", "--shuffle=true", "--pack=064"]
    project.command("encode", model_folder, "data", "-o", "flags", *flags)
    manifests = [Path(name, "manifest.json").read_text() for name in ("plain", "typed", "flags")]
    assert manifests[0] == manifests[1] == manifests[2]


@pytest.mark.slow
def test_the_workflow_reads_a_leading_zero_in_another_config_file(project):
    project.write("a.txt", real_texts()[0][:20_000])
    project.write("c.yaml", "tokenizers: {t: {corpus: a.txt, vocab_size: 0500}}")
    project.run("--configfile", "c.yaml")
    manifest = json.loads((project.results / "tokenizers/t/manifest.json").read_text())
    assert manifest["settings"]["vocab_size"] == 500
