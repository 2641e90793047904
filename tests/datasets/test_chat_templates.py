"""Templates with unusual habits, and templates that would never end."""

import json

import pytest

from bpestage.core.errors import InputError
from tests.chats import HELLO, STOCK, TWO_TURNS, assistant, calling, user

CALLS = "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}"
CALL = '{"name": "weather", "arguments": {"city": "Oslo"}}'
ROUND = [user("Hi"), *calling("", "Oslo"), assistant("Cold")]
TURNS = "{{% for m in messages %}}<|im_start|>{{{{ m.role + '\\n' }}}}{}{{% endfor %}}"
PROMPT = "<|im_start|>assistant{{ '\\n' }}"


def if_asked(text):
    return "{% if add_generation_prompt %}" + text + "{% endif %}"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (  # Like Command A: a tag closes an answer before its end, and a prompt always follows.
            TURNS.format(CALLS + "{{ m.content }}{{ '<s>' if m.role == 'assistant' }}<|im_end|>")
            + PROMPT,
            [f"{CALL}<s><|im_end|>", "Cold<s><|im_end|>"],
        ),
        (  # Like Hermes: a tool's result ends in another way when it is the last message.
            TURNS.format(
                CALLS + "{{ m.content }}{{ ' ' if m.role == 'tool' and not loop.last }}<|im_end|>"
            )
            + if_asked(PROMPT),
            [f"{CALL}<|im_end|>", "Cold<|im_end|>"],
        ),
        (  # Like Apriel: the prompt has a further line, and nothing closes the last turn.
            "{% for m in messages %}{{ '<s>\\n' if m.role == 'assistant' else '<|im_start|>' }}"
            + CALLS
            + "{{ m.content }}{{ ' <|im_end|>' if m.role == 'assistant' and not loop.last }}"
            + "{% endfor %}"
            + if_asked("<s>{{ '\\n' }}Here are my steps:"),
            [f"{CALL} <|im_end|>", "Cold <|im_end|>"],
        ),
        (  # Like Command R: no token ends a call, and instructions follow the chat.
            TURNS.format(CALLS + "{{ m.content }}{{ '<|im_end|>' if not m.tool_calls }}")
            + "<|im_start|>system Act.<|im_end|>"
            + if_asked(PROMPT),
            [CALL, "Cold<|im_end|>"],
        ),
    ],
)
def test_a_turn_stops_at_the_token_that_ends_it(trained, template, expected):
    assert trained(ROUND, chat_template=template) == expected
    assert trained(ROUND[:2], chat_template=template) == expected[:1]


def test_a_turn_that_the_template_adds_for_documents_is_not_trained_on(trained):
    added = (
        "{% if documents and loop.first %}"
        + PROMPT
        + "{{ documents | tojson }}<|im_end|>{% endif %}"
    )
    template = TURNS.format("{{ m.content }}<|im_end|>" + added) + if_asked(PROMPT)
    found = trained(
        {"messages": TWO_TURNS, "documents": [{"text": "Tides"}]}, chat_template=template
    )
    assert found == ["Hello<|im_end|>", "Sure<|im_end|>"]


@pytest.mark.parametrize("name", STOCK)
@pytest.mark.parametrize("end", ["\n\n\n", "\r\n\r\n", "  "])
def test_space_at_the_end_of_a_templates_file_changes_no_label(project, shown, name, end):
    chat, path = (
        [*TWO_TURNS, user("And?"), assistant("\nNo")],
        project.write("a.jinja", STOCK[name] + end),
    )
    (clean,), (found,) = shown(chat, chat_template=STOCK[name]), shown(chat, chat_template=path)
    assert (found[: len(clean)], found[len(clean) :].strip()) == (clean, "")


NAMESPACE = "{% set ns = namespace(x='ab', l=['ab']) %}{% for i in range(99) %}"


@pytest.mark.parametrize(
    "template",
    [
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{% for i in range(99999) %}{% for j in range(99999) if false %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{{ f(n - 1) + f(n - 1) if n else '' }}{% endmacro %}{{ f(60) }}",
    ],
)
def test_a_template_that_never_ends_is_refused(rows_of, monkeypatch, template):
    monkeypatch.setattr("bpestage.datasets.chats.limits.MAX_SECONDS", 0.05)
    with pytest.raises(InputError, match=r"takes more than the limit of 0\.05 s"):
        rows_of(HELLO, chat_template=template, bad_chats="skip")


@pytest.mark.parametrize(
    "template",
    [
        NAMESPACE + "{% set ns.x = ns.x + ns.x %}{% endfor %}",
        NAMESPACE + "{% set ns.x = ns.x ~ ns.x %}{% endfor %}",
        NAMESPACE + "{% set ns.x %}{{ ns.x }}{{ ns.x }}{% endset %}{% endfor %}",
        NAMESPACE + "{% set ns.x = ns.x.replace('a', 'aaaaaaaaaaaaaaaa') %}{% endfor %}",
        NAMESPACE + "{% set ns.x = ns.x | tojson %}{% endfor %}",
        NAMESPACE + "{% set ns.x = '%s%s' % (ns.x, ns.x) %}{% endfor %}",
        NAMESPACE + "{% set ns.l = [ns.l, ns.l] %}{% endfor %}{{ ns.l }}",
        NAMESPACE + "{% set ns.l = dict(a=ns.l, b=ns.l) %}{% endfor %}{{ ns.l }}",
        "{% macro f(x) %}{{ f(x + x) }}{% endmacro %}{{ f('a') }}",
        NAMESPACE + "{% set ns.l = {1: ns.l, 2: ns.l}.values() %}{% endfor %}{{ ns.l }}",
        "{% set n = 4000000 %}" + "{% set x = 'a' * n %}" * 40,
        "{% set x = 'a' * 4000000 %}" + "{% set y = x[1:] %}" * 40,
        "{% macro f(x) %}{{ f(x.upper()) }}{% endmacro %}{{ f('a' * 4000000) }}",
        "{{ 'a' * 10 ** 12 }}",
        "{{ 9 ** 999999999 }}",
        "{{ range(0, 99999 * (2**61 - 1), 2**61 - 1) | unique | list | length }}",
        "{{ 'a' | center(10 ** 12) }}",
        "{{ 'a'.ljust(10 ** 12) }}",
        "{{ '{:999999999999}'.format(1) }}",
        "{{ '%999999999999d' % 1 }}",
        "{{ [1] | tojson(indent=10 ** 12) }}",
        "{{ ('a' * 10 ** 6).join('a' * 10 ** 6) }}",
        "{{ range(99999) | map('string') | join('a' * 10 ** 6) }}",
        "{% set x = 'a' * 10 ** 6 %}{% for i in range(99999) %}{{ x }}{% endfor %}",
        "{% set x = 'a' * 10 ** 6 %}{{ (" + "x + " * 99 + "x) | length }}",
    ],
)
def test_a_template_that_fills_the_memory_is_refused(rows_of, template):
    with pytest.raises(
        InputError, match=r"the chat template (makes more than|computes .* beyond) the"
    ):
        rows_of(HELLO, chat_template=template, bad_chats="skip")


@pytest.mark.parametrize("named", [False, True])
def test_a_template_may_come_from_a_json_file(project, shown, named):
    given = [{"name": "default", "template": STOCK["prose"]}] if named else STOCK["prose"]
    path = project.write("chat_template.json", json.dumps({"chat_template": given}))
    assert shown(HELLO, chat_template=path) == shown(HELLO, chat_template=STOCK["prose"])
    with pytest.raises(InputError, match="no JSON object with a `chat_template`"):
        shown(HELLO, chat_template=project.write("a.json", "{}"))


@pytest.mark.parametrize(
    "search",
    ["x | trim(y)", "x.strip(y)", "x.rfind(y)", "x | wordwrap(1)", "x | batch(1) | sum(start=[])"],
)
def test_one_call_may_not_take_quadratic_time(rows_of, search):
    template = f"{{% set x = 'a' * 99999 %}}{{% set y = 'b' + x %}}{{{{ {search} }}}}"
    with pytest.raises(InputError, match="goes through one value more often than the limit"):
        rows_of(HELLO, chat_template=template, bad_chats="skip")


def test_a_template_may_build_its_text_piece_by_piece(rows_of, monkeypatch):
    monkeypatch.setattr("bpestage.datasets.chats.limits.MAX_MADE", 1000)
    template = (
        "{% set ns = namespace(x='') %}{% for m in messages %}"
        "{% set ns.x = ns.x + '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>' %}"
        "{% endfor %}{{ ns.x }}"
    )
    assert len(rows_of(HELLO * 200, chat_template=template + if_asked(PROMPT))) == 1


def test_the_limit_of_output_grows_with_the_chat(rows_of, monkeypatch):
    monkeypatch.setattr("bpestage.datasets.chats.limits.MAX_CHARACTERS", 1000)
    assert len(rows_of([user("word " * 9999), HELLO[1]])) == 1


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% break %}", "cannot be compiled: 'break' outside loop"),
        ("{% for i in x %}" * 30 + "{% endfor %}" * 30, "cannot be compiled: too many"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nested too deeply"),
        ("{{ 1 }}" * 99_999, "longer than the limit"),
    ],
    ids=range(4),
)
def test_a_template_that_cannot_be_compiled_gives_one_message(rows_of, template, message):
    with pytest.raises(InputError, match=f"the chat template.* {message}"):
        rows_of(HELLO, chat_template=template)
