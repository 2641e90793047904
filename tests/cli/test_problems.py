import argparse
import importlib

import pytest

from bpestage import __version__
from bpestage.cli import main
from tests import literal
from tests.support import bpestage, refusal


def test_version():
    assert bpestage("--version").out == f"bpestage {__version__}\n"


def test_solve_reads_standard_input():
    assert bpestage("solve", stdin=b"1 5 1\n61\n1\n61\n").out == "7052655582604820982\n"


def test_pack_then_solve(project):
    contents = [b"\0\xffabab\r\nab", b"", b"bab"]
    files = [project.write(f"{i}.raw", content) for i, content in enumerate(contents)]
    packed = project.write("p.txt", bpestage("pack", *files, "--merges", 3).stdout)
    assert int(bpestage("solve", packed).out) == literal.solve(contents[0], 3, contents[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve"], "standard input, line 2: 'z' in column 1"),
        (["solve", "absent.txt"], "absent.txt: No such file"),
        (["solve", "."], ".: Is a directory"),
        (["inspect", "absent.parquet"], "absent.parquet: No such file"),
        (["gc"], "no store here"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, message, tmp_path):
    assert message in refusal(*arguments, stdin=b"1 1 0\nzz\n", cwd=tmp_path)


def test_init_keeps_an_existing_config(project):
    project.write("config/config.yaml", "mine")
    assert "already exists" in refusal("init", cwd=project.folder)
    assert [path.read_text() for path in (project.folder / "config").iterdir()] == ["mine"]


def test_a_command_imports_only_its_own_module():
    for module, names in main._MODULES.items():
        commands = argparse.ArgumentParser().add_subparsers()
        importlib.import_module(f"bpestage.cli.{module}").add_commands(commands)
        assert tuple(commands.choices) == names
