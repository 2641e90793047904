import pytest

pytest.register_assert_rewrite("tests.splitting", "tests.support")

import bpestage  # noqa: E402
from tests import chats  # noqa: E402
from tests.corpora import real_texts  # noqa: E402
from tests.support import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def model():
    """A small tokenizer of real text, with one special token."""
    return bpestage.train(texts=real_texts(), vocab_size=2000, special_tokens=["<|eos|>"])


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.save(folder)
    return folder


@pytest.fixture
def tiny_batches(monkeypatch):
    """Puts the edges of batches into small documents."""
    monkeypatch.setattr("bpestage.corpus.batches.BATCH_BYTES", 300)


@pytest.fixture
def tiny_pieces(monkeypatch, tiny_batches):
    """Makes a piece 2,000 bytes, so that small files are divided among workers."""
    for name, value in [
        ("source_digests.BLOCK_BYTES", 250),
        ("spans.BLOCK_BYTES", 250),
        ("pieces.SMALLEST_PIECE_BYTES", 2000),
        ("pieces._LARGEST_PIECE_BYTES", 2000),
        ("pieces._OPENING_BYTES", 100),
    ]:
        monkeypatch.setattr(f"bpestage.corpus.{name}", value)


@pytest.fixture(scope="session")
def chat_folder(tmp_path_factory):
    """A small tokenizer with a ChatML template."""
    folder = tmp_path_factory.mktemp("chat")
    (folder / "chat.jinja").write_text(chats.STOCK["chatml"])
    bpestage.train(
        texts=real_texts(),
        vocab_size=1500,
        special_tokens=chats.SPECIALS,
        roles={"bos": "<s>", "eos": "</s>", "pad": "<|pad|>"},
        chat_template=folder / "chat.jinja",
    ).save(folder / "model")
    return folder / "model"
