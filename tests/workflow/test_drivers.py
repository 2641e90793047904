"""Random configs give the same files through the workflow as through Python and the command."""

import json
import os
import random

import pytest

import bpestage
from bpestage.core.options import options_of
from bpestage.datasets.spec import DatasetSpec
from bpestage.training.spec import TrainingSpec
from tests.corpora import real_texts
from tests.support import ROOT

# Each round trains one of these through Python, and the next one through the command.
FAMILIES = [{"extend": "base"}, {"algorithm": "unigram"}, {"balance": "parity"}, {}]


def random_training(rng, family):
    keys = {"vocab_size": rng.randint(900, 1100), "special_tokens": ["<s>", "<pad>"], **family}
    choices = [
        {"split": rng.choice(["gpt2", "code", "o200k"])},
        {"normalize": "nfkc"},
        {"max_token_bytes": 6},
        {"min_count": 2},
        {"sample": 0.7, "seed": rng.randrange(9)},
        {"roles": {"eos": "</s>"}, "reserved_tokens": 2},
        {"exclude": ["0.*"]},
    ]
    starts = [{"extend": "base", "prune": 9}, {"layout": str(ROOT / "config/layouts/small.yaml")}]
    if "algorithm" not in family:
        choices += [
            {"ties": "huggingface"},
            {"superwords": 20, "max_token_words": 3},
            starts[0] if "extend" in family else rng.choice(starts),
        ]
    for choice in rng.sample(choices, 4):
        keys |= choice
    return keys


def corpus_of(training):
    """Parity needs a mixture."""
    return {"first": "data/[01].*", "others": "data/[!01].*"} if "balance" in training else "data"


def random_dataset(rng):
    choices = [
        {"begin_of_text": "<s>", "allow_special": True},
        {"validation": 0.3},
        {"shuffle": rng.randrange(9)},
        {"keep": ["id"]},
        {"tokens": rng.randrange(1, 30_000), "dedup": "exact", "min_tokens": 150},
        {"pack": rng.choice([{"length": 50}, {"length": 64, "pad": "<pad>"}])},
        {"formats": ["parquet", *rng.sample(["bin", "megatron", "llmc"], 2)]},
    ]
    return {key: value for choice in rng.sample(choices, 3) for key, value in choice.items()}


def flags_of(keys, group):
    for name, value in keys.items():
        declared = options_of(group)[name]
        flag = declared.flag or f"--{name.replace('_', '-')}"
        if name == "pack":
            yield from flags_of(value, declared.kind.group)
        elif isinstance(value, dict):
            yield from (f"{flag}={key}={item}" for key, item in value.items())
        else:
            items = value if isinstance(value, list) else [value]
            yield from (flag if item is True else f"{flag}={item}" for item in items)


def listed_files(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest.get("tokenizer", {}).pop("name", None)
    return manifest, {name: (folder / name).read_bytes() for name in manifest["files"]}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", len(FAMILIES)))))
def test_the_three_doors_agree(project, monkeypatch, seed):
    monkeypatch.chdir(project.folder)
    rng = random.Random(seed)
    for i, text in enumerate(real_texts()[::2]):
        records = ({"id": at, "text": text[at : at + 400] + "<s>"} for at in range(0, 12_000, 400))
        project.write(f"data/{i}.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    bpestage.train("data", 400).save("base")
    cases = {
        name: (random_training(rng, FAMILIES[number % len(FAMILIES)]), random_dataset(rng))
        for number, name in enumerate("ab", seed)
    }
    evaluation = {"holdout": {"dev": "dev.txt"}, "compare": "base"}
    project.write("dev.txt", real_texts()[1])
    project.configure(
        tokenizers={
            name: keys | evaluation | {"corpus": corpus_of(keys)}
            for name, (keys, _) in cases.items()
        },
        datasets={
            name: keys | {"tokenizer": name, "sources": "data"} for name, (_, keys) in cases.items()
        },
    )
    project.run()

    training, dataset = cases["a"]
    bpestage.train(corpus_of(training), **training).save("tokenizers/a")
    bpestage.build_dataset("tokenizers/a", "data", "datasets/a", **dataset)
    training, dataset = cases["b"]
    corpus = corpus_of(training)
    sources = [corpus] if corpus == "data" else [f"--part={n}={p}" for n, p in corpus.items()]
    project.command("train", *sources, "-o", "tokenizers/b", *flags_of(training, TrainingSpec))
    project.command(
        "encode", "tokenizers/b", "data", "-o", "datasets/b", *flags_of(dataset, DatasetSpec)
    )
    for name in cases:
        for folder in (f"tokenizers/{name}", f"datasets/{name}"):
            assert listed_files(project.folder / folder) == listed_files(project.results / folder)
        metrics = json.loads((project.results / f"tokenizers/{name}/metrics.json").read_text())
        compared = bpestage.compare([f"tokenizers/{name}", "base"], on={"dev": "dev.txt"})
        rates = [each["tokenizers"][0]["parts"]["dev"] for each in (metrics, compared)]
        assert rates[0] == rates[1]
