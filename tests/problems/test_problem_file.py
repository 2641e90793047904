import random
import textwrap

import pytest

from bpestage.core.errors import InputError
from bpestage.problems.problem_file import Problem, read_problem
from tests.corpora import damaged
from tests.support import problem_text

PROBLEM = Problem.of(bytes(range(100, 191)), 7, [b"", b"\xab" * 45, b"", b"12", b""])
CLEAN = problem_text(PROBLEM.corpus, PROBLEM.max_merges, list(PROBLEM.queries()))


def wrapped(text, width):
    return "\n".join("\n".join(textwrap.wrap(line, width)) for line in text.split("\n"))


SAVED = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "upper case": CLEAN.upper().encode(),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n \n\n")).encode(),
    "stray spaces": CLEAN.replace(" ", " \t ").replace("\n", " \n  ").encode(),
    "spaced bytes": CLEAN.replace(PROBLEM.corpus.hex(), PROBLEM.corpus.hex(" ")).encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "xxd -p": wrapped(CLEAN, 60).encode(),
    "no lines for empty queries": CLEAN.replace("\n\n", "\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "my problème.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_problem(path)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, form):
    assert read(SAVED[form]) == PROBLEM


def test_a_wrapped_last_line_may_look_like_a_length(read):
    corpus = b"z" * 30 + b"\x10"
    assert read(wrapped(problem_text(corpus, 1, [b"a"]), 60)) == Problem.of(corpus, 1, [b"a"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: expected the three numbers `n k q`, found an empty file"),
        ("\n1 2\n61\n", "line 2: expected the three numbers"),
        ("1 -5 0\n61\n", "line 1: the number of merges k is negative"),
        ("1 x 0\n61\n", "line 1: the number of merges k must be a whole number"),
        ("99999999999 1 0\n61\n", "line 1: the corpus length n is .*above the limit"),
        ("1 " + "9" * 5000 + " 0\n61\n", "line 1: the number of merges k is .*above the limit"),
        ("2 1 0\n616\n", "line 2: the corpus should be 2 bytes.* has 3 when the file ends"),
        ("2 1 0\n616263\n", "line 2: the corpus should be 2 bytes, or 4 hex digits, but has 6"),
        ("3 1 1\n6162\n1\n61\n", "line 2: the corpus should be 3 bytes.* has 4"),
        ("3 1 1\n6162\n10\n" + "6a" * 10, "line 2: the corpus should be 3 bytes.* has 4"),
        ("6 1 0\n6162\n6364\nab\n", "line 4: the corpus should be 6 bytes.* has 10"),
        ("2 1 0\n61g2\n", "line 2: 'g' in column 3 of the corpus is not a hex digit"),
        ("1 1 2\n61\n1\n61\n", "line 4: the file ends before query 2 of 2"),
        ("1 1 1\n61\n-1\n61\n", "line 3: the length of query 1 of 1 is negative"),
        ("1 1 1\n61\n2\n61\n", "line 4: query 1 of 1 should be 2 bytes"),
        ("1 1 1\n61\n0\n61\n", "line 4: surplus data"),
        ("1 1 0\n" + "6" * 100_000, "line 2: the line is too long"),
        (b"1 1 0\n6\xff\n", "line 2: .* is not a hex digit"),
        ("1 1 0\n61\n".encode("utf-16")[:-1], "broken UTF-16"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_each_fault_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=f"my problème.txt.* {message}"):
        read(content)


def test_a_file_cut_anywhere_is_refused(read):
    whole = problem_text(b"abcabc", 2, [b"ab", b"c"]).rstrip()
    for length in range(len(whole)):
        with pytest.raises(InputError):
            read(whole[:length])


def test_any_width_of_wrapping(read):
    rng = random.Random(0)
    for _ in range(200):
        corpus, *queries = (bytes(rng.choices(b"01\x99j", k=rng.randrange(40))) for _ in range(3))
        text = wrapped(problem_text(corpus, 1, queries), rng.randint(7, 64))
        assert read(text) == Problem.of(corpus, 1, queries)


def test_blocks_of_queries_are_read_as_their_lines_are(read, monkeypatch):
    def outcome(content, block):
        monkeypatch.setattr("bpestage.problems.problem_file._BLOCK", block)
        try:
            return read(content)
        except InputError as error:
            return str(error)

    rng = random.Random(0)
    for _ in range(300):
        queries = [bytes(rng.choices(b"\x01\x12j", k=rng.choice([0, 1, 2, 11]))) for _ in range(9)]
        content = problem_text(b"abc", 1, queries).encode()
        content = rng.choice([content, damaged(rng, content), damaged(rng, content)])
        assert outcome(content, rng.choice([9, 30, 999])) == outcome(content, 0)
