import os
from pathlib import Path

import pytest

from bpestage.core.errors import InputError
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import find_files


@pytest.fixture(autouse=True)
def tree(project, monkeypatch):
    for name in ["a.h", "b[1].c", "sub/c.h", "sub/test/d.h", ".git/e.h", "sub/.f.h"]:
        project.write(f"src/{name}", "x")
    monkeypatch.chdir(project.folder)
    os.symlink("..", "src/sub/loop")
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
        ("src/[^a]*.c", {"include": "[^a]*"}, ["b[1].c"]),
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
    reading = Reading.among(filters)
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


def test_an_absolute_exclude_applies_to_a_relative_corpus():
    for paths, exclude in [
        ("src", os.path.abspath("src/sub")),
        (os.path.abspath("src"), "src/sub"),
    ]:
        found = find_files(paths, Reading.among({"exclude": exclude}))
        assert [file.name for file in found] == ["a.h", "b[1].c"]


@pytest.mark.parametrize("paths", ["src", "src/*.h", "src/broken.h"])
def test_a_link_that_leads_nowhere_is_an_error(paths):
    os.symlink("nowhere", "src/broken.h")
    with pytest.raises(InputError, match=r"broken.h: it is a link that leads nowhere"):
        find_files(paths)
    assert len(find_files("src", Reading.among({"exclude": "broken.h"}))) == 4


def test_a_field_that_no_file_has_is_an_error():
    with pytest.raises(InputError, match=r"no source has fields, for src/a\.h is read as plain"):
        list_corpus("src", Reading.among({"text_field": "text"}))


def test_include_lets_archives_through_and_exclude_does_not(project):
    project.write("src/more.tar.gz", "x")
    found = find_files("src", Reading.among({"include": "a.h"}))
    assert [file.name for file in found] == ["a.h", "more.tar.gz"]
    assert len(find_files("src", Reading.among({"include": "a.h", "exclude": "*.gz"}))) == 1
