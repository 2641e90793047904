"""`hf:NAME` without the Hub, through the real client, on a cache as transformers leaves it."""

import json
import shutil
import warnings
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

import bpestage
from bpestage.core.errors import InputError, InputWarning
from bpestage.exchange import hub
from tests.language_models import write_language_model

NAME, COMMIT = "hf:org/name", "a" * 40
TOKENIZER = ["config.json", "tokenizer.json", "tokenizer_config.json"]


class Cache:
    """The Hub's cache for one model, whose files all lie in `source`."""

    def __init__(self, root, source):
        self.source, self.repository = source, root / "models--org--name"
        self.snapshot = self.repository / "snapshots" / COMMIT
        self.snapshot.mkdir(parents=True)
        (self.repository / "refs").mkdir()
        (self.repository / "refs/main").write_text(COMMIT)

    def add(self, *names):
        for name in names:
            shutil.copy(self.source / name, self.snapshot)

    def mark_absent(self, name):
        (folder := self.repository / ".no_exist" / COMMIT).mkdir(parents=True, exist_ok=True)
        (folder / name).touch()

    def files(self):
        return sorted(self.repository.rglob("*"))


@pytest.fixture
def cache(tmp_path, chat_folder, monkeypatch):
    config = {"architectures": ["LlamaForCausalLM"]}
    source = write_language_model(
        tmp_path / "m", bpestage.load(chat_folder), shards=2, config=config
    )
    (source / "generation_config.json").write_text('{"temperature": 0.5}')
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    notes = {}  # Our notes of absent files must not outlive a test.
    monkeypatch.setattr(hub, "user_cache", SimpleNamespace(read=notes.get, write=notes.__setitem__))
    hub.download.cache_clear()
    yield Cache(tmp_path / "hub", source)
    hub.download.cache_clear()


@pytest.mark.parametrize("home", ["link", "hub"])
def test_a_cache_behind_a_link_or_a_relative_path(cache, tmp_path, monkeypatch, home):
    cache.add(*TOKENIZER)
    (tmp_path / "link").symlink_to("hub")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", home)
    before = cache.files()
    assert bpestage.diff(NAME, cache.source)["verdict"] == "identical"
    assert cache.files() == before


@pytest.mark.parametrize("name", ["tokenizer_config.json", "config.json"])
def test_settings_must_be_cached_or_known_to_be_absent(cache, name):
    (cache.source / "tokenizer_config.json").write_text("{}")  # It names no class.
    cache.add(*set(TOKENIZER) - {name})
    before = cache.files()
    with pytest.raises(InputError, match=f"out of reach, and its cache lacks {name}"):
        bpestage.load(NAME)
    assert cache.files() == before
    cache.mark_absent(name)
    assert bpestage.load(NAME).vocab_size == 1500


def serve(cache, monkeypatch, breaks_at=None):
    """Stand in for a mirror, whose 404 leaves no mark in the cache."""

    def fetch(repository, name, revision):
        if name == breaks_at:
            raise LocalEntryNotFoundError("the line broke")
        if not (cache.source / name).exists():
            raise RemoteEntryNotFoundError.__new__(RemoteEntryNotFoundError)
        cache.add(name)
        return cache.snapshot / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)


@pytest.mark.parametrize("breaks_at", ["chat_template.jinja", *TOKENIZER])
@pytest.mark.parametrize("cached", [[], ["tokenizer.json"]])
def test_half_a_download_never_passes_for_a_tokenizer(cache, monkeypatch, breaks_at, cached):
    (cache.source / "chat_template.jinja").write_text("{{ messages }}")
    monkeypatch.setattr(huggingface_hub, "list_repo_tree", lambda *_, **__: [])
    cache.add(*cached)
    with monkeypatch.context() as online:
        serve(cache, online, breaks_at)
        if breaks_at in cached:
            assert bpestage.load(NAME).chat_template == "{{ messages }}"
            return
        with pytest.raises(InputError, match=r"the line broke|out of reach"):
            bpestage.load(NAME)
    with pytest.raises(InputError, match=r"cannot be downloaded|out of reach"):
        bpestage.load(NAME)
    assert all((cache.snapshot / name).exists() for name in cached)


def test_what_loaded_from_a_mirror_loads_offline(cache, monkeypatch):
    (cache.source / "tokenizer_config.json").unlink()
    with monkeypatch.context() as online:
        serve(cache, online)
        bpestage.load(NAME)
    hub.download.cache_clear()
    assert bpestage.load(NAME).vocab_size == 1500


def test_a_model_that_is_cached_whole_is_transplanted(cache, tmp_path):
    cache.add(*TOKENIZER)
    cache.mark_absent("added_tokens.json")
    with pytest.raises(InputError, match=r"model\.safetensors: cannot be downloaded"):
        bpestage.transplant(NAME, cache.source, tmp_path / "out")
    cache.add(*(path.name for path in cache.source.glob("model*")))
    with pytest.raises(InputError, match=r"its cache lacks generation_config\.json"):
        bpestage.transplant(NAME, cache.source, tmp_path / "out")
    cache.add("generation_config.json")
    with pytest.warns(InputWarning, match=r"left out: LICENSE, LICENSE\.txt$"):
        assert bpestage.transplant(NAME, cache.source, tmp_path / "out")["kept"] == 1500
    assert "temperature" in (tmp_path / "out/generation_config.json").read_text()


def test_a_model_that_reads_images_needs_its_processor(cache, tmp_path):
    config = json.loads((cache.source / "config.json").read_text())
    (cache.source / "config.json").write_text(json.dumps({**config, "vision_config": {"depth": 1}}))
    (cache.source / "LICENSE").write_text("free")
    cache.add(*(path.name for path in cache.source.glob("model*")), *TOKENIZER)
    cache.add("generation_config.json", "LICENSE")
    with pytest.raises(InputError, match=r"its cache lacks preprocessor_config\.json"):
        bpestage.transplant(NAME, cache.source, tmp_path / "out")
    names = ["preprocessor_config.json", "video_preprocessor_config.json"]
    for name in names:
        (cache.snapshot / name).write_text("{}")
    with warnings.catch_warnings(action="error"):
        bpestage.transplant(NAME, cache.source, tmp_path / "out")
    assert all((tmp_path / "out" / name).exists() for name in [*names, "LICENSE"])


def test_a_processors_chat_template_is_downloaded_but_not_required(cache, monkeypatch):
    (cache.source / "tokenizer_config.json").write_text("{}")
    (cache.source / "chat_template.json").write_text('{"chat_template": "processor"}')
    cache.add(*TOKENIZER)
    assert bpestage.load(NAME).chat_template is None
    hub.download.cache_clear()
    with monkeypatch.context() as online:
        serve(cache, online)
        assert bpestage.load(NAME).chat_template == "processor"
    hub.download.cache_clear()
    assert bpestage.load(NAME).chat_template == "processor"


def test_inspect_takes_a_name_on_the_hub(cache, project):
    cache.add(*TOKENIZER)
    project.env = {"HF_HUB_CACHE": constants.HF_HUB_CACHE, "HF_HUB_OFFLINE": "1"}
    shown = project.command("inspect", NAME).out
    assert "vocab: 1,500 rows" in shown
    assert "eos </s>" in shown
