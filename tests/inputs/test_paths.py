import os

import pytest

from bpestage.errors import InputError
from bpestage.inputs.paths import find_files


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
        ("src/**/*.h", {}, ["a.h", "c.h", "d.h"]),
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
