"""The audit against a plain Python count."""

import random
from collections import Counter

import pytest
import regex

from bpestage.core.arrays import Ragged
from bpestage.core.budget import Budget
from bpestage.corpus.batches import Batch, batches_of
from bpestage.training.design.audit import audit
from bpestage.training.design.census import Census
from bpestage.training.design.comments import Lexer
from bpestage.training.design.layout_yaml import read_layout
from tests import literal
from tests.support import ROOT

C_LIKE = regex.compile(
    rb"""(?sx)
      (?P<comment> //(?:\\\r?\n|(?!\r?\n).)* | /\*.*?(?:\*/|\Z) )
    | (?:u8|[uUL])?R"(?P<delimiter>[^\0- ()\\]{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)
    | [0-9]\w*(?:'\w+)*'?
    | \w+
    | "(?:\\\r\n|\\.|[^"\n])*"?
    | '(?:\\\r\n|\\.|[^'\n])*'?
    """
)
PARTS = [
    *"/*\"'\\()\n\t x",
    "//",
    "/*",
    "*/",
    "\r\n",
    "  ",
    " " * 70,
    'R"(',
    'R"x(',
    ')"',
    ')x"',
    "u8",
    "1",
    "é",
    "const",
    " int",
    "std::",
    "#include",
    "__device__",
    "readHTTPValue_v2",
    "stride",
    "\n    ",
]


def comments_in(document):
    return [match.span() for match in C_LIKE.finditer(document) if match["comment"]]


def random_documents(rng, n):
    return [
        "".join(rng.choices(rng.sample(PARTS, 10), k=rng.choice([0, 10, 300]))).encode()
        for _ in range(n)
    ]


@pytest.mark.parametrize(
    ("code", "comments"),
    [
        (b'f("// no"); // yes\r\nx', [b"// yes"]),
        (b"c = '\"'; /* yes */ d = '\\''; /*/ too */", [b"/* yes */", b"/*/ too */"]),
        (b'R"x( )" // no )x" // yes', [b"// yes"]),
        (b"n = 1'000; // it's one", [b"// it's one"]),
        (b"#error don't\n// a \\\nb\nc", [b"// a \\\nb"]),
    ],
)
def test_comments(code, comments):
    spans = Lexer().comments(Batch(Ragged.of_bytes([code]), ()))
    assert [code[start:end] for start, end in spans] == comments


def test_the_lexer_equals_its_regex():
    lexer = Lexer()
    for document in random_documents(random.Random(0), 3000):
        spans = lexer.comments(Batch(Ragged.of_bytes([document]), ()))
        assert list(map(tuple, spans.tolist())) == comments_in(document), document


def plain_figures(documents):
    figures = Counter(documents=len(documents))
    styles, runs, names, spaces = Counter(), Counter(), Counter(), Counter()
    for document in documents:
        comments = comments_in(document)
        lines = list(regex.finditer(rb"[^\n]*\n|[^\n]+", document))
        figures.update(
            bytes=len(document),
            lines=len(lines),
            comment_bytes=sum(end - start for start, end in comments),
            comment_lines=sum(
                any(a < line.end() and b >= line.start() for a, b in comments) for line in lines
            ),
            non_ascii_bytes=sum(byte > 127 for byte in document),
        )
        for indent in regex.findall(rb"(?m)^([ \t]*+)[^\r\n]", document):
            styles[
                ["none", "spaces", "tabs", "mixed"][(b" " in indent) + 2 * (b"\t" in indent)]
            ] += 1
        runs.update(str(min(len(run), 64)) for run in regex.findall(rb"  +", document))
        for name, colons in regex.findall(r"(?<!\w)([^\W\d]\w*)(::)?", document.decode()):
            names[name] += 1
            spaces[name] += bool(colons)
    stems = Counter()
    for name, count in names.items():
        for stem in regex.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name):
            stems[stem.lower()] += count

    def top(counts):
        return dict(sorted((+counts).items(), key=lambda row: (-row[1], row[0].encode()))[:30])

    return {
        **figures,
        "indentation": styles,
        "space_runs": runs,
        "identifiers": names.total(),
        "distinct_identifiers": len(names),
        "namespaces": top(spaces),
        "stems": top(Counter({stem: n for stem, n in stems.items() if len(stem) > 2})),
        "stem_hits": stems["value"] + stems["index"],
    }


def test_every_figure_equals_a_plain_count(tiny_batches):
    documents = [path.read_bytes() for path in (ROOT / "config/corpus").iterdir()]
    documents += random_documents(random.Random(1), 150)
    layout = read_layout(ROOT / "config/layouts/small.yaml")
    census = Census(layout.audited, [], Budget(), 2)
    batches = batches_of(((str(i), each) for i, each in enumerate(documents)), lambda: census.cuts)
    figures, rows = audit(layout, *census.take(batches), {b" int"}.__contains__)

    expected = plain_figures(documents)
    assert {key: figures[key] for key in expected} == expected
    pretokens = [
        Counter(
            pretoken.decode().removeprefix(" ").removesuffix("::")
            for pretoken in literal.split(each, census.pattern)
        )
        for each in documents
    ]
    for row in rows:
        assert row.count == sum(each[row.token] for each in pretokens)
        assert row.documents == sum(row.token in each for each in pretokens)
    assert [row.token for row in rows if row.learned_anyway] == ["int"]
    assert [row.token for row in rows if row.verdict == "drop"] == ["__shared__", "stride"]
    assert figures["domain_hits"] == sum(row.count for row in rows[-3:])
    assert figures["occurring_share"] == (len(rows) - 1) / len(rows)
    assert "readHTTPValue_v2" in [row["token"] for row in figures["suggestions"]]
