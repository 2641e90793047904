import pytest

from bpestage.core.errors import InputError
from bpestage.core.yaml_files import read_config
from tests.support import refusal


@pytest.mark.parametrize(
    ("content", "config"),
    [
        (b"# nothing\n", {}),
        ("a: é\r\n".encode("utf-16"), {"a": "é"}),
        (b"\xef\xbb\xbfa: 0.1", {"a": 0.1}),
        (b'{\n\t"a": 1\n}', {"a": 1}),
        (b"a: &x {b: 1}\nc: {<<: *x, b: 2}", {"a": {"b": 1}, "c": {"b": 2}}),
    ],
)
def test_files_as_people_save_them(project, content, config):
    assert read_config(project.write("c.yaml", content)) == config


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb:\n  c: 1\n  c: 2", ", line 4: the key 'c' is given twice"),
        (b"a:\n  include: *.h", ", line 2: not valid YAML.*may need quotes"),
        (b"a:\n\tb: 1", ", line 2: not valid YAML"),
        (b"# caf\xe9", ", line 1: byte 0xe9 is not UTF-8"),
        (b"a: [0, 6,500]", ", line 1: in brackets, 6,500 is two values"),
        (b"a: {pack: 2,048}", ", line 1: in brackets, 2,048 is two values"),
        (b"a:\n  b: [5,000, 7,500]", ", line 2: in brackets, 5,000 is two values"),
        (b"- a", ": expected sections"),
    ],
)
def test_each_fault_is_named(project, content, message):
    with pytest.raises(InputError, match=f"c.yaml{message}"):
        read_config(project.write("c.yaml", content))


def test_a_missing_config_file(tmp_path):
    assert "no.yaml: No such file" in refusal("run", "--configfile", "no.yaml", cwd=tmp_path)


def test_an_empty_config_file_names_the_cure(project):
    message = refusal("run", "--configfile", project.write("c.yaml", ""), cwd=project.folder)
    assert "c.yaml" in message
    assert "empty" in message
