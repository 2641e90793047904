"""All that is said of an option follows from its one declaration."""

import inspect
import pydoc

import jsonschema
import pytest
import yaml

import bpestage
from bpestage.core.kinds import Misfit
from bpestage.core.options import Keys, options_of
from bpestage.datasets.spec import DatasetSpec
from bpestage.training.spec import TrainingSpec
from bpestage.workflow.plan.config import Config
from scripts import write_reference
from tests.corpora import real_texts
from tests.support import ROOT
from tests.support import bpestage as command


def test_the_schema_and_the_reference_tables_are_current():
    assert write_reference.SCHEMA.read_text() == write_reference.schema_text()
    assert write_reference.PAGE.read_text() == write_reference.page_text()


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [
        ({}, True),
        ({"vocab_size": [300, 400], "split": ["gpt2", {"regex": "a"}]}, True),
        ({"extend": {"path": "a", "special_tokens": {"<s>": 9}}}, True),
        ({"corpus": {"a": {"paths": "a", "share": 1}}}, True),
        ({"vocab_size": 255}, False),
        ({"sample": 0}, False),
        ({"ties": "other"}, False),
        ({"corpus": {"a": {"share": 1}}}, False),
        ({"max_tokens": 1}, False),
    ],
)
def test_the_schema_and_our_checks_agree(change, is_valid):
    config = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    config["tokenizers"]["example"] |= change
    schema = jsonschema.Draft202012Validator(yaml.safe_load(write_reference.schema_text()))
    assert schema.is_valid(config) == is_valid
    if is_valid:
        assert Keys(Config).checked(config).keys() == config.keys()
    else:
        with pytest.raises(Misfit, match=r"tokenizers\.example"):
            Keys(Config).checked(config)


@pytest.mark.parametrize(
    ("function", "name", "group"),
    [(bpestage.train, "train", TrainingSpec), (bpestage.build_dataset, "encode", DatasetSpec)],
)
def test_help_explains_every_option_and_shows_no_private_one(function, name, group):
    parameters = inspect.signature(function).parameters
    assert not [name for name in parameters if name.startswith("_")]
    manual = pydoc.plain(pydoc.render_doc(function))
    assert [name for name in parameters if f" {name}: " not in manual] == []
    flags = " ".join(command(name, "--help").out.split())
    assert [
        k for k, v in options_of(group).items() if v.help[:12] not in flags and v.flag is not None
    ] in ([], ["pack"])


def test_an_unknown_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match="did you mean 'special_tokens'"):
        bpestage.train(texts=["a"], special_token=["<s>"])


@pytest.mark.parametrize("progress", [None, True])
def test_progress_is_shown_on_request(project, capsys, progress):
    path = project.write("a.txt", real_texts()[1])
    model = bpestage.train(path, 300, progress=progress)
    bpestage.build_dataset(model, path, project.folder / "d", progress=progress)
    bpestage.compare([model, model], on=path, progress=progress)
    shown = capsys.readouterr().err
    assert [word in shown for word in ("Merging", "Encoding", "Comparing")] == [bool(progress)] * 3


def test_compare_remembers_the_digests_of_a_folder(project, model, monkeypatch):
    monkeypatch.setattr("bpestage.core.memo._SETTLE_NS", 0)
    monkeypatch.setattr("bpestage.core.user_cache.path_for", lambda name: project.folder / name)
    project.write("data/a.txt", "some text")
    first = bpestage.compare(model, on=project.folder / "data")
    with monkeypatch.context() as patch:
        patch.setattr("bpestage.corpus.listing.digest_file", None)
        assert bpestage.compare(model, on=project.folder / "data") == first
    project.write("data/a.txt", "other and longer text")
    assert bpestage.compare(model, on=project.folder / "data") != first
