import decimal
import itertools
import json
import random
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash

from bpestage.api.model import BPE
from bpestage.core.errors import InputError
from bpestage.datasets.parquet_writer import thrift
from bpestage.datasets.spec import FORMATS
from tests.corpora import real_texts
from tests.dataset_readers import read_rows, read_split, widened
from tests.support import bpestage, json_lines, refusal

EOS, PAD = 1999, ord("~")
PACKS = [None, {"length": 64, "method": "concat"}, {"length": 64, "pad": "~"}]
PACKS.append({"length": 64, "method": "best_fit"})


@pytest.fixture(scope="module")
def wide_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    BPE(widened(model._vocabulary), model._origin).save(folder)
    return folder


def some_texts(rng, n):
    words = ["the", "token", "é", "of", "中文", "x1", "\n"]
    return [" ".join(rng.choices(words, k=rng.choice([0, 1, 5, 20, 20, 150]))) for _ in range(n)]


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize(
    ("validation", "shuffle", "pack", "is_marked"),
    list(itertools.product([0, 0.3], [None, 0], PACKS, [False, True])),
)
def test_every_token_appears_exactly_once(
    project, build, model, model_folder, wide_folder, validation, shuffle, pack, is_marked
):
    rng = random.Random(repr([validation, shuffle, pack, is_marked]))
    records, files = some_texts(rng, 200), [" ".join(some_texts(rng, n)) for n in (0, 3, 40)]
    lines = project.write(
        "a.jsonl", json_lines({"text": t, "n": -i} for i, t in enumerate(records, 1))
    )
    texts = {(str(lines), i): text for i, text in enumerate(records, 1)}
    texts |= {(str(project.write(f"{i}.txt", text)), None): text for i, text in enumerate(files)}
    marks = {"begin_of_text": "^", "end_of_text": "<|eos|>", "keep": ["n"]} if is_marked else {}
    folder = build(
        *dict.fromkeys(source for source, _ in texts),
        model=rng.choice([model_folder, wide_folder]),
        **{"validation": validation, "shuffle": shuffle, "pack": pack, **marks},
    )

    described, n_dropped = json.loads((folder / "manifest.json").read_text()), 0
    for split in ["train", "validation"][: 1 + bool(validation)]:
        expected = {
            key: [ord("^")] * is_marked + model.encode(text).tolist() + [EOS] * is_marked
            for key, text in texts.items()
            if (xxhash.xxh3_64_intdigest(text.encode()) < validation * 2**64) == (split != "train")
        }
        expected = {key: ids for key, ids in expected.items() if ids or not pack}
        rows, index = read_split(folder, split)
        check_rows_match_the_index(rows, index, pack)
        found = defaultdict(list)
        for piece in sorted(index, key=lambda piece: piece["offset"]):
            ids = found[piece["source"], piece["record"]]
            assert piece["offset"] == len(ids)
            ids += piece["ids"]
        figures = described["splits"][split]
        assert (figures["documents"], figures["cuts"]) == (len(found), len(index) - len(found))
        assert figures["padding"] == sum(row["input_ids"].count(PAD) for row in rows)

        order = list(dict.fromkeys((piece["source"], piece["record"]) for piece in index))
        is_concat = pack and pack.get("method") == "concat"
        if pack and not is_concat:
            assert len(index) == sum(-(-len(ids) // 64) for ids in expected.values())
        else:
            assert (order == list(expected)[: len(order)]) == (shuffle is None)
        if is_concat:  # Only the tail that fills no row is missing.
            tail = sum(map(len, expected.values())) % 64
            assert sum(len(ids) - len(found.get(key, [])) for key, ids in expected.items()) == tail
            expected = {key: expected[key] for key in order}
            expected[order[-1]] = expected[order[-1]][: len(found[order[-1]])]
            n_dropped += tail
        assert found == expected
    assert described["dropped_tokens"] == n_dropped


def check_rows_match_the_index(rows, index, pack):
    groups = [list(pieces) for _, pieces in itertools.groupby(index, lambda piece: piece["row"])]
    assert [pieces[0]["row"] for pieces in groups] == list(range(len(rows)))
    for row, pieces in zip(rows, groups, strict=True):
        ids = [i for piece in pieces for i in piece["ids"]]
        columns = {name: [piece[name] for piece in pieces] for name in ("source", "record")}
        columns["n"] = [record and -record for record in columns["record"]]
        columns["seq_lengths"] = [piece["length"] for piece in pieces]
        padded = ids + [PAD] * (pack["length"] - len(ids) if pack and "pad" in pack else 0)
        assert row.pop("input_ids") == padded
        assert not pack or len(padded) <= pack["length"]
        assert row == {name: columns[name] if pack else columns[name][0] for name in row}
        row["input_ids"] = padded


@pytest.mark.parametrize("pack", PACKS)
def test_the_order_depends_on_the_seed_and_the_texts_alone(project, build, monkeypatch, pack):
    def ids(*sources, **settings):
        rows = read_rows(build(*sources, pack=pack, end_of_text="<|eos|>", **settings), "train")
        return [row["input_ids"] for row in rows]

    records = [{"text": text} for text in some_texts(random.Random(1), 400)]
    whole = ids(project.write("all.jsonl", json_lines(records)), shuffle=7, threads=1)
    dealt = [project.write(f"{i}.jsonl", json_lines(records[i::3][::-1])) for i in range(3)]
    monkeypatch.setattr("bpestage.datasets.documents.GROUP_BYTES", 2000)
    for module in ("api.datasets", "datasets.description"):
        monkeypatch.setattr(f"bpestage.{module}.DEFAULT_SHARD_BYTES", 9000)
    assert ids(*dealt, shuffle=7) == whole
    assert ids(*dealt, shuffle=8) != whole


def test_a_shuffle_mixes_files_and_spreads_duplicates(project, build):
    same = project.write("same.jsonl", json_lines([{"text": "again"}] * 1000))
    others = project.write("others.jsonl", json_lines({"text": str(i)} for i in range(1000)))
    rows = read_rows(build(same, others, shuffle=1), "train")
    for start in range(0, 2000, 200):
        assert 70 < sum(row["source"] == str(same) for row in rows[start : start + 200]) < 130
    places = [row["record"] for row in rows if row["source"] == str(others)]
    assert abs(np.corrcoef(places, range(1000))[0, 1]) < 0.1


def test_best_fit_pads_real_text_by_under_a_hundredth(project, build, monkeypatch):
    monkeypatch.setattr("bpestage.datasets.documents.GROUP_ROWS", 500)
    texts = [part for text in real_texts() for part in text.split("\n\n\n")]
    source = project.write("a.jsonl", json_lines({"text": text} for text in texts))
    folder = build(source, pack={"length": 512, "pad": "~"}, shuffle=1)
    train = json.loads((folder / "manifest.json").read_text())["splits"]["train"]
    assert train["rows"] > 100
    assert train["padding"] < train["tokens"] / 100


@pytest.mark.parametrize("pack", [None, {"length": 1}])
def test_kept_fields_get_one_type_across_files(project, build, pack):
    first = {"id": [1], "meta": [{"a": 1}], "tags": [[]], "when": pa.array([0], pa.date32())}
    second = {"id": [2.5], "meta": [{"b": "x", "a": 2}], "tags": [["t"]], "when": [None]}
    for name, columns in [("a", first), ("b", second)]:
        pq.write_table(pa.table({"text": [name], **columns}), project.write(f"in/{name}.pq", ""))
    rows = read_rows(build(project.folder / "in", keep=list(first), pack=pack), "train")
    kept = [[row[name][0] if pack else row[name] for name in first] for row in rows]
    day = first["when"][0].as_py()
    assert kept == [[1, {"a": 1, "b": None}, [], day], [2.5, {"a": 2, "b": "x"}, ["t"], None]]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (
            [1, "a"],
            "1.jsonl, from record 1 on: the kept field 'id' holds .*string, and elsewhere int",
        ),
        (
            [2**60 + 1, 0.5],
            "0.jsonl, from record 1 on: the kept field 'id' holds a value that is no",
        ),
        ([{}, {}], "'id' holds struct<>, which Parquet cannot store"),
        ([None, None], "no record has a value for 'id'"),
    ],
)
def test_kept_fields_that_make_no_column(project, build, ids, message):
    paths = [
        project.write(f"{i}.jsonl", json_lines([{"text": "a", "id": v}])) for i, v in enumerate(ids)
    ]
    with pytest.raises(InputError, match=message):
        build(*paths, keep=["id"])
    assert not list((project.folder / "out").iterdir())


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1_500], pa.duration("ms")),
        pa.array([1_000_000_001], pa.timestamp("ns", "Europe/Paris")),
        pa.array([decimal.Decimal("1.000000000000000000001")]),
    ],
    ids=range(3),
)
def test_a_kept_field_keeps_its_type(project, build, values):
    pq.write_table(pa.table({"text": ["a"], "v": values}), project.write("a.parquet", ""))
    kept = pq.read_table(build(project.folder / "a.parquet", keep=["v"]) / "data")["v"]
    assert kept.combine_chunks().equals(values)


@pytest.mark.parametrize("values", [[decimal.Decimal("1.000000000000000000001"), 0.5], ["a", b"b"]])
def test_kept_types_that_would_lose_something_are_refused(project, build, values):
    for i, value in enumerate(values):
        pq.write_table(pa.table({"text": ["a"], "v": [value]}), project.write(f"in/{i}.pq", ""))
    with pytest.raises(InputError, match="the kept field 'v' holds"):
        build(project.folder / "in", keep=["v"])


def test_thrift_reads_what_it_writes():
    value = {
        1: -5,
        2: True,
        3: False,
        40: [{1: thrift.I8(7)}] * 20,
        41: b"\xff",
        42: thrift.I64(2**40),
    }
    assert thrift.decode(iter(thrift.encode(value))) == value


def test_the_command_makes_files_and_folders(project, model, model_folder):
    texts = some_texts(random.Random(2), 50)
    source, out = (
        project.write("a.jsonl", json_lines({"text": t} for t in texts)),
        project.folder / "out",
    )
    encode = ["encode", model_folder, source, "--shuffle", 3, "--pack", 32, "--pad", "~", "-o"]
    bpestage(*encode, out, "--validation", 0.5, "--format", "bin")
    bpestage(*encode, out, *(word for name in FORMATS for word in ("--format", name)))
    assert not list(out.glob("validation*"))
    bpestage("verify", out)
    rows, _ = read_split(out, "train")
    for name in ("tokens.bin", "data/train-00000-of-00001.parquet"):
        single = project.folder / name.rpartition("/")[2]
        bpestage(*encode, single)
        assert single.read_bytes() == (out / name).read_bytes()
    decoded = bpestage("decode", model_folder, out / "llmc/train-00000-of-00001.bin").stdout
    assert decoded == model.decode_bytes([i for row in rows for i in row["input_ids"]])

    project.write("out/notes.txt", "mine")
    bpestage(*encode, out)
    assert (out / "notes.txt").read_text() == "mine"
    assert "name a folder" in refusal(*encode, project.folder / "a.bin", "--validation", 0.1)
    assert "need --pack" in refusal("encode", model_folder, source, "--pad", "~", "-o", out)
    assert "--shuffle applies to sources" in refusal(
        "encode", model_folder, "--text", "a", "--shuffle", 0
    )
