"""A job runs again only if its result could change."""

import json
import shutil

import pytest

import bpestage
from tests.corpora import real_texts
from tests.support import ROOT


@pytest.fixture
def built(project):
    def build(**changes):
        entry = {"corpus": "a.txt", "vocab_size": 300, "special_tokens": ["<s>", "</s>"]}
        dataset = {"tokenizer": "t", "sources": "a.txt", "end_of_text": "</s>"}
        project.configure(
            tokenizers={
                "t": entry | {"chat_template": "chat.jinja"} | changes,
                "more": {"corpus": "a.txt", "extend": "t", "add_tokens": 5},
            },
            datasets={"d": dataset | {"pack": {"length": 8}, "formats": "bin"}},
        )
        return project.run()

    project.write("a.txt", real_texts()[1])
    project.write("chat.jinja", "old")
    return build


@pytest.mark.slow
def test_a_new_template_or_role_only_exports_again(project, built):
    built()
    project.write("chat.jinja", "new")
    assert built(roles={"eos": "</s>"}) == {"export": 2, "publish": 2}
    for name in ("t", "more"):
        model = bpestage.load(project.results / "tokenizers" / name)
        assert (model.chat_template, model.roles) == ("new", {"eos": "</s>"})


@pytest.mark.slow
def test_a_new_version_comment_or_docstring_reads_no_corpus(project, built):
    code = project.folder / "code"
    for folder in ("bpestage", "workflow", "profiles"):
        shutil.copytree(ROOT / folder, code / folder)
    shutil.copy(ROOT / "Snakefile", code)
    project.env = {"PYTHONPATH": str(code)}
    built()
    project.write(code / "bpestage/core/version.py", 'VERSION = "99"')
    for path in (code / "bpestage").rglob("*.py"):
        path.write_text(path.read_text().replace('"""', '"""New. ', 1) + "\n# A comment.\n")
    assert built() == {"export": 2, "describe": 1, "publish": 3}
    for folder in ("tokenizers/t", "datasets/d"):
        assert (
            json.loads((project.results / folder / "manifest.json").read_text())["version"] == "99"
        )


@pytest.mark.slow
def test_an_outside_tokenizer_is_keyed_by_what_decides_its_ids(project, model_folder):
    folder = shutil.copytree(model_folder, project.folder / "model")
    project.write("a.txt", "some <new> text")
    project.configure(datasets={"d": {"tokenizer": "model", "sources": "a.txt"}})
    project.run()
    project.write(folder / "chat_template.jinja", "new")
    assert project.run() == {}
    project.write(folder / "added_tokens.json", '{"<new>": 2000}')
    assert "encode_shard" in project.run()
