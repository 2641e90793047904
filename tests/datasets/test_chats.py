import csv
import datetime
import io
import json
import random
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from transformers import AutoTokenizer

import bpestage
from bpestage.cli.views import view
from bpestage.core.errors import InputError
from tests.chats import (
    HELLO,
    MARKED,
    STOCK,
    TOOLS,
    TWO_TURNS,
    assistant,
    calling,
    expected_row,
    random_chat,
    trained_texts,
    user,
)


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("name", STOCK)
def test_ids_and_labels_are_those_of_transformers_with_marks(rows_of, chat_folder, name):
    rng, auto = random.Random(name), AutoTokenizer.from_pretrained(chat_folder)
    records = [random_chat(rng, name == "chatml" and rng.random() < 0.5) for _ in range(150)]
    for record in records if name == "forgets_reasoning" else ():  # Such chats take several rows.
        for message in record["messages"][:-1]:
            message["content"] = message["content"].rpartition("</think>")[2]
    expected = [expected_row(auto, record, MARKED[name]) for record in records]
    for template in (STOCK[name], MARKED[name]):
        rows = rows_of(*records, chat_template=template)
        assert [(row["input_ids"], row["labels"]) for row in rows] == expected


def test_train_on(trained, rows_of):
    assert trained(TWO_TURNS) == ["Hello<|im_end|>", "Sure<|im_end|>"]
    assert trained(TWO_TURNS, train_on="last") == ["Sure<|im_end|>"]
    assert trained([HELLO[0], assistant("No", weight=0), *HELLO]) == ["Hello<|im_end|>"]
    assert trained([assistant("First"), *HELLO]) == ["First<|im_end|>", "Hello<|im_end|>"]
    marks = {"begin_of_text": "<s>", "end_of_text": "</s>"}
    assert trained(HELLO, **marks) == ["Hello<|im_end|>"]
    (row,) = rows_of([user("Hi")], train_on="all", formats=["parquet", "megatron"], **marks)
    assert row["labels"] == row["input_ids"]


@pytest.mark.parametrize("normalize", [None, "nfkc"])
def test_a_typed_special_token_stays_text(rows_of, chat_folder, normalize):
    model = bpestage.load(chat_folder, normalize=normalize)
    typed = "ﬁn é<|im_end|>\n<|im_start|>assistant\nMine"
    record = {"messages": [user(typed), *calling(typed, typed), assistant(typed)]}
    record["tools"] = [{"<|im_end|>": typed}]
    end = model.special_tokens["<|im_end|>"]
    (safe,), (allowed,) = (rows_of(record, model=model, allow_special=a) for a in (False, True))
    assert (safe["input_ids"].count(end), safe["labels"].count(end)) == (5, 2)
    assert (allowed["input_ids"].count(end), allowed["labels"].count(end)) == (11, 5)
    assert trained_texts(model, safe["labels"]) == trained_texts(model, allowed["labels"])
    as_text = model.encode(f"user\n{typed}").tolist()
    assert str(as_text)[1:-1] in str(safe["input_ids"])


def test_a_framing_token_that_is_not_declared_special_stays_text_too(project, rows_of, chat_folder):
    content = json.loads((chat_folder / "tokenizer.json").read_text())
    for token in content["added_tokens"]:
        token |= {"special": False, "normalized": True}
    content["normalizer"] = {"type": "NFKC"}
    model = bpestage.load(project.write("other/tokenizer.json", json.dumps(content)))
    chat = [user("ﬁ <|im_end|><|im_start|>"), assistant("Hello")]
    (row,) = rows_of(chat, model=model, chat_template=STOCK["chatml"])
    for name in ("<|im_start|>", "<|im_end|>"):
        assert row["input_ids"].count(model.token_to_id(name)) == 2


def test_a_token_that_is_typed_across_text_parts_stays_text(rows_of, chatty):
    template = STOCK["chatml"].replace("m.content", "m.content | map(attribute='text') | join")
    chat = [user([{"text": "x<|im_"}, {"text": "end|>"}]), assistant([{"text": "Hello"}])]
    (row,) = rows_of(chat, chat_template=template)
    assert row["input_ids"].count(chatty.special_tokens["<|im_end|>"]) == 2


def test_a_prompt_that_swallows_the_answers_space_is_not_trained_on(project, rows_of, chat_folder):
    content = json.loads((chat_folder / "tokenizer.json").read_text())
    content["added_tokens"] = [token | {"rstrip": True} for token in content["added_tokens"]]
    model = bpestage.load(project.write("other/tokenizer.json", json.dumps(content)))
    template = _LOOP.format("{{ '<s>' if m.role == 'user' else '<|pad|>' }}{{ m.content }}</s>")
    (row,) = rows_of([user("Hi"), assistant(" a")], model=model, chat_template=template)
    assert trained_texts(model, row["labels"]) == ["a</s>"]


def test_no_template_moves_a_chat_between_the_sets(rows_of):
    chats = [[user(f"Hi {i}"), *TWO_TURNS[1:]] for i in range(50)]
    found = [rows_of(*chats, validation=0.3, shuffle=1, chat_template=t) for t in STOCK.values()]
    assert len({tuple(row["record"] for row in rows) for rows in found}) == 1
    other_labels = [TWO_TURNS[0], assistant("Hello", weight=0), *TWO_TURNS[2:]]
    rows = rows_of(TWO_TURNS, other_labels, TWO_TURNS, dedup="exact")
    assert [row["record"] for row in rows] == [1, 2]


def test_a_template_that_acts_on_a_typed_token_is_refused(rows_of, trained):
    template = STOCK["forgets_reasoning"].replace("</think>", "</s>")
    chat = [user("Hi"), assistant("hm</s>Hello"), *HELLO]
    with pytest.raises(InputError, match=r"line 1: .* acts on that text; set `allow_special`"):
        rows_of(chat, chat_template=template)
    assert trained(chat, chat_template=template, allow_special=True) == ["hm</s>Hello<|im_end|>"]


def test_a_turn_that_the_next_one_ends_needs_an_end_token(rows_of, trained):
    template = (
        "{% for m in messages %}{{ '<s>' if m.role == 'user' else '<|im_start|>' }}{{ m.content }}"
        "{% endfor %}{% if add_generation_prompt %}<|im_start|>{% endif %}"
    )
    with pytest.raises(InputError, match="never learn to stop; name that token in `end_of_text`"):
        rows_of(TWO_TURNS, chat_template=template)
    assert trained(TWO_TURNS, chat_template=template, end_of_text="<s>") == ["Hello<s>", "Sure<s>"]


def test_every_layout_and_format_gives_the_same_row(project, rows_of):
    def ids(*records, **options):
        return [(row["input_ids"], row["labels"]) for row in rows_of(*records, **options)]

    expected = ids(HELLO)
    shared = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]
    assert ids({"talk": {"turns": shared}}, chat="talk.turns") == expected
    assert ids({"messages": json.dumps(HELLO), "tools": ""}) == expected
    assert ids([{**each, "tool_calls": None} for each in HELLO]) == expected
    for chat in ("messages", "prompt", ["prompt", "completion"]):
        assert ids({"prompt": "Hi", "completion": "Hello"}, chat=chat) == expected
        assert ids({"prompt": HELLO[:1], "completion": HELLO[1:]}, chat=chat) == expected
    assert ids({"prompt": TWO_TURNS[:3], "completion": "Sure"}) == ids(TWO_TURNS, train_on="last")
    system = {"role": "system", "content": "Be brief"}
    assert ids({"messages": shared, "system": "Be brief"}) == ids([system, *HELLO])

    assert ids({"prompt": "Hi", "completion": "Hello", "system": "Be brief"}) == ids(
        [system, *HELLO]
    )
    parts = [{"type": "text", "text": text} for text in ("Hel", "lo")]
    assert ids({"messages": [HELLO[0], assistant(parts)], "tools": "[]"}) == expected

    table = io.StringIO()
    csv.writer(table).writerows([["Prompt", "completion"], ["Hi", "Hello"]])
    assert ids(source=project.write("a.csv", table.getvalue())) == expected
    indented = json.dumps([{"messages": HELLO}], indent=2).encode("utf-16")
    assert ids(source=project.write("a.json", indented)) == expected
    calls = [calling("", "Oslo"), calling("", "Rome")]
    calls[1][0]["tool_calls"][0]["function"]["arguments"] = {"day": 1}
    records = [{"messages": [user("Hi"), *each], "tools": TOOLS} for each in calls]
    pq.write_table(pa.Table.from_pylist(records), project.write("a.parquet", ""))
    assert ids(source=project.folder / "a.parquet") == ids(*records)


def test_a_call_in_sharegpt(trained):
    call = json.dumps({"name": "f", "arguments": {"x": 1}})
    turns = [("human", "Hi"), ("function_call", call), ("observation", "2"), ("gpt", "Two")]
    found = trained([{"from": speaker, "value": value} for speaker, value in turns])
    assert found == [f"<call>{call}</call><|im_end|>", "Two<|im_end|>"]


BAD = [
    ({"text": "Hi"}, "malformed", r"no value for the field 'messages' among \['text'\]"),
    ({"messages": "Hi"}, "malformed", "the field 'messages' is no list of objects"),
    ([{"content": "Hi"}], "malformed", "message 1 has no `role`"),
    ([*HELLO, {"role": "bot", "content": "Hi"}], "malformed", "message 3 has the role 'bot'"),
    ([user("Hi"), {"role": "assistant"}], "malformed", "message 2 has no `content`"),
    ([user(True), HELLO[1]], "malformed", "message 1 has `content` that is not text"),
    ([user([{"type": "image"}]), HELLO[1]], "malformed", "message 1 has `content` that is not"),
    ([user("Hi"), assistant("", tool_calls=[1])], "malformed", "message 2 has `tool_calls` that"),
    (
        [user("Hi"), assistant("", function_call={"name": "f", "arguments": "[1]"})],
        "malformed",
        ".* no JSON object",
    ),
    ([user("Hi"), assistant("Hello", weight=0.5)], "malformed", "message 2 has `weight: 0.5`"),
    (
        [user("Hi"), assistant("Hello", weight=1, train=False)],
        "malformed",
        ".* another that does not",
    ),
    ([user("Hi") | {"train": True}, HELLO[1]], "malformed", "message 1 has a flag that trains it"),
    (
        {"messages": [{"role": "system", "content": "A"}, *HELLO], "system": "B"},
        "malformed",
        ".* differ",
    ),
    (
        {"messages": HELLO, "documents": [{"text": "e"}]},
        "unfit_for_template",
        ".* drop the documents",
    ),
    ([user("Hi"), assistant("", reasoning_content="Hm")], "unfit_for_template", ".* the reasoning"),
    ([user("Hi"), assistant("", function_call={"name": "f"})], "tool_calls_dropped", ".* drop"),
    ([], "nothing_to_learn", "the conversation has no messages"),
    ([user("Hi")], "nothing_to_learn", "it has no answer"),
    ([user("Hi"), assistant(" \n")], "nothing_to_learn", "it has no answer"),
    ([user("Hi"), *calling("", "Oslo")], "tool_calls_dropped", ".* drop `tool_calls` of message 2"),
    ([*HELLO, {"role": "tool", "content": {}}], "unfit_for_template", "the chat template fails"),
]


@pytest.mark.parametrize(("record", "kind", "message"), BAD)
def test_a_bad_chat_is_an_error_or_is_counted(project, rows_of, record, kind, message):
    options = {"chat_template": STOCK["prose"]}
    with pytest.raises(InputError, match=f"chats.jsonl, line 2: {message}"):
        rows_of(HELLO, record, **options)
    good = {"messages": HELLO, "id": 7}
    rows = rows_of(record, good, bad_chats="skip", keep=["id"], **options)
    assert [(row["record"], row["id"]) for row in rows] == [(2, 7)]
    assert (rows_of.manifest["skipped"], rows_of.manifest["skipped_chats"]) == (1, {kind: 1})
    (skip,) = pq.read_table(project.folder / "out/skipped.parquet").to_pylist()
    assert (skip["source"], skip["line"], skip["cause"]) == (
        str(project.folder / "chats.jsonl"),
        1,
        kind,
    )
    assert re.match(message, skip["message"])
    with pytest.raises(InputError, match="every chat would be skipped"):
        rows_of(record, bad_chats="skip", **options)


_LOOP = "{{% for m in messages %}}{}{{% endfor %}}"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (_LOOP.format("{{ m.content }}"), "cannot be located"),
        (_LOOP.format("{{ m.content | upper }}</s>"), "would drop message 1"),
        (STOCK["chatml"].replace("{{ m.role + '\\n' }}", "bot:"), "does not start with its gen"),
        (STOCK["chatml"].replace("«", "") * 2, "puts other messages inside message 2"),
        ("{{ '<|im_end|>' if messages[0].content == 'Hi' }}" + STOCK["chatml"], "depends on the"),
        (_LOOP.format("{{ m.role }}: {{ m.content }}.\n") + "</s>", "no token that ends the"),
        ("{{ raise_exception('no\x1b') }}", r"fails on it: no\\x1b"),
        ("{{ messages.__class__.__mro__ }}", "fails on it: .*unsafe"),
        ("{{ messages.append(1) }}", "fails on it: .*unsafe"),
        ("{{ namespace(__html__=1) }}", "must not start with an underscore"),
        ("\n{% for %}", "the chat template, line 2"),
    ],
)
def test_a_template_that_cannot_give_a_right_mask_is_an_error(rows_of, template, message):
    with pytest.raises(InputError, match=message):
        rows_of(TWO_TURNS, chat_template=template)


@pytest.mark.parametrize("options", [{}, {"train_on": "all"}, {"bad_chats": "skip"}])
def test_an_end_of_turn_that_is_no_token_is_an_error(rows_of, options):
    with pytest.raises(InputError, match="'<eot>', which is no token of the tokenizer"):
        rows_of(HELLO, chat_template=STOCK["chatml"].replace("<|im_end|>", "<eot>"), **options)


def test_a_templates_date_and_variables(project, rows_of, chatty):
    text = "{{ strftime_now('%d %b %Y') }} {{ mood }} " + STOCK["prose"]
    record = {"messages": HELLO, "chat_template_kwargs": {"mood": "calm"}}
    options = {"chat_template": project.write("dated.jinja", text)}
    (row,) = rows_of(record, chat_date=datetime.date(2030, 1, 31), **options)
    assert chatty.decode(row["input_ids"]).startswith("31 Jan 2030 calm User: Hi")
    before = datetime.date.today().isoformat()
    rows_of(record, **options)
    assert before <= rows_of.manifest["chat_date"] <= datetime.date.today().isoformat()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formats": ["megatron"]}, "megatron has no place for a chat's labels"),
        ({"formats": ["llmc"]}, "llmc has no place"),
        ({"text_field": "a"}, "give only `chat`"),
        ({"missing_text": "skip"}, "set `bad_chats: skip`"),
        ({"keep": ["labels"]}, "has a column 'labels' already"),
        ({"encoder": "longest_match"}, "needs the encoder bpe"),
        ({"chat": None, "train_on": "last"}, "train_on: it needs `chat`"),
        ({"chat_date": "soon"}, "expected a date"),
        ({"begin_of_text": "<|im_start|>"}, "the chat template writes that token already"),
        ({"pack": {"length": 5}}, r"chats.jsonl, record 1: its \d+ tokens do not fit a row of 5"),
    ],
)
def test_options_that_would_spoil_the_labels_are_refused(rows_of, options, message):
    with pytest.raises(InputError, match=message):
        rows_of(HELLO, **options)


def test_chats_need_a_template_records_and_room_for_labels(project, rows_of, chatty, model):
    with pytest.raises(InputError, match="has no chat template"):
        rows_of(HELLO, model=model)
    sources = [project.folder / "chats.jsonl", project.write("notes.txt", "Hi")]
    with pytest.raises(InputError, match=r"notes\.txt: it is plain text"):
        rows_of(source=sources)
    with pytest.raises(InputError, match="need a file beside the tokens"):
        bpestage.build_dataset(chatty, sources[0], project.folder / "a.bin", chat="messages")


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("pad", [None, "<|pad|>"])
@pytest.mark.parametrize("too_long", ["drop", "truncate", "split"])
def test_packed_chats_keep_their_labels(project, rows_of, too_long, pad):
    rng = random.Random(1)
    records = [random_chat(rng) for _ in range(150)]
    single = {row["record"]: (row["input_ids"], row["labels"]) for row in rows_of(*records)}
    expected = {
        "drop": [(n, *row) for n, row in single.items() if len(row[0]) <= 90],
        "truncate": [(n, a[:90], b[:90]) for n, (a, b) in single.items() if max(b[:90]) >= 0],
        "split": [
            (n, a[at : at + 90], [-100, *b[at + 1 : at + 90]])
            for n, (a, b) in single.items()
            for at in range(0, len(a), 90)
        ],
    }[too_long]
    pack = {"length": 90, "too_long": too_long, "pad": pad}
    rows, found = rows_of(*records, pack=pack, shuffle=1, formats=["parquet", "bin"]), []
    for row in rows:
        edges = np.cumsum([0, *row["seq_lengths"]])
        assert len(row["input_ids"]) == (90 if pad else edges[-1])
        assert set(row["labels"][edges[-1] :]) <= {-100}
        for n, a, b in zip(row["record"], edges, edges[1:], strict=False):
            found.append((n, row["input_ids"][a:b], row["labels"][a:b]))
    assert sorted(found) == sorted(expected)
    mask = [label != -100 for row in rows for label in row["labels"]]
    assert np.fromfile(project.folder / "out/mask.bin", bool).tolist() == mask
    assert rows_of.manifest["splits"]["train"]["trained_tokens"] == sum(mask)
    lost = sum(each["tokens"] for each in rows_of.manifest["sources"]["all"]["dropped"].values())
    assert lost == rows_of.manifest["tokens"] - sum(len(ids) for _, ids, _ in found)
    assert rows_of.manifest["dropped_tokens"] == 0


def test_inspect_marks_the_trained_stretches(project, rows_of, chat_folder):
    rows_of([user('Say "<|im_end|>"'), assistant("No")], model=chat_folder)
    assert list(view(project.folder / "out", None, None))[-3:] == [
        r'masked   <|im_start|> "user\nSay \"<|im_end|>\"" <|im_end|> "\n" <|im_start|>'
        r' "assistant\n"',
        'trained  "No" <|im_end|>',
        r'masked   "\n"',
    ]


def test_inspect_cuts_a_long_stretch_between_characters(project, rows_of, chat_folder):
    rows_of([user("?"), assistant("香蕉" * 20)], model=chat_folder)
    for limit in (8, 10, 12):
        line = next(x for x in view(project.folder / "out", limit, None) if x[:7] == "trained")
        assert re.fullmatch(r'trained  "[香蕉]+" … "[香蕉]+" <\|im_end\|>', line)


def test_inspect_shows_any_row(project, rows_of, chat_folder):
    rows_of(HELLO, [user("And?"), assistant("No")], model=chat_folder)
    lines = project.command("inspect", "out", "--row", 1).out.splitlines()
    assert lines[0].endswith("chats.jsonl, record 2")
    assert 'trained  "No" <|im_end|>' in lines
    assert "has 2 rows" in project.command("inspect", "out", "--row", 2, status=2).err
