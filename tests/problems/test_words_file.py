import pytest

from bpestage.core.errors import InputError
from bpestage.problems.words_file import read_words


@pytest.mark.parametrize(
    "content",
    [
        b"a b a\n2",
        b"a b a\r\n2\r\n\r\n",
        b"\xef\xbb\xbfa  b\ta \n 2 \n",
        "a b a\n2".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(project, content):
    assert read_words(project.write("w.txt", content)) == ({"a": 2, "b": 1}, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1: the number of merges is missing"),
        (b"a b\n", "line 2: the number of merges is missing"),
        (b"a b\ntwo\n", "line 2: the number of merges must be a whole number, not 'two'"),
        (b"a b\n-1\n", "line 2: the number of merges is negative"),
        (b"a\nb\n2\n", "line 2: .*the text must be on one line"),
        (b"a\n2\nb\n", "line 3: surplus text"),
        (b"caf\xe9\n2\n", "line 1: byte 0xe9 is not UTF-8"),
    ],
)
def test_each_fault_is_named_with_its_line(project, content, message):
    with pytest.raises(InputError, match=f"w.txt, {message}"):
        read_words(project.write("w.txt", content))
