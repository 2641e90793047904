"""Seeded text for tests: awkward fragments, code, English, other scripts, and damage."""

import random
import sysconfig
from functools import cache
from pathlib import Path

FRAGMENTS = [
    *"aZ09_ \n\t\r'.:#;}(/\x0b\x1c\0",
    "  ",
    "    ",
    "\n    ",
    "\r\n",
    "\n\n",
    "::",
    "int",
    "x1",
    "12345",
    "3.14",
    "'s",
    "camelCase",
    "HTTP",
    "'LL",
    "'re",
    "'ve",
    "'T",
    "'m",
    "'d",
    "// ",
    ";\n",
    "<|eos|>",
    "<|",
    "#include",
    "[[nodiscard]]",
    "std::",
    "a" * 70,
    " " * 70,
    "-" * 70,
]
NOT_ASCII = [*"é中ж𝒳½٣\xa0\x85\u2028\u3000€😀\u0301\u093fЖǅʰ", "'\u017f"]
NOT_UTF8 = [
    b"\xff",
    b"\x80",
    b"\xc3",
    b"\xe4\xb8",
    b"\xc0\xaf",
    b"\xe0\x80\xaf",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"\xf0\x80\x81\x81",
    b"\xf0\x9d\x92",
]


def awkward(rng, size, valid=False):
    """A few kinds of fragment at a time, so that every neighbourhood comes up."""
    kinds = [each.encode() for each in rng.sample(FRAGMENTS, rng.randint(2, 12))]
    rare = [each.encode() for each in rng.sample(NOT_ASCII, 3)] + (
        [] if valid else rng.sample(NOT_UTF8, 2)
    )
    rarity = rng.choice([0, 0.02, 0.3])
    return b"".join(rng.choice(rare if rng.random() < rarity else kinds) for _ in range(size))


@cache
def real_texts():
    """Code and English from Python's own library, and made-up words in other scripts."""
    library = Path(sysconfig.get_path("stdlib"))
    names = ["argparse.py", "textwrap.py", "json/decoder.py", "difflib.py", "statistics.py"]
    texts = [(library / name).read_text("utf-8") for name in names]
    rng = random.Random(0)
    for letters in ["äöüßenrst", "абвгдежзик", "あいうえおかきく漢字語", "的一是不了人我在。、"]:
        words = ["".join(rng.choices(letters, k=rng.randint(1, 6))) for _ in range(300)]
        texts.append(
            "".join(rng.choice(words) + rng.choice([" ", " ", "", ".\n"]) for _ in range(4000))
        )
    return texts


SPLICES = [
    b"-",
    b"\n",
    b"\0",
    b"\xff",
    b"9" * 25,
    b"[",
    b"{",
    b'"',
    b"\\ud800",
    b": ",
    b"&a ",
    b"*a",
    b"!",
]
VALUES = [None, True, -1, 2**70, 1.5, "", "x", "\ud800", [], [[]], {}, {"type": 1}, {"a": None}]


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 9, 10**6])] = rng.choice(
            [b"", rng.randbytes(1), *SPLICES]
        )
    return bytes(data)


def with_another_value(rng, value):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice(VALUES)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_another_value(rng, value[key])
    return value
