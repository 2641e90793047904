import json
import os
import re
from pathlib import Path

import pytest

from bpestage.corpus.paths import find_corpus, find_files, reading_of
from bpestage.errors import InputError


@pytest.fixture(autouse=True)
def tree(project, monkeypatch):
    for name in ["a.h", "b[1].c", "sub/c.h", "sub/test/d.h", ".git/e.h", "sub/.f.h"]:
        project.write(f"src/{name}", "x")
    monkeypatch.chdir(project.folder)
    os.symlink("..", "src/sub/loop")
    os.symlink("self", "src/self")
    os.symlink("nowhere", "src/dangling")
    os.mkfifo("src/pipe")
    os.mkdir("empty")


@pytest.mark.parametrize(
    ("paths", "filters", "names"),
    [
        ("src", {}, ["a.h", "b[1].c", "sub/c.h", "sub/test/d.h"]),
        ("src/", {"include": ["*.h"], "exclude": ["test"]}, ["a.h", "sub/c.h"]),
        ("src", {"exclude": ["sub/*"]}, ["a.h", "b[1].c"]),
        ("src", {"include": ["**/a.h"]}, ["a.h"]),
        ("src/*.h", {}, ["a.h"]),
        ("src", {"outputs": Path("src/sub")}, ["a.h", "b[1].c"]),
        ("**/*.h", {"outputs": Path("src/sub")}, ["src/a.h"]),
        ("src/sub/test", {"outputs": Path("src/sub")}, ["d.h"]),
        ("src/**/*.h", {}, ["a.h", "sub/c.h", "sub/test/d.h"]),
        ("src/**", {}, ["a.h", "b[1].c", "sub/c.h", "sub/test/d.h"]),
        ("**/sub/*.h", {}, ["src/sub/c.h"]),
        ("src/**/sub/**/*.h", {}, ["sub/c.h", "sub/test/d.h"]),
        ("src/**/test", {}, ["sub/test/d.h"]),
        ("src/**/*.h", {"exclude": ["test"]}, ["a.h", "sub/c.h"]),
        ("src/*", {"exclude": ["sub"]}, ["a.h", "b[1].c"]),
        ("./src", {"exclude": ["./src/sub/"]}, ["a.h", "b[1].c"]),
        ("src", {"include": ["sub/test"]}, ["sub/test/d.h"]),
        ("src/sub", {"exclude": ["src", "*sr*"]}, ["c.h", "test/d.h"]),
        (["src/a.h", "empty/../src/a.h"], {}, ["a.h"]),
        ("src/b[1].c", {"include": ["*.h"]}, ["b[1].c"]),
        (["src/sub/c.h", "./src/sub"], {}, ["c.h", "test/d.h"]),
    ],
)
def test_what_is_found(paths, filters, names):
    reading = reading_of(filters)
    outputs = [filters["outputs"]] if "outputs" in filters else []
    assert [file.name for file in find_files(paths, reading, outputs)] == names


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["src", "srcc"], "srcc: no such file"),
        ("src/*.rs", r"src/\*.rs: no such file"),
        ("empty", "empty: holds no files"),
        ("src/pipe", "not a regular file"),
    ],
)
def test_a_path_that_yields_nothing_is_an_error(paths, message):
    with pytest.raises(InputError, match=message):
        find_files(paths)


def test_what_is_no_data_gets_one_warning_with_the_cure(project, recwarn):
    for name in ["a.jsonl", "b.jsonl", "README.md", "_SUCCESS", "img/x.png", "img/y.png"]:
        project.write(f"data/{name}", "x")
    assert len(find_corpus("data", reading_of({}))) == 6
    cure = re.search(r"`exclude: (.*)`", str(recwarn.pop().message))[1]
    assert json.loads(cure) == ["README.md", "_SUCCESS", "*.png"]
    assert len(find_corpus("data", reading_of({"exclude": json.loads(cure)}))) == 2
    project.write("src/README.md", "x")
    find_corpus("src", reading_of({}))
    find_corpus(["data/README.md", "data/a.jsonl"], reading_of({}))
    assert not recwarn


def test_a_field_that_no_file_has_is_an_error():
    with pytest.raises(InputError, match=r"no source has fields, for src/a\.h is read as plain"):
        find_corpus("src", reading_of({"text_field": "text"}))


def test_include_lets_archives_through_and_exclude_does_not(project):
    project.write("src/more.tar.gz", "x")
    found = find_files("src", reading_of({"include": "a.h"}))
    assert [file.name for file in found] == ["a.h", "more.tar.gz"]
    assert len(find_files("src", reading_of({"include": "a.h", "exclude": "*.gz"}))) == 1


def test_a_model_folder_in_a_corpus_is_a_stray(project, model, recwarn):
    project.write("src/manifest.json", "{}")
    before = find_corpus("src", reading_of({}))
    assert not recwarn
    os.remove("src/manifest.json")
    model.save("src/model")
    find_corpus("src", reading_of({}))
    cure = json.loads(re.search(r"`exclude: (.*)`", str(recwarn.pop().message))[1])
    assert len(find_corpus("src", reading_of({"exclude": cure}))) == len(before) - 1


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["data/a.jsonl", "data/a.jsonl.bak", "data/b.docx", "data/c.png"], "b.docx and 1 more"),
        (["data/b.docx"], "b.docx does not look like data"),
        (["data/a.jsonl.bak"], "a.jsonl.bak will be read as plain text"),
    ],
)
def test_strays_among_files_that_are_named(project, recwarn, paths, message):
    for name in ["a.jsonl", "a.jsonl.bak", "b.docx", "c.png"]:
        project.write(f"data/{name}", "x")
    find_corpus(paths, reading_of({}))
    assert message in str(recwarn[0].message)
