import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bpestage.corpus.reader import Reader
from bpestage.digests import digest_file
from bpestage.errors import InputError
from bpestage.inputs.splits import Split
from bpestage.split.splitter import Splitter

pytestmark = pytest.mark.usefixtures("tiny_batches")

TEXTS = ["first\nline", "", 'é "中" \u2028 😀\0', "long text " * 200, *map(str, range(50))]
LINES = "".join(json.dumps({"id": i, "text": t, "more": [{}]}) + "\n" for i, t in enumerate(TEXTS))
RAW_LINES = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in TEXTS)


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, row_group_size=7)
    return sink.getvalue().to_pybytes()


@pytest.fixture
def read(project):
    def read(name, content, text_field=None):
        path = str(project.write(name, content))
        reader, documents = Reader(Splitter(Split("gpt2")).cuts, text_field), []
        for batch in (pending() for pending in reader.batches([path])):
            parts = batch.documents.to_bytes()
            if batch.resumes_at:
                documents[-1] += parts.pop(0)
            documents += parts
        assert [source.digest for source in reader.sources] == [digest_file(path)]
        return documents

    return read


SAVED = {
    "clean.jsonl": LINES,
    "raw.ndjson": RAW_LINES,
    "bom.jsonl": RAW_LINES.encode("utf-8-sig"),
    "crlf.JSONL": LINES.replace("\n", "\r\n"),
    "blank.jsonl": "\n" + LINES.replace("\n", "\n \r\n"),
    "unended.jsonl": LINES.rstrip(),
    "utf16.jsonl": RAW_LINES.encode("utf-16"),
    "c4.json.gz": gzip.compress(LINES.encode()),
    "members.jsonl.gz": gzip.compress(LINES[:100].encode()) + gzip.compress(LINES[100:].encode()),
    "frames.jsonl.zst": zstd(LINES[:100].encode()) + zstd(LINES[100:].encode()),
    "strings.parquet": parquet(text=TEXTS),
    "large.parquet": parquet(text=pa.array(TEXTS, pa.large_binary())),
    "dictionary.parquet": parquet(text=pa.array(TEXTS).dictionary_encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_records_in_every_form(read, name):
    assert read(name, SAVED[name]) == [text.encode() for text in TEXTS]


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a", bytes), ("a.json", bytes), ("a.txt.gz", gzip.compress), ("a.zst", zstd)],
)
@pytest.mark.parametrize("size", [0, 1, 20, 100])
def test_a_text_file_is_one_document_as_it_is(read, name, pack, size):
    content = b"\xef\xbb\xbfcaf\xe9 ok\r\n\0 ab" * size
    assert read(name, pack(content)) == [content]


def test_text_field(read):
    assert read("a.json", '{"text": 1, "code": "x"}', "code") == [b"x"]
    assert read("a.parquet", parquet(text=[1], code=["x"]), "code") == [b"x"]


def test_a_lone_surrogate_is_kept(read):
    for escape, expected in [("\\ud800", b"\xed\xa0\x80"), ("\\udc00", b"\xed\xb0\x80")]:
        assert read("a.jsonl", f'{{"text": "{escape}"}}\n') == [expected]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (b'{"text": "cut', "not a JSON record"),
        (b'{"text": "a"} {"text": "b"}', "not a JSON record: Extra data"),
        (b'{"text":\n"a"}', "not a JSON record"),
        (b'{"content": "a"}', r"no field 'text' among \['content'\]; set `text_field`"),
        (b'{"text": null}', "the field 'text' is not a string"),
        (b'{"text": 7}', "the field 'text' is not a string"),
        (b'["text"]', "expected a JSON object"),
        (b'{"text": "caf\xe9"}', "byte 0xe9 in column 14 is not UTF-8"),
        (b'{"text": ' + b"[" * 200_000 + b"}", "the record is nested too deeply"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_record_is_named_with_its_line(read, record, message):
    with pytest.raises(InputError, match=f"a.jsonl, line {len(TEXTS) + 1}: {message}"):
        read("a.jsonl", LINES.encode() + record + b"\n" + LINES.encode())


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a.jsonl.gz", gzip.compress), ("a.txt.gz", gzip.compress), ("a.jsonl.zst", zstd)],
)
def test_an_archive_cut_anywhere_is_refused(read, name, pack):
    whole = pack(LINES.encode())
    for length in [*range(0, len(whole), 37), len(whole) - 1]:
        with pytest.raises(InputError, match=rf"{name}, line \d+: the \w+ archive"):
            read(name, whole[:length])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet(text=["a"] * 9 + [None]), ", row 10: the column 'text' is null"),
        (parquet(body=["a"]), ": no column 'text' among"),
        (parquet(text=[1]), ": column 'text' holds int64, not text"),
        (parquet(text=["a"])[:-9], ": not a readable Parquet file"),
        (parquet(piece=["a"], count=[-1]), ": column 'count' has a value out of range"),
    ],
    ids=range(5),
)
def test_broken_parquet_is_named(read, content, message):
    with pytest.raises(InputError, match=f"a.parquet{message}"):
        read("a.parquet", content)


def test_a_record_beyond_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("bpestage.corpus.batches.MAX_UNCUT_BYTES", 1000)
    with pytest.raises(InputError, match="line 4: the record is larger than the limit"):
        read("a.jsonl", LINES)
    with pytest.raises(InputError, match="row 4: larger than the limit"):
        read("a.parquet", SAVED["strings.parquet"])


@pytest.mark.parametrize("size", [1, 1000])
def test_utf16_text_gets_a_warning_that_names_it(read, size):
    with pytest.warns(UserWarning, match="notes.txt: it looks like UTF-16"):
        read("notes.txt", ("a b" * size).encode("utf-16"))
