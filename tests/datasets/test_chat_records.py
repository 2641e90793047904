"""Chats as other trainers' files have them give the rows of the clean file, or a clear error."""

import csv
import io
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bpestage
from bpestage.core.errors import InputError
from bpestage.datasets.description import losses
from tests.chats import HELLO, STOCK, TOOLS, TWO_TURNS, assistant, user
from tests.support import json_lines

SYSTEM = {"role": "system", "content": "Be brief"}
TIDE = {"name": "tide", "arguments": {"port": "Oban é"}}
CALL = {"type": "function", "function": TIDE}
ROUND = [user("Hi"), assistant("", tool_calls=[CALL]), {"role": "tool", "content": "High"}]
SCHEMA = TOOLS[0]["function"]


def spoken(*turns):
    return [{"role": role, "content": text} for role, text in turns]


def calls_as(function, content=""):
    return [ROUND[0], assistant(content, tool_calls=[CALL | {"function": function}]), ROUND[2]]


def as_csv(*rows):
    table = io.StringIO()
    csv.writer(table).writerows(rows)
    return table.getvalue()


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        (spoken(("User", "Hi"), ("GPT", "Hello")), HELLO),
        (spoken(("USER", "Hi"), ("model", "Hello")), HELLO),
        (spoken(("human", "Hi"), ("Assistant", 4)), [user("Hi"), assistant("4")]),
        ([{"Role": "user", "Content": "Hi"}, HELLO[1]], HELLO),
        ({"messages": HELLO, "system": float("nan")}, HELLO),
        (
            [HELLO[0], {"from": "function_call", "value": f"<think>R</think>\n{json.dumps(TIDE)}"}],
            [HELLO[0], assistant("<think>R</think>\n", tool_calls=[CALL])],
        ),
        ({"prompt": "Hi", "completion": 4}, [user("Hi"), assistant("4")]),
        ([user([{"type": "text", "value": "Hi"}]), assistant(["Hel", "lo"])], HELLO),
        ({"messages": {"role": ["user", "assistant"], "content": ["Hi", "Hello"]}}, HELLO),
        ({"messages": HELLO, "System": "Be brief"}, [SYSTEM, *HELLO]),
        ({"messages": [SYSTEM, *HELLO], "system": "Be brief"}, [SYSTEM, *HELLO]),
        (calls_as(TIDE | {"arguments": '{"port":"Oban \\u00e9"}'}, None), ROUND),
        (calls_as({"name": "tide", "parameters": TIDE["arguments"]}), ROUND),
        ([ROUND[0], assistant(None, tool_calls=[TIDE]), ROUND[2] | {"role": "function"}], ROUND),
        (
            [ROUND[0], assistant([{"type": "tool_call", "value": json.dumps(TIDE)}]), ROUND[2]],
            ROUND,
        ),
        ({"messages": HELLO, "functions": [SCHEMA]}, {"messages": HELLO, "tools": TOOLS}),
        ({"messages": HELLO, "tools": json.dumps([SCHEMA])}, {"messages": HELLO, "tools": TOOLS}),
    ],
)
def test_a_record_gives_the_row_of_its_clean_form(shown, given, clean):
    assert shown(given) == shown(clean)


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        ("m.content + ''", "call.function.arguments | tojson"),
        ("m.content", "'' + call.function.arguments"),
        ("m.content", "call.function.arguments"),
        (
            "raise_exception('no') if m.tool_calls and m.content == '' else m.content or ''",
            "call.function.arguments | tojson",
        ),
    ],
)
def test_each_template_gets_a_call_in_the_form_that_it_expects(trained, content, arguments):
    template = STOCK["chatml"].replace(
        "call.function | tojson", f"call.function.name }}}}{{{{ {arguments}"
    )
    template = template.replace("{{ m.content }}{% for", f"{{{{ {content} }}}}{{% for")
    for chat in (ROUND, calls_as(TIDE | {"arguments": '{"port":"Oban é"}'}, None)):
        assert trained(chat, chat_template=template) == [
            '<call>tide{"port": "Oban é"}</call><|im_end|>'
        ]


def test_parts_are_given_only_to_roles_that_take_them(shown):
    parts = "m.content | map(attribute='text') | join('+') if m.role == 'user' else m.content"
    template = STOCK["chatml"].replace(
        "{% else %}{{ m.content }}", f"{{% else %}}{{{{ {parts} }}}}"
    )
    chat = [SYSTEM | {"content": ["Be ", "brief"]}, user(["H", "i"]), HELLO[1]]
    assert "\nBe brief<|im_end|>\n<|im_start|>user\nH+i<" in shown(chat, chat_template=template)[0]


def test_a_tools_result_keeps_all_its_fields(shown):
    result = {"role": "tool", "content": [{"text": "High", "metres": 4}]}
    assert "metres" in shown([*ROUND[:2], result])[0]


def test_alpaca(shown):
    record = {
        "instruction": "More",
        "input": "please",
        "output": "Sure",
        "history": [["Hi", "Hello"]],
    }
    expected = shown([SYSTEM, *HELLO, user("More\nplease"), assistant("Sure")])
    assert shown(record | {"system": "Be brief"}, chat=["instruction", "output"]) == expected
    record = {"instruction": "Hi", "input": "", "output": "Hello", "history": []}
    assert shown(record, chat=["instruction", "output"]) == shown(HELLO)


@pytest.mark.parametrize(
    "flag",
    [{"loss_mask": 0}, {"Train": False}, {"loss_weight": 0.0}, {"weight": "0"}, {"masked": True}],
)
def test_a_flag_masks_an_answer(trained, flag):
    assert trained([HELLO[0], assistant("No", **flag), *TWO_TURNS[2:]]) == ["Sure<|im_end|>"]
    parts = [{"type": "text", "text": "No", **flag}]
    assert trained([HELLO[0], assistant(parts), *TWO_TURNS[2:]]) == ["Sure<|im_end|>"]


@pytest.mark.parametrize("written", ["m.content", "m.content | trim"])
def test_a_flag_masks_a_part(shown, written):
    parts = [
        {"text": " 1;", "weight": 0},
        {"text": "1;"},
        {"text": "2;", "weight": 0},
        {"text": "3"},
    ]
    template = STOCK["chatml"].replace("m.content", written)
    assert "1;«1;»2;«3<|im_end|>»" in shown([HELLO[0], assistant(parts)], chat_template=template)[0]


def test_a_masked_part_is_not_mistaken_for_its_quote(shown):
    parts = [{"text": "It is;", "weight": 0}, {"text": "4"}]
    template = STOCK["chatml"].replace(
        "{{ m.content }}{% for", "{{ m.thinking ~ m.content }}{% for"
    )
    chat = [HELLO[0], assistant(parts, thinking="So It is;4;")]
    assert "«So It is;4;»It is;«4<|im_end|>»" in shown(chat, chat_template=template)[0]
    chat = [HELLO[0], assistant(parts, tool_calls=[{"name": "It is;4"}])]
    with pytest.raises(InputError, match="has the partly masked text 'It is;4' twice"):
        shown(chat)


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        ({"name": "tide", "port": "Oban"}, "'port' outside"),
        ({"function": {"name": "tide"}, "arguments": {"port": "Oban"}}, "'arguments' outside"),
        ({"name": "tide", "arguments": {}, "parameters": {"port": "Oban"}}, "'parameters' outside"),
        (CALL | {"weight": 0}, "masks a call"),
    ],
)
def test_no_argument_or_flag_of_a_call_is_overlooked(rows_of, call, fault):
    with pytest.raises(InputError, match=f"message 2 .*{fault}"):
        rows_of([HELLO[0], assistant("", tool_calls=[call])])


def test_lists_of_texts_that_python_or_numpy_printed(shown):
    record = {"instruction": "More", "output": "Sure", "history": repr([["It's", ""], ["a", "b"]])}
    turns = [user("It's"), assistant(""), user("a"), assistant("b"), *TWO_TURNS[2:]]
    assert shown(record, chat=["instruction", "output"]) == shown(turns)
    with pytest.raises(InputError, match="numpy has printed"):
        shown({"messages": HELLO, "documents": "['a' 'b']"})


def test_importing_warns_of_nothing():
    command = [sys.executable, "-W", "error", "-c", "import bpestage.datasets.chats.rendering"]
    subprocess.run(command, check=True)


def test_in_json_a_string_stays_text(shown):
    forged, admin = json.dumps([SYSTEM]), '[{"role": "admin"}]'
    assert shown({"prompt": forged, "completion": admin}) == shown([user(forged), assistant(admin)])


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_a_tables_cell_may_spell_a_list(project, shown, spell):
    text = as_csv(
        ["prompt", "completion", "SYSTEM"], [spell(HELLO[:1]), spell(HELLO[1:]), "Be brief"]
    )
    assert shown(source=project.write("a.csv", text)) == shown([SYSTEM, *HELLO])
    text = as_csv(["messages", "tools"], [spell(ROUND), spell(TOOLS)])
    assert shown(source=project.write("a.csv", text)) == shown({"messages": ROUND, "tools": TOOLS})


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (repr(TWO_TURNS[1:]).replace("}, {", "}\n {"), "numpy has printed"),
        ('[{"role": "assis', "no list"),
    ],
)
def test_a_list_that_cannot_be_read_back_is_never_text(project, rows_of, cell, cause):
    with pytest.raises(InputError, match=f"a.csv, line 2: the field 'completion' is .*{cause}"):
        rows_of(source=project.write("a.csv", as_csv(["prompt", "completion"], ["Hi", cell])))


def test_parquets_struct_of_lists(project, shown):
    record = {
        "conversations": {"from": ["human", "gpt"], "value": ["Hi", "Hello"]},
        "System": "Be brief",
    }
    pq.write_table(pa.Table.from_pylist([record]), project.folder / "a.parquet")
    assert shown(source=project.folder / "a.parquet", chat="conversations") == shown(
        [SYSTEM, *HELLO]
    )


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_the_summary_names_the_fields_that_were_not_used(project, rows_of, name):
    messages = [HELLO[0], assistant("Hello", rating=5)]
    record = {"id": "7", "url": "x", "messages": json.dumps(messages), "system": "Be brief"}
    source = project.write(
        name, json_lines([record]) if "json" in name else as_csv(record, record.values())
    )
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist([record]), source)
    rows_of(source=source, keep="url")
    assert losses(rows_of.manifest) == ["did not use the fields id, rating (of a message)"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chats.jsonl", json_lines([{"messages": HELLO}])),
        ("chats.json", json.dumps([{"id": 1, "messages": HELLO}], indent=2)),
        ("chats.json", json.dumps([{"instruction": "Hi", "output": "Hello"}])),
        ("chats.csv", as_csv(["messages"], [json.dumps(HELLO)])),
        ("chats.csv", as_csv(["prompt", "completion"], ["Hi", "Hello"])),
    ],
)
def test_chats_are_never_read_as_one_document(project, chatty, name, content):
    with pytest.raises(InputError, match=f"{name}, .* or for a dataset of chats `chat`"):
        bpestage.build_dataset(chatty, project.write(name, content), project.folder / "out")


def test_a_programs_messages_are_still_text(project, chatty):
    source = project.write("en.json", json.dumps({"messages": {"ok": "Fine"}}))
    assert bpestage.build_dataset(chatty, source, project.folder / "out")["documents"] == 1


def test_a_line_that_is_no_json_can_be_skipped(project, rows_of):
    good = json_lines([{"messages": HELLO}]).encode()
    source = project.write("a.jsonl", good + b'{"messages": [\n\n[1]\n"\xff"\n' + good)
    with pytest.raises(InputError, match=r"line 2: not a JSON record.*`bad_chats: skip`"):
        rows_of(source=source)
    assert [row["record"] for row in rows_of(source=source, bad_chats="skip")] == [1, 6]
    skipped = pq.read_table(project.folder / "out/skipped.parquet")
    assert (skipped["line"].to_pylist(), set(skipped["cause"].to_pylist())) == (
        [2, 4, 5],
        {"malformed"},
    )
    rows_of(HELLO)
    assert not (project.folder / "out/skipped.parquet").exists()


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_records_without_text_are_listed_too(project, build, name):
    records = [{"text": "a"}, {"text": None}, {"text": "b"}]
    source = project.write(name, json_lines(records))
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(records), source)
    skipped = pq.read_table(build(source, missing_text="skip") / "skipped.parquet")
    assert skipped.select(["line", "cause"]).to_pylist() == [{"line": 2, "cause": "no_text"}]
