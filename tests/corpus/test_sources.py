import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bpestage.core.errors import InputError
from bpestage.corpus import streams
from bpestage.corpus.options import Reading
from bpestage.corpus.reader import Reader
from bpestage.corpus.source_digests import digest_source
from bpestage.corpus.sources import Source
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split
from bpestage.text.splitting.splitter import Splitter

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


def long_zstd(data):
    """As from a pipe, where the size is not known and the window stays at its widest."""
    packer = streams.zstd.ZstdCompressor(options={streams.zstd.CompressionParameter.window_log: 31})
    return packer.compress(data) + packer.flush()


def arrow(new):
    sink, table = pa.BufferOutputStream(), pa.table({"id": range(len(TEXTS)), "text": TEXTS})
    with new(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=7)
    return sink.getvalue().to_pybytes()


def tar(files):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return sink.getvalue()


def zipped(files):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def delimited(delimiter):
    sink = io.StringIO()
    csv.writer(sink, delimiter=delimiter).writerows([["id", "text"], *enumerate(TEXTS)])
    return sink.getvalue()


@pytest.fixture
def read(project):
    def read(name, content, text_field=None, **filters):
        path = str(project.write(name, content))
        reader, documents = (
            Reader(
                Splitter(Pipeline(split=Split("gpt2"))).cuts,
                Reading(text_field=text_field, **filters),
            ),
            [],
        )
        for batch in reader.batches([Source(path, len(content))]):
            parts = batch.documents.to_bytes()
            if batch.resumes_at:
                documents[-1] += parts.pop(0)
            documents += parts
        assert [source.digest for source in reader.sources] == [digest_source(path)]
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
    "padded.jsonl.gzip": gzip.compress(LINES.encode()) + bytes(1000),
    "long.jsonl.zst": long_zstd(LINES.encode()),
    "streams.jsonl.bz2": bz2.compress(LINES[:100].encode()) + bz2.compress(LINES[100:].encode()),
    "padded.jsonl.xz": lzma.compress(LINES[:9].encode())
    + bytes(8)
    + lzma.compress(LINES[9:].encode()),
    "a.jsonl.lz4": pa.compress(LINES.encode(), "lz4", asbytes=True),
    "a.jsonl.00": LINES,
    "a.jsonl.00.gz": gzip.compress(LINES.encode()),
    "a.jsonl.part1.gz": gzip.compress(LINES.encode()),
    "a.jsonl-00000-of-00002": LINES,
    "a.jsonl.gz-00000-of-00002": gzip.compress(LINES.encode()),
    "a.jsonl.lzma": lzma.compress(LINES.encode(), lzma.FORMAT_ALONE),
    "a.jsonl.br": pa.compress(LINES.encode(), "brotli", asbytes=True),
    "a.tar.gz": gzip.compress(tar({"./d/a.jsonl": LINES.encode(), "d/._a.jsonl": b"\0"})),
    "a.tgz": gzip.compress(tar({"a.parquet": parquet(text=TEXTS)})),
    "a.zip": zipped({"d/": "", "d/a.jsonl.gz": gzip.compress(LINES.encode())}),
    "file.arrow": arrow(pa.ipc.new_file),
    "stream.arrow": arrow(pa.ipc.new_stream),
    "a.pq": parquet(text=TEXTS),
    "inside.parquet.gzip": parquet(text=TEXTS),
    "outside.parquet.gz": gzip.compress(parquet(text=TEXTS)),
    "strings.parquet": parquet(text=TEXTS),
    "large.parquet": parquet(text=pa.array(TEXTS, pa.large_binary())),
    "dictionary.parquet": parquet(text=pa.array(TEXTS).dictionary_encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_records_in_every_form(read, name):
    assert read(name, SAVED[name]) == [text.encode() for text in TEXTS]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a", bytes),
        ("a.json", bytes),
        ("a.csv", bytes),
        ("breton.br", bytes),
        ("a.txt.gz", gzip.compress),
        ("a.zst", zstd),
        ("a.xz", lzma.compress),
        ("a.bz2", bz2.compress),
        ("a.zip", lambda data: zipped({"a": data})),
    ],
)
@pytest.mark.parametrize("size", [0, 1, 20, 100])
def test_a_text_file_is_one_document_as_it_is(read, name, pack, size):
    content = b"caf\xe9 ok\r\n\0 ab\xef\xbb\xbf" * size
    assert read(name, pack(content), include=("a",)) == [content]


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
        (b'{"text": 12}', "the field 'text' is not a string: 12$"),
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
    [
        ("a.jsonl.gz", gzip.compress),
        ("a.txt.gz", gzip.compress),
        ("a.jsonl.zst", zstd),
        ("a.xz", lzma.compress),
        ("a.bz2", bz2.compress),
        ("a.lzma", lambda data: lzma.compress(data, lzma.FORMAT_ALONE)),
        ("a.txt.br", lambda data: pa.compress(data, "brotli", asbytes=True)),
    ],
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
    with pytest.raises(InputError, match=r"a.csv, line \d: the row is larger than the limit"):
        read("a.csv", delimited(","), "text")
    with pytest.raises(InputError, match="row 4: larger than the limit"):
        read("a.parquet", SAVED["strings.parquet"])


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_with_a_bom_reads_as_the_clean_file_does(read, encoding, size):
    text = "a é 😀\r\n" * size
    saved = ("\ufeff" + text).encode(encoding)
    assert read("a.txt", saved) == read("a.gz", gzip.compress(saved)) == [text.encode()]
    assert read("a.tar", tar({"a.txt": saved})) == [text.encode()]


WITH_A_FIELD = {
    "a.csv": delimited(","),
    "excel.csv": (delimited(";") + ";\r\n\r\n").encode("utf-8-sig"),
    "title.csv": "Export of 2 May\n\n" + delimited(",").replace("text", "Text", 1),
    "stated.csv": "sep=|\r\n" + delimited("|"),
    "excel.tsv": delimited("\t").encode("utf-16"),
    "a.tsv.gz": gzip.compress(delimited("\t").encode()),
    "dump.zst": zstd(LINES.encode()),
}


@pytest.mark.parametrize("name", WITH_A_FIELD)
def test_a_field_makes_records_of_these(read, name):
    found = read(name, WITH_A_FIELD[name], "text", quoting="csv" if ".tsv" in name else None)
    assert found == [text.encode() for text in TEXTS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,body\n1,a\n", r"line 1: no column 'text' among \['id', 'body'\]"),
        ("1,a\nid,text\n2,b\n", "line 2: this looks like the header, but '1,a' above it"),
        ("text,text\na,b\n", "line 1: two columns are named"),
        ('id,text\n1,"a\nb"\n2,c,d\n', "line 4: the row has 3 fields, and the header 2"),
        ('id,text\n1,a\n2,"cut', "line 3: not a valid row"),
        (b"id,text\n1,caf\xe9\n", "line 2: byte 0xe9 is not UTF-8"),
    ],
)
def test_a_broken_csv_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=f"a.csv, {message}"):
        read("a.csv", content, "text")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.txt",
            gzip.compress(b"text"),
            "says text, but its content is gzip; end its name in .gz",
        ),
        ("a.jsonl", parquet(text=["a"]), "says JSON Lines, but its content is Parquet"),
        ("a.gz", zstd(b"text"), "says gzip, but its content is zstd"),
        ("a.txt.xz", b"already unpacked", "says xz, but its content is not"),
        ("a.txt.gz", gzip.compress(tar({"a": b"a"})), "says text, but its content is tar"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c\0\4", "content is 7z; unpack it"),
        ("part-00000", LINES, "holds JSON records with the field 'text'"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\noid", "a Git LFS pointer"),
        ("a.txt", "version https://git-lfs.github.com/spec/v1\noid", "a Git LFS pointer"),
        ("a.txt.xz", lzma.compress(b"a") + b"damaged second stream", "cut short or damaged"),
        ("a.txt.bz2", bz2.compress(b"a") + b"damaged second stream", "cut short or damaged"),
        ("a.txt.zst", zstd(b"a") + b"damaged second frame", "cut short or damaged"),
        ("a.tar", tar({"a.jsonl": b""}) + tar({"b": b"b"}), "more data follows the end"),
    ],
    ids=range(13),
)
def test_a_name_and_a_content_that_disagree(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content, "text")


@pytest.mark.parametrize("name", ["a.tar", "a.zip", "file.arrow", "stream.arrow"])
def test_a_container_cut_anywhere_is_refused(read, name):
    whole = SAVED.get(name) or tar({"a": b"a" * 600, "b": b"b" * 600})[:3584]
    for length in range(0, len(whole), 64 if name == "a.tar" else 8):
        with pytest.raises(InputError, match=name):
            read(name, whole[:length])


@pytest.mark.parametrize(("name", "pack"), [("a.tar", tar), ("a.zip", zipped)])
def test_an_archive_is_filtered_as_a_folder_is(read, name, pack):
    archive = pack({"a.h": b"a", "logo.png": b"\x89PNG\r\n", "id_rsa": b"k", "test/b.h": b"b"})
    assert read(name, archive, include=("*.h",), exclude=("test",)) == [b"a"]
    assert read(name, archive) == [b"a", b"b"]


def test_a_message_escapes_the_control_characters_of_a_name(read):
    with pytest.raises(InputError, match=r"a\\n\\x1b\[2J.jsonl, line 1"):
        read("a\n\x1b[2J.jsonl", "{")


@pytest.mark.parametrize(
    "texts",
    [
        ['"Hi" she said', '"Hi"'],
        ["plain", '"never closed', "next"],
        ['"opens', 'a 5" disk', 'closes"'],
        ['a 5" disk', *["filler " * 999] * 200, '"opens', 'closes"'],
    ],
    ids=range(4),
)
def test_the_quotes_of_a_bare_tsv_are_text(read, recwarn, texts):
    content = "id\ttext\r\n" + "".join(f"{i}\t{text}\r\n" for i, text in enumerate(texts))
    assert read("a.tsv", content, "text", quoting="none") == [text.encode() for text in texts]
    assert not recwarn


def test_a_tsv_whose_quotes_could_be_either_must_state_its_quoting(read):
    content = 'id\ttext\n0\ta\n1\t"b\n\n2\tc"\n'
    with pytest.raises(InputError, match=r"a.tsv, line 3: .*`quoting: none`.*`quoting: csv`"):
        read("a.tsv", content, "text")
    assert read("a.tsv", content, "text", quoting="none") == [b"a", b'"b', b'c"']
    assert read("a.tsv", content, "text", quoting="csv") == [b"a", b"b\n\n2\tc"]
    assert read("a.tsv", '"id"\t"text"\n1\t"hi"\n', "text") == [b"hi"]
    assert read("a.tsv", 'id\ttext\n1\ta 5" disk\n2\t"Hi" she said\n', "text")[0] == b'a 5" disk'


@pytest.mark.parametrize("header", ["id, text", '"id", "text"'])
def test_spaces_after_a_csvs_delimiters_and_on_a_line_of_their_own(read, header):
    assert read("a.csv", f'{header}\n1, a\n  \n2, "b, c"\n', "text") == [b"a", b"b, c"]
    assert read("a.csv", "id,text\n1, a\n \t\n", "text") == [b" a"]


def test_filters_reach_nested_archives_and_may_empty_one(read):
    archive = zipped({"in.tar": tar({"a.h": b"a", "b.c": b"b"}), "c.zip": zipped({"c.c": b"c"})})
    for filters in [{"include": ("*.h",)}, {"exclude": ("*.c",)}]:
        assert read("a.zip", archive, **filters) == [b"a"]
    assert read("lib/a.zip", archive, include=("lib",)) == [b"c", b"a", b"b"]
    with pytest.raises(InputError, match=r"a\.tar: holds no files"):
        read("a.tar", tar({".hidden": b"a"}))


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_a_link_in_a_tar_is_an_error(read, kind):
    link = tarfile.TarInfo("b")
    link.type, link.linkname = kind, "a"
    archive = tar({"a": b"a"})[:1024] + link.tobuf() + bytes(1024)
    with pytest.raises(InputError, match=r"a.tar/b: .*link"):
        read("a.tar", archive)
    assert read("a.tar", archive, exclude=("b",)) == [b"a"]


def test_a_jar_among_code_is_a_stray(read):
    jar = zipped({"A.class": b"a"})
    assert read("a.tar", tar({"A.java": b"a", "lib.jar": jar})) == [b"a"]
