"""Nested fields, kept fields and skipping, in every format."""

import csv
import gzip
import io
import json
import random
import tracemalloc
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bpestage
from bpestage.core.errors import InputError
from bpestage.corpus import batches, json_lines
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.reader import Reader
from tests.support import ask_peers

RECORDS = [
    {
        "id": 2**60 + i,
        "day": "2020-01-02",
        "title": f"title {i}",
        "body": None if i % 7 == 3 else {"text": None if 20 <= i < 40 else f'é "{i}"\n' * i + "."},
    }
    for i in range(60)
]
WITH_TEXT = [(n, each) for n, each in enumerate(RECORDS, 1) if (each["body"] or {}).get("text")]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(table, sink, **options)
    return sink.getvalue()


def arrow(table):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def batches_in(paths, **settings):
    reading = Reading.among(settings)
    found = list_corpus(paths, reading).sources
    return Reader(np.ones((256, 256), bool), reading).batches(found)


def texts_in(found):
    return [text for batch in found for text in batch.documents.to_bytes()]


def kept_in(found):
    return pa.concat_tables([batch.kept for batch in found], promote_options="permissive")


@pytest.fixture(params=[1, 300, 1 << 20])
def read(request, project, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", request.param + 16)
    return lambda name, content, **keys: list(batches_in(project.write(name, content), **keys))


SAVED = {
    "a.jsonl": lines(RECORDS),
    "spaced.jsonl": lines(RECORDS).replace("\n", " \n"),
    "a.json": json.dumps(RECORDS),
    "pretty.json": json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16.json": ("\n" + json.dumps(RECORDS, ensure_ascii=False)).encode("utf-16"),
    "a.json.gz": gzip.compress(json.dumps(RECORDS).encode()),
    "a.parquet": parquet(pa.Table.from_pylist(RECORDS), row_group_size=9),
    "a.arrow": arrow(pa.Table.from_pylist(RECORDS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same(read, name):
    keys = {"text_field": ["title", "body.text"], "keep": ["id", "body.text", "day", "no.such"]}
    found = read(name, SAVED[name], missing_text="skip", **keys)
    assert texts_in(found) == [
        f"{r['title']}\n\n{r['body']['text']}".encode() for _, r in WITH_TEXT
    ]
    assert [number for batch in found for number in batch.records] == [n for n, _ in WITH_TEXT]
    assert sum(len(batch.skipped) for batch in found) == len(RECORDS) - len(WITH_TEXT)
    assert all(len(batch.kept) == len(batch.documents) for batch in found)
    assert kept_in(found).column_names == keys["keep"]
    assert kept_in(found).to_pylist() == [
        {"id": r["id"], "body.text": r["body"]["text"], "day": r["day"], "no.such": None}
        for _, r in WITH_TEXT
    ]
    with pytest.raises(InputError, match=rf"{name}, \w+ 4: .*'body.text'.*`missing_text: skip`"):
        read(name, SAVED[name], **keys)
    with pytest.raises(InputError, match=rf"{name}: no (record has text in|column) 'body.txet'"):
        read(name, SAVED[name], text_field="body.txet", missing_text="skip")


def test_the_quick_parser_takes_nested_and_kept_fields(project, monkeypatch):
    monkeypatch.setattr(json_lines, "_record", None)
    path = project.write("a.jsonl", SAVED["a.jsonl"])
    found = batches_in(path, text_field="body.text", keep=["id", "day"], missing_text="skip")
    assert len(texts_in(found)) == len(WITH_TEXT)


def test_a_csv_keeps_strings_and_skips_empty_cells(read):
    sink = io.StringIO()
    csv.writer(sink).writerows([["id", "text"], ["007", "a\nb"], ["8", ""], ["", "c"]])
    found = read("a.csv", sink.getvalue(), keep=["id", "url"], missing_text="skip")
    assert texts_in(found) == [b"a\nb", b"c"]
    assert kept_in(found).to_pydict() == {"id": ["007", ""], "url": [None, None]}
    assert [number for batch in found for number in batch.records] == [2, 5]
    assert sum(len(batch.skipped) for batch in found) == 1
    assert texts_in(read("a.csv", sink.getvalue(), keep="id")) == [b"a\nb", b"", b"c"]


def test_records_that_only_a_carriage_return_parts_are_refused(read):
    with pytest.raises(InputError, match="line 1: not a JSON record: Extra data"):
        read("a.jsonl", '{"text": "a"}\r{"text": "b"}')


def test_a_key_with_a_dot_wins(read):
    both = {"a.b": "key", "a": {"b": "nested"}}
    for name, content in [
        ("a.jsonl", lines([both])),
        ("a.parquet", parquet(pa.Table.from_pylist([both]))),
    ]:
        assert texts_in(read(name, content, text_field="a.b")) == [b"key"]
    mixed = lines([both, {"a": {"b": "nested"}}])
    assert texts_in(read("a.jsonl", mixed, text_field="a.b")) == [b"key", b"nested"]


@pytest.mark.parametrize(
    "values",
    [
        [None, None, 2**63 - 1, None, -(2**63)],
        [0.1, 2, None, 1e300],
        [None, True, False],
        ["2020-01-02", None, "1"],
        [[], None, [1, None], [2]],
        [{"a": None}, {"a": ["x"]}, None],
    ],
    ids=range(6),
)
def test_kept_values_do_not_depend_on_batches(read, values):
    records = [{"text": "a", "v": value} for value in values]
    for name, content in [("a.jsonl", lines(records)), ("a.json", json.dumps(records))]:
        assert kept_in(read(name, content, keep="v"))["v"].to_pylist() == values


@pytest.mark.parametrize(
    "values",
    [[1, "a"], [0.5, True], [0.5, 2**60 + 1], [1, 2**64], [["a"], "bc"], ["a", "\udc00"]],
    ids=range(6),
)
def test_what_no_column_holds_is_refused(project, values):
    path = project.write("a.jsonl", lines({"text": "a", "v": value} for value in values))
    with pytest.raises(InputError, match=r"a.jsonl, line 2: cannot keep .* of the field 'v'"):
        list(batches_in(path, keep="v"))


@pytest.mark.parametrize(("name", "save"), [("a.parquet", parquet), ("a.arrow", arrow)])
def test_kept_columns_have_plain_types(read, name, save):
    words = [f"word {i % 5}" for i in range(150)]
    ids = [uuid.UUID(int=i).bytes for i in range(150)]
    tags = [[word] * (i % 3) if i % 4 else None for i, word in enumerate(words)]
    columns = {
        "text": pa.array(words).dictionary_encode(),
        "view": pa.array(words, pa.string_view()),
        "id": pa.array(ids, pa.binary(16)).cast(pa.uuid()),
        "tags": pa.array(tags, pa.list_(pa.dictionary(pa.int32(), pa.string()))),
        "views": pa.array(tags, pa.list_view(pa.string())),
    }
    kept = kept_in(read(name, save(pa.table(columns)), keep=list(columns)))
    assert list(kept.to_pydict().values()) == [words, words, ids, tags, tags]
    strings = pa.list_(pa.string())
    assert kept.schema.types == [pa.string(), pa.large_string(), pa.binary(16), strings, strings]


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_repeated_values_are_decoded_a_batch_at_a_time(project, name):
    texts = pa.DictionaryArray.from_arrays([0, 1] * 2000, ["a" * 24_000, "b" * 24_000])
    table = pa.table({"text": texts})
    content = arrow(table) if name == "a.arrow" else parquet(table, store_schema=False)
    before, total = pa.total_allocated_bytes(), 0
    for batch in batches_in(project.write(name, content)):
        assert pa.total_allocated_bytes() - before < 16 << 20
        total += len(batch.documents.values)
    assert total == 4000 * 24_000


@pytest.mark.parametrize("key", [{"keep": "id"}, {"missing_text": "skip"}])
def test_keys_of_records_need_records(project, key):
    with pytest.raises(InputError, match=f"{next(iter(key))}: no source has fields"):
        batches_in(project.write("a.txt", "a"), **key)
    assert texts_in(batches_in(project.write("a.json", '[{"text": "a"}]'), **key)) == [b"a"]


def test_an_array_reads_as_its_lines_do(read):
    rng = random.Random(0)
    letters = ["\ud800", "😀", "\\", '"', "]", ",", "\n", "a" * 30]
    others = [float("-inf"), float("nan"), 10**30, -1.5e-300, None, [[{}]], False]
    records = [
        {"x": rng.choice(others), "text": "".join(rng.choices(letters, k=rng.randrange(9)))}
        for _ in range(300)
    ]
    expected = [record["text"].encode(errors="surrogatepass") for record in records]
    assert texts_in(read("a.json", json.dumps(records), text_field="text")) == expected
    assert texts_in(read("a.jsonl", lines(records))) == expected
    assert read("a.json", " [\n] ", text_field="text") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"text": "a"},\n{"text": b}]', r"record 2: not a valid JSON array: .* \(line 2\)"),
        ('[{"text": "a"} {"text": "b"}]', "record 1: .*expected ',' or ']', found '{'"),
        ('[{"text": "a"}]\n[{"text": "b"}]', "record 1: .*more follows the end"),
        ('[{"text": "a"},]', "record 2: not a valid JSON array"),
        ('[{"text": "a"}, "b"]', "record 2: expected a JSON object"),
        ('[{"text": 1}]', "record 1: the field 'text' is not a string"),
        (b'[{"text": "a"},\n{"text": "\xe9"}]', "line 2: byte 0xe9 is not UTF-8"),
    ],
)
def test_a_broken_array_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=f"a.json, {message}"):
        read("a.json", content, missing_text="skip")


def test_an_array_cut_anywhere_is_refused(read):
    whole = json.dumps(RECORDS[:2], indent=1)
    for length in range(1, len(whole)):
        with pytest.raises(InputError, match=r"a.json, record \d: not a valid JSON array"):
            read("a.json", whole[:length], text_field="title")


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.slow
def test_an_unread_field_is_not_built(project, name):
    record = '{"junk": [' + "{}," * (4 << 20) + '{}], "text": "a"}'
    path = project.write(name, record if name == "a.jsonl" else f"[{record}]")
    tracemalloc.start()
    try:
        assert texts_in(batches_in(path, text_field="text")) == [b"a"]
        assert tracemalloc.get_traced_memory()[1] < 10 * len(record)
    finally:
        tracemalloc.stop()


def test_a_kept_list_that_nests_too_deeply_is_refused(project):
    path = project.write("a.jsonl", '{"text": "a", "v": ' + "[" * 200 + "]" * 200 + "}")
    with pytest.raises(InputError, match=r"a.jsonl, line 1: .*'v'"):
        list(batches_in(path, keep="v"))


def test_an_array_is_streamed(project):
    path = project.write("a.json", json.dumps([{"text": "a" * 10_000}] * 4000))
    tracemalloc.start()
    try:
        assert sum(len(batch.documents) for batch in batches_in(path, text_field="text")) == 4000
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_the_folders_of_save_to_disk(project, recwarn):
    script = """
        from datasets import Dataset, DatasetDict, disable_progress_bars, load_from_disk
        disable_progress_bars()
        data = Dataset.from_list([{"body": {"text": str(i)}} for i in range(9)])
        data.save_to_disk(sys.argv[1] + "/one", num_shards=3)
        load_from_disk(sys.argv[1] + "/one").map(lambda row: row)
        DatasetDict(train=data, test=data.select([7])).save_to_disk(sys.argv[1] + "/two")
        print(0)
    """
    ask_peers(script, project.folder)
    one, two = project.folder / "one", project.folder / "two"
    assert list(one.glob("cache-*.arrow"))

    def read(path, **keys):
        return b"".join(texts_in(batches_in(path, text_field="body.text", **keys)))

    assert read(one) == read(one, include="*.arrow") == read(one / "*") == b"012345678"
    assert read(two / "train") == read(two, exclude="test") == b"012345678"
    state = json.loads((one / "state.json").read_text())
    state["_data_files"].reverse()
    project.write("one/state.json", json.dumps(state))
    assert read(one) == b"678345012"
    assert not recwarn
    with pytest.raises(InputError, match=r"two: it holds the splits train and test.*two/train$"):
        read(two)
    (one / "data-00001-of-00003.arrow").unlink()
    with pytest.raises(InputError, match=r"00001-of-00003.arrow: it is missing, though .*state"):
        read(one)


def test_every_door_counts_skipped_records_alike(project):
    for name in ("a.json", "a.parquet"):
        project.write(f"data/{name}", SAVED[name])
    keys = {"text_field": ["title", "body.text"], "missing_text": "skip", "vocab_size": 270}
    project.configure(tokenizers={"t": {"corpus": "data", "shard_bytes": 1, **keys}})
    assert project.run()["count"] == 2
    flags = ["--text-field", "title", "--text-field", "body.text", "--missing-text", "skip"]
    project.command("train", "data", "--vocab-size", 270, "-o", "command", *flags)
    bpestage.train(project.folder / "data", **keys).save(project.folder / "api")
    manifest, *others = (
        (project.folder / name / "manifest.json").read_text()
        for name in ("results/tokenizers/t", "command", "api")
    )
    assert others == [manifest] * 2
    assert json.loads(manifest)["corpus"]["skipped"] == 2 * (len(RECORDS) - len(WITH_TEXT))
