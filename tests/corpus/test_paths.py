import os
from pathlib import Path

import pytest

from bpestage.corpus.paths import find_files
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
    assert [file.name for file in find_files(paths, **filters)] == names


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
