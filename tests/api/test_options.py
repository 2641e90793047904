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
from tests.support import ROOT, refusal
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
        patch.setattr("bpestage.corpus.listing.digest_source", None)
        assert bpestage.compare(model, on=project.folder / "data") == first
    project.write("data/a.txt", "other and longer text")
    assert bpestage.compare(model, on=project.folder / "data") != first


@pytest.mark.parametrize("flag", ["--shuffle=", "--validation=null", "--pack=#1"])
def test_a_flag_without_a_value_is_refused(project, model_folder, flag):
    source = project.write("a.txt", "a")
    assert "expected a" in refusal("encode", model_folder, source, "-o", project.results, flag)


def test_a_role_may_name_a_spare_token():
    options = {"texts": ["a"], "vocab_size": 258, "reserved_tokens": 2}
    with_role = bpestage.train(**options, roles={"pad": "<|reserved_special_token_1|>"})
    assert with_role.special_tokens == bpestage.train(**options).special_tokens


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: bpestage.train(texts=["a"], threads="2"), "threads must be"),
        (lambda m: bpestage.train(texts=["a"], holdout="a"), "only the workflow takes"),
        (lambda m: bpestage.train(texts=["a"], chat_template="{{ a }}"), "the path of a file"),
        (lambda m: bpestage.build_dataset(m, "a", None), "output: expected a path"),
        (lambda m: bpestage.compare(None, "a"), "`path` is required"),
        (lambda m: bpestage.compare(m, None), "on: expected paths"),
    ],
)
def test_a_wrong_argument_is_named(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)
