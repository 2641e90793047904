"""`inspect` decodes as `decode` does, with the same checks."""

import numpy as np
import pytest

import bpestage
from bpestage.cli.views import view
from bpestage.core.errors import InputError
from bpestage.exchange.reference import Reference

VOCAB = "[PAD] [UNK] [CLS] [SEP] [MASK] a fine fil ##m ."


def shown(path, model=None):
    return "\n".join(view(path, 40, model and Reference.named(model)))


def dataset_of(project, tokenizer):
    folder, text = project.folder / "set", project.write("a.txt", "A fine film.")
    bpestage.build_dataset(tokenizer, text, folder, formats=["parquet", "bin"])
    return folder


def test_a_row_reads_as_it_decodes(project):
    vocab = project.write("bert/vocab.txt", VOCAB.replace(" ", "\n"))
    folder = dataset_of(project, vocab)
    text = bpestage.load(vocab).decode(bpestage.open_dataset(folder)[0]["input_ids"])
    assert "a fine film." in text
    assert f'first row: "{text}"' in shown(folder)
    assert '7:" fil" 8:"m"' in shown(next(folder.glob("data/*")))


@pytest.mark.parametrize("pattern", ["set", "set/tokens.bin", "set/data/*"])
def test_only_the_tokenizer_or_a_compatible_extension_may_decode(
    project, model, model_folder, chat_folder, pattern
):
    dataset_of(project, model_folder)
    (path,) = project.folder.glob(pattern)
    with pytest.raises(InputError, match="encoded with another tokenizer"):
        shown(path, chat_folder)
    bpestage.train(texts=["qq qq"], extend=model, add_tokens=1).save(project.folder / "v2")
    assert shown(path, project.folder / "v2") == shown(path, model_folder) == shown(path)


def test_a_bare_file_must_fit_the_model(project, model_folder):
    path = project.write("a.bin", np.array([5, 2000], np.uint16).tobytes())
    with pytest.raises(InputError, match="ID 2000 at position 1 is outside the vocabulary"):
        shown(path, model_folder)
    with pytest.raises(InputError, match="no multiple of 2"):
        shown(project.write("a.bin", b"abc"), model_folder)


def test_verify_escapes_the_name_of_its_folder(project, model):
    model.save(project.folder / "a\x1b[2Jb")
    assert project.command("verify", "a\x1b[2Jb").out.startswith("a\\x1b[2Jb: all ")
