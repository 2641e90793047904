"""One rule for every output: a file that is not ours needs `force`. A killed run harms none."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bpestage
from bpestage.core.errors import InputError
from bpestage.core.formats import manifest
from tests.language_models import write_language_model

# Each call, by the name of a file that it writes.
CALLS = {
    "pytorch_model.bin": "build_dataset(model, 'a.txt', 'pytorch_model.bin', **more)",
    "a.bin.json": "build_dataset(model, 'a.txt', 'a.bin', shuffle=1, **more)",
    "rows.parquet": "build_dataset(model, 'a.txt', 'rows.parquet', **more)",
    "rows/tokens.bin": "build_dataset(model, 'a.txt', 'rows', formats='bin', **more)",
    "map.parquet": "diff(model, model, output='map.parquet', **more)",
    "index.html": "compare([model], 'a.txt', output='index.html', **more)",
    "mine.json": "compare([model], 'a.txt', metrics='mine.json', **more)",
    "saved/tokenizer.json": "load(model).save('saved', **more)",
    "new/model.safetensors": "transplant('old', model, 'new', **more)",
}


@pytest.fixture
def write(project, model, model_folder, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("a.txt", "Some text.")
    write_language_model(project.folder / "old", model)
    names = {name: getattr(bpestage, name) for name in bpestage.__all__} | {"model": model_folder}
    return lambda name, **more: eval(CALLS[name], names | {"more": more})


def hidden_in(folder):
    return sorted(folder.rglob(".*"))


@pytest.mark.parametrize("name", CALLS)
def test_a_file_that_is_not_ours_needs_force(project, write, name):
    table = pa.BufferOutputStream()
    pq.write_table(pa.table({"a": [1]}), table)
    theirs = table.getvalue().to_pybytes() if name.endswith(".parquet") else b'{"kind": "mine"}'
    for _ in range(2):  # The second time, their file stands where ours was.
        path = project.write(name, theirs)
        with pytest.raises(InputError, match="--force"):
            write(name)
        assert path.read_bytes() == theirs
        write(name, force=True)
        assert path.read_bytes() != theirs
        write(name)
    assert not hidden_in(project.folder)


@pytest.mark.parametrize("name", CALLS)
def test_a_link_needs_force_and_its_target_stays(project, write, name):
    write(name)
    target = (project.folder / name).rename(project.folder / "target")
    (project.folder / name).symlink_to(target)
    with pytest.raises(InputError, match="--force"):
        write(name)
    write(name, force=True)
    assert target.exists()
    assert not (project.folder / name).is_symlink()


def test_one_kind_of_output_does_not_replace_another(project, write, model):
    write("rows.parquet")
    with pytest.raises(InputError, match="--force"):
        bpestage.diff(model, model, output="rows.parquet")
    bpestage.train(texts=["aaa"], extend=model, add_tokens=1).save("v2")
    with pytest.raises(InputError, match="one file of the tokenizer"):
        bpestage.diff(model, model, output="v2/id_map.parquet", force=True)
    with pytest.raises(InputError, match="among a model's files"):
        bpestage.build_dataset(model, "a.txt", "v2", force=True)
    with pytest.raises(InputError, match="not a regular file"):
        bpestage.compare([model], "a.txt", metrics=os.devnull)


def test_other_files_in_a_datasets_folder_are_never_deleted(project, write):
    card = project.write("rows/README.md", "A card")
    with pytest.raises(InputError, match=r"other files, such as README\.md"):
        write("rows/tokens.bin")
    write("rows/tokens.bin", force=True)
    write("rows/tokens.bin")
    table = project.write("rows/data/customers.parquet", "")
    with pytest.raises(InputError, match=r"customers\.parquet: a loader would mix it"):
        write("rows/tokens.bin", force=True)
    assert card.exists()
    assert table.exists()


def test_a_transplanted_models_tokenizer_is_replaced_only_by_force(write, model):
    write("new/model.safetensors")
    with pytest.raises(InputError, match=r"holds a language model.*--force"):
        model.save("new")


def test_a_transplant_gives_a_processor_its_chat_template(project, chat_folder):
    old = write_language_model(project.folder / "old", model := bpestage.load(chat_folder))
    (old / "processor_config.json").write_text("{}")
    for _ in range(2):
        bpestage.transplant(old, model, project.folder / "new")
    assert (project.folder / "new/chat_template.jinja").read_text() == model.chat_template


def test_a_flat_file_has_a_manifest_that_is_no_source(project, model):
    project.write("a.txt", "Some text.")
    first, second = (
        bpestage.build_dataset(model, project.folder, project.folder / "t.bin") for _ in range(2)
    )
    assert first["documents"] == second["documents"] == 1
    assert json.loads((project.folder / "t.bin.json").read_text()) == second
    assert "match the manifest" in project.command("verify", "t.bin").out


KILLED = """
import os, pathlib, signal, sys
from bpestage import *
model, more, renames = sys.argv[1], {}, iter(range(int(sys.argv[2])))
def dying(move):
    def moved(source, target):
        if ".bpestage.tmp" not in str(target) and next(renames, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return move(source, target)
    return moved
pathlib.Path.rename, pathlib.Path.replace = dying(pathlib.Path.rename), dying(pathlib.Path.replace)
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_a_run_clears_what_a_killed_run_left(project, write, model_folder, name):
    write(name)
    expected = (project.folder / name).read_bytes()
    for n_renames in range(3):
        script = [sys.executable, "-c", KILLED + CALLS[name], model_folder, str(n_renames)]
        status = subprocess.run(script).returncode
        assert status == -signal.SIGKILL or (status == 0 and n_renames)
        assert bool(hidden_in(project.folder)) == bool(status)
        write(name)
        assert (project.folder / name).read_bytes() == expected
        assert not hidden_in(project.folder)
        if "/" in name and not n_renames:  # The next kill hits a first run.
            shutil.rmtree((project.folder / name).parent)


def test_runs_with_one_output_take_turns(project, model):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(model.save, [project.folder] * 24))
    assert not list(manifest.differences(project.folder, manifest.read_manifest(project.folder)))
    assert not hidden_in(project.folder)
