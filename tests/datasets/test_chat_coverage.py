"""Each text of a record reaches a row, or the build says which text did not."""

import json
import random
import re
from collections import Counter
from itertools import count, groupby

import pyarrow.parquet as pq
import pytest

from bpestage.core.errors import InputError
from bpestage.datasets.description import losses
from tests.chats import HELLO, STOCK, TOOLS, assistant, user
from tests.dataset_readers import read_rows
from tests.support import json_lines

FORGETS = STOCK["forgets_reasoning"]
# Writes every kind of text, but the reasoning only after the last question.
FULL = (
    "{% set ns = namespace(last=0) %}{% for m in messages %}{% if m.role == 'user' %}"
    "{% set ns.last = loop.index %}{% endif %}{% endfor %}{{ documents | tojson if documents }}"
) + STOCK["chatml"].replace(
    "{{ m.content }}{% for",
    "{% if loop.index > ns.last %}{{ m.reasoning_content }} {{ m.content }}"
    "{% else %}{{ m.content.split('</think>')[-1] }}{% endif %}{% for",
)


def thinking(i):
    return [user(f"Q{i}"), assistant(f"<think>R{i}</think>A{i}")]


def test_a_chat_takes_a_row_for_each_turn_that_would_lose_text(shown, rows_of):
    chat = [*thinking(1), user("Q2"), assistant("A2"), *thinking(3)]
    plain = [
        re.sub(r"<\|\w+\|>|\n", " ", row).split() for row in shown(chat, chat_template=FORGETS)
    ]
    assert list(map(" ".join, plain)) == [
        "user Q1 assistant «<think>R1</think>A1 »",
        "user Q1 assistant A1 user Q2 assistant «A2 » user Q3 assistant «<think>R3</think>A3 »",
    ]
    assert losses(rows_of.manifest) == ["made 2 rows of 1 chat, to train each turn in full"]
    assert len(shown(chat, chat_template=FORGETS, train_on="last")) == 1
    with pytest.raises(InputError, match="would drop the reasoning of message 2"):
        shown(chat, chat_template=FORGETS, train_on="all")


def test_messages_after_the_last_row_are_counted(shown, rows_of):
    assert shown([*thinking(1), user("Q2")], chat_template=FORGETS) == shown(
        thinking(1), chat_template=FORGETS
    )
    rows_of([*thinking(1), user("Q2")], chat_template=FORGETS)
    assert losses(rows_of.manifest) == ["ignored 1 unanswered message"]


def test_the_rows_of_a_chat_have_a_limit(rows_of, monkeypatch):
    monkeypatch.setattr("bpestage.datasets.chats.rows.MAX_ROWS", 3)
    assert len(rows_of(thinking(1) * 3, chat_template=FORGETS)) == 3
    with pytest.raises(InputError, match=r"line 1: .* more than the limit of 3 rows"):
        rows_of(thinking(1) * 4, chat_template=FORGETS)


@pytest.mark.usefixtures("small_buffers")
def test_whole_chats_are_chosen_and_shuffled_and_single_rows_are_measured(project, rows_of):
    chats = [[*thinking(0), *thinking(i % 40), *thinking(7)] for i in range(60)]

    def runs(rows):
        return [
            (n, [len(r["input_ids"]) for r in run])
            for n, run in groupby(rows, lambda r: r["record"])
        ]

    sizes = dict(runs(rows_of(*chats, chat_template=FORGETS)))
    assert runs(rows_of(*chats, chat_template=FORGETS, dedup="exact")) == list(sizes.items())[:40]
    for tokens in range(3000, 3200, 37):
        train = runs(
            rows_of(*chats, chat_template=FORGETS, shuffle=1, validation=0.3, tokens=tokens)
        )
        held_out = runs(read_rows(project.folder / "out", "validation"))
        assert all(lengths == sizes[n] for n, lengths in train + held_out)
        assert train != sorted(train)
    short = runs(rows_of(*chats, chat_template=FORGETS, max_tokens=sizes[1][2] - 1))
    assert short == [(n, lengths[:2]) for n, lengths in sizes.items()]


@pytest.mark.parametrize(
    ("kind", "record", "template"),
    [
        ("reasoning", [user("Hi"), assistant("Hello", reasoning_content="e")], STOCK["prose"]),
        (
            "reasoning",
            [user("Hi"), assistant("<think>e</think>\nHello")],
            FORGETS.replace("loop.last", "false"),
        ),
        ("tools", {"messages": HELLO, "tools": TOOLS}, STOCK["prose"]),
        (
            "system",
            {"messages": HELLO, "system": "e"},
            STOCK["prose"].replace("in messages", "in messages if m.role != 'system'"),
        ),
        ("documents", {"messages": HELLO, "documents": ["e"]}, STOCK["prose"]),
    ],
)
def test_text_that_has_no_place_is_refused_or_ignored(shown, rows_of, kind, record, template):
    with pytest.raises(InputError, match=rf"another `chat_template`, or .* `ignore: \[{kind}\]`"):
        rows_of(record, chat_template=template)
    expected = shown(HELLO, chat_template=template)
    assert shown(record, chat_template=template, ignore=kind) == expected
    assert (rows_of.manifest["ignore"], rows_of.manifest["ignored"]) == ([kind], {kind: 1})


@pytest.mark.parametrize(
    "written", ["tojson", "tojson(ensure_ascii=true) | tojson", "e", "pprint", "indent(2)", "trim"]
)
def test_a_template_may_trim_and_escape(rows_of, written):
    text = " \"a\" <b> & 'c'\n\t\\n é 😀 \xa0 \x07 &amp; \\u00e9 "
    template = STOCK["chatml"].replace("m.content", f"m.content | {written}")
    assert len(rows_of([user(text), assistant(text)], chat_template=template)) == 1


@pytest.mark.parametrize("written", ["m.content[:20]", "m.content.replace('*', '')"])
def test_a_template_may_not_cut_a_text(rows_of, written):
    template = STOCK["chatml"].replace("m.content", written)
    with pytest.raises(InputError, match="would drop message 1, of the role 'user': 'A quest"):
        rows_of([user("A question of *some* length"), HELLO[1]], chat_template=template)


def random_record(rng, texts):
    """A record in which each field has a text of its own. `texts` gains each with its kind."""

    def text(kind, numbers=count()):  # noqa: B008
        texts[unique := f"T{next(numbers)}x"] = kind
        return unique + rng.choice(["", " ", ' "é"\n'])

    def answer(is_trained=True, **more):
        message = assistant(text("answer" if is_trained else "context"), **more)
        if is_trained and rng.random() < 0.3:
            message["content"] = f"<think>{text('reasoning')}</think>{message['content']}"
        elif is_trained and rng.random() < 0.3:
            message[rng.choice(["reasoning_content", "thinking"])] = text("reasoning")
        return message if is_trained else message | {rng.choice(["weight", "loss_mask"]): 0}

    messages = []
    for number in range(rng.randint(1, 3), 0, -1):
        messages.append(user(rng.choice([str, lambda t: [{"value": t}]])(text("context"))))
        if rng.random() < 0.3:
            arguments = rng.choice([dict, json.dumps])({text("answer"): [text("answer")]})
            call = {"function": {"name": text("answer"), "arguments": arguments}}
            messages += [answer(tool_calls=[call]), {"role": "tool", "content": text("context")}]
        messages.append(answer(number == 1 or rng.random() < 0.8))
    record = {"messages": messages}
    if rng.random() < 0.3:
        record["system"] = text("system")
    if rng.random() < 0.3:
        schema = {"properties": {text("tools"): {"description": text("tools")}}}
        tool = {"name": text("tools"), "description": text("tools"), "parameters": schema}
        record[rng.choice(["tools", "functions"])] = [tool]
    if rng.random() < 0.2:
        record["documents"] = [{"title": text("documents"), "text": text("documents")}]
    return record


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("template", [FULL, FORGETS, STOCK["chatml"], STOCK["prose"]])
def test_each_text_is_in_a_row_or_skipped_or_ignored(project, rows_of, chatty, template, seed):
    rng, texts = random.Random(seed), [{} for _ in range(120)]
    records = [random_record(rng, own) for own in texts]
    ignore = rng.sample(["reasoning", "tools", "system", "documents"], seed)
    source = project.write("a.jsonl", json_lines(records))
    rows = rows_of(source=source, chat_template=template, bad_chats="skip", ignore=ignore)
    listed = project.folder / "out/skipped.parquet"
    skipped = pq.read_table(listed)["line"].to_pylist() if listed.exists() else []
    assert sorted({row["record"] for row in rows}) == sorted({*range(1, 121)} - {*skipped})
    assert not skipped if template == FULL else len(skipped) < 120
    n_ignored = Counter()
    for line, group in groupby(rows, lambda row: row["record"]):
        own, kinds = list(group), texts[line - 1]
        written, trained = (
            Counter(
                re.findall(r"T\d+x", chatty.decode([i for row in own for i in row[key] if i >= 0]))
            )
            for key in ("input_ids", "labels")
        )
        assert set(written) == {text for text, kind in kinds.items() if kind not in ignore}
        assert trained == {text: 1 for text in written if kinds[text] in ("answer", "reasoning")}
        n_ignored.update(kind for kind in kinds.values() if kind in ignore)
    texts_in_one = {"tools": 4, "documents": 2}
    assert rows_of.manifest["ignored"] == {
        k: n // texts_in_one.get(k, 1) for k, n in n_ignored.items()
    }
