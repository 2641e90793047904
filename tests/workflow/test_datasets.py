import json
import random
import re

import pytest

import bpestage
from bpestage.datasets.spec import FORMATS
from tests.chats import STOCK, random_chat
from tests.dataset_readers import read_rows, read_split
from tests.support import ask_peers, json_lines

pytestmark = pytest.mark.slow

FLAGS = (
    "--text-field body.text --missing-text skip --keep id"
    " --begin-of-text ^ --end-of-text <|eos|> --shuffle 7"
)


@pytest.fixture
def entry(project, model_folder):
    rng = random.Random(0)
    for file in range(2):
        records = [
            {"id": 100 * file + i, "body": {"text": " ".join(rng.choices(["a", "é", "the"], k=i))}}
            for i in range(100)
        ]
        records.insert(50, {"id": -1})
        project.write(f"data/{file}.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    return {
        "tokenizer": str(model_folder),
        "sources": "data",
        "shard_bytes": 1,
        "text_field": "body.text",
        "missing_text": "skip",
        "keep": ["id"],
        "begin_of_text": "^",
        "end_of_text": "<|eos|>",
        "validation": 0.1,
        "shuffle": 7,
    }


def test_a_trainers_datasets(project, model, model_folder, entry):
    pack = {"length": 64, "method": "best_fit", "pad": "~"}
    datasets = {"d": entry | {"formats": list(FORMATS)}, "p": entry | {"pack": pack}}
    project.configure(datasets=datasets)
    ran = project.run()
    assert (ran["encode_shard"], ran["arrange"], ran["gather"]) == (2, 2, 4)  # One a split.
    folder = project.results / "datasets/d"
    rows = {split: read_split(folder, split)[0] for split in ("train", "validation")}
    assert sorted(row["id"] for each in rows.values() for row in each) == list(range(200))
    for row in rows["train"]:
        record = (project.folder / row["source"]).read_text().splitlines()[row["record"] - 1]
        assert model.decode(row["input_ids"]) == f"^{json.loads(record)['body']['text']}<|eos|>"
    script = """
        import datasets
        loaded = [datasets.load_dataset(each, cache_dir=sys.argv[1]) for each in sys.argv[2:]]
        print(json.dumps([{name: s.to_list() for name, s in each.items()} for each in loaded]))
    """
    packed = {split: read_rows(folder.with_name("p"), split) for split in rows}
    assert ask_peers(script, project.folder / "cache", folder, folder.with_name("p")) == [
        rows,
        packed,
    ]

    flags = f"{FLAGS} --validation 0.1 --pack 64 --pad ~"
    project.command("encode", model_folder, "data", "-o", "out", *flags.split())
    assert {split: read_rows(project.folder / "out", split) for split in rows} == packed

    shown = project.command("inspect", folder, "--limit", 0).out
    assert "skipped 2 records" in shown
    assert re.search(rf"validation +{len(rows['validation'])} ", shown)
    assert re.search(r"\n +128 +\d+ +█+\n", shown)
    assert f'first row: "{model.decode(rows["train"][0]["input_ids"])}"' in shown
    assert '"^"' in project.command("inspect", folder / "llmc/train-00000-of-00002.bin").out
    assert "['data/" in project.command("inspect", next(folder.parent.glob("p/data/t*"))).out

    project.command("verify", folder)
    (folder / "validation-documents.parquet").chmod(0o644)
    (folder / "validation-documents.parquet").resolve().write_bytes(b"")
    project.write(folder / "llmc/more.bin", "")
    message = project.command("verify", folder, status=2).err
    assert "validation-documents.parquet has changed; llmc/more.bin does not belong" in message


def test_encoding_stays_cached_and_no_document_changes_sides(project, entry):
    def held_out():
        return {row["id"] for row in read_rows(project.results / "datasets/d", "validation")}

    project.configure(datasets={"d": entry})
    project.run()
    before = held_out()
    for change in [
        {"shuffle": 8, "validation": 0.2, "pack": {"length": 9}, "formats": ["parquet", "llmc"]},
        {"shuffle": None, "validation": None, "pack": {"length": 10, "pad": "~"}},
    ]:
        project.configure(datasets={"d": entry | change})
        assert set(project.run("-n")) == {"arrange", "gather", "assemble", "describe", "publish"}
    project.configure(datasets={"d": entry})
    copies = (
        (project.folder / "data/0.jsonl")
        .read_text()
        .replace('"id": -1', "")
        .replace('"id": ', '"id": 1000')
    )
    project.write("data/2.jsonl", copies)
    assert project.run()["encode_shard"] == 1
    assert held_out() == before | {int(f"1000{i}") for i in before if i < 100}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pack": {"length": 8, "method": "concat", "pad": "~"}}, "it takes no `pad`"),
        ({"pack": {"length": 8, "pad": "<nope>"}}, "pack.pad: '<nope>' is not in the vocabulary"),
        ({"pack": {"length": 1 << 21}}, "pack.length: expected a whole number from 1 to 1,048,576"),
        ({"begin_of_text": "<nope>"}, "begin_of_text: '<nope>' is not in the vocabulary"),
        ({"formats": ["bin"]}, "keep: only the format parquet has columns"),
        ({"keep": ["source"]}, "keep: the dataset has a column 'source' already"),
        ({"validation": 1}, "validation: expected a share from 0 to below 1"),
        ({"shuffle": "often"}, "shuffle: expected a whole number"),
    ],
)
def test_conflicts_are_refused_when_planning(project, entry, change, message):
    project.configure(datasets={"d": entry | change})
    assert message in project.command("status", status=2).err


_HOOK = """if True:
    import builtins, os, sys
    def open(file, mode="r", *args, real=builtins.open, **kwargs):
        is_ours = f"/{os.environ['STAGE']}/" in str(file) and ".tmp/" in str(file)
        if is_ours and mode[0] in "wa" and os.environ["FAULT"] == "kill":
            real(file, mode).write(b"half")
            os.kill(os.getpid(), 9)
        return real("/dev/full" if is_ours and mode[0] in "wa" else file, mode, *args, **kwargs)
    builtins.open = open
"""


def test_a_kill_or_a_full_disk_in_each_stage_leaves_the_next_run_right(
    project, model_folder, entry
):
    project.configure(datasets={"d": entry | {"validation": None, "sources": "data/0.jsonl"}})
    hook = project.write("hook/sitecustomize.py", _HOOK).parent
    for stage in ("encode_shard", "arrange", "gather", "assemble"):
        for fault in ("kill", "full"):
            project.env = {"PYTHONPATH": str(hook), "STAGE": stage, "FAULT": fault}
            assert stage in project.run(status=1)
            assert fault == "kill" or "No space left on device" in project.messages[0]
            assert not (project.results / "datasets/d").exists()
    project.env = {}
    assert set(project.run()) == {"assemble", "describe", "publish"}
    project.command("verify", "results/datasets/d")
    flags = f"{FLAGS} -o out"
    project.command("encode", model_folder, "data/0.jsonl", *flags.split())
    assert read_rows(project.results / "datasets/d", "train") == read_rows(
        project.folder / "out", "train"
    )


def test_empty_parts_load_and_an_empty_set_leaves_the_old_dataset(project, model_folder):
    project.write("data/a.txt", "word " * 999)
    project.write("data/b.txt", "")
    entry = {"tokenizer": str(model_folder), "sources": "data", "shard_bytes": 1, "shuffle": 0}
    project.configure(datasets={"d": entry | {"pack": {"length": 9999, "pad": "~"}}})
    project.run()
    published = project.published()
    project.configure(datasets={"d": entry | {"validation": 1e-9}})
    project.run(status=1)
    assert "the validation set would be empty: no document fell into it" in project.output
    assert project.published() == published
    script = """
        import datasets
        print(len(datasets.load_dataset(sys.argv[1], cache_dir=sys.argv[2])["train"]))
    """
    assert ask_peers(script, project.results / "datasets/d", project.folder / "cache") == 1


def test_a_blend_of_chats_encodes_again_only_for_another_template(project, chat_folder):
    rng, shares = random.Random(0), {"web": 0.8, "own": 0.2}
    for name in ("web/0", "web/1", "own/0"):
        project.write(f"{name}.jsonl", json_lines(random_chat(rng) for _ in range(50)))
    project.write("chat.jinja", STOCK["prose"])
    entry = {"tokenizer": str(chat_folder), "chat": "messages", "chat_template": "chat.jinja"}
    entry |= {
        "shard_bytes": 1,
        "pack": {"length": 999},
        "shuffle": 1,
        "formats": ["parquet", "bin"],
    }

    def run(**more):
        sources = {name: {"paths": name, "share": share} for name, share in shares.items()}
        project.configure(datasets={"d": entry | {"sources": sources} | more})
        return project.run().get("encode_shard", 0)

    assert run() == 3
    shares = {"web": 0.5, "own": 0.5}
    assert run(tokens=90_000, dedup="exact", min_tokens=20) == 0
    assert re.search(r"repeated own for [\d.]+ passes", project.output)
    flags = "--part own=own --part web=web --share own=0.5 --share web=0.5 --tokens 90000"
    flags += " --dedup exact --min-tokens 20 --chat messages --chat-template chat.jinja"
    project.command("encode", chat_folder, "-o", "out", *flags.split(), "--pack=999", "--shuffle=1")
    folder = project.results / "datasets/d"
    assert read_rows(project.folder / "out", "train") == read_rows(folder, "train")
    assert "trained  " in project.command("inspect", folder).out

    opened = bpestage.open_dataset(folder)
    project.write("chat.jinja", STOCK["chatml"])
    assert run() == 3
    assert opened[-1]["labels"].tolist() == read_rows(project.folder / "out", "train")[-1]["labels"]
