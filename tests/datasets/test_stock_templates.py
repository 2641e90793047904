"""Models' own chat templates, beside the copies in which trl has marked the assistant's turns."""

import re

import pytest
from transformers import AutoTokenizer

import bpestage
from bpestage.core.errors import InputError
from tests import published
from tests.chats import TOOLS, assistant, calling, expected_row, trained_texts, user
from tests.dataset_readers import read_rows
from tests.support import ROOT, json_lines, skipping_offline

pytestmark = pytest.mark.download

CHATS = [
    [user("Q1"), assistant("A1")],
    [
        {"role": "system", "content": "Q0"},
        user("Q1 é"),
        assistant("A1"),
        user("Q2"),
        assistant("A2"),
    ],
    [user("Q1"), assistant("<think>\nA7\n</think>\n\nA1"), user("Q2"), assistant(" A2\n")],
    [user("Q1"), assistant("A1"), user("Q2"), assistant("A2", reasoning_content="A8")],
    [{"role": "system", "content": ""}, user("Q1"), assistant("A1")],
    [user("Q1"), *calling("", "A1"), assistant("A2"), user("Q2"), assistant("A3")],
    [user("Q1"), *calling("Well", "A1", "A2"), assistant("A3")],
]
CONTROL_TOKEN = (
    r"<[|\uff5c][^<>\s]*>|<[^<>\s]*[|\uff5c]>|<\w+_of_\w+>|\[/?[A-Z_]{3,}\]|</assistant>"
)


def with_parts(message):
    return {**message, "content": [{"type": "text", "text": message["content"]}]}


def without_blanks(texts):
    return "".join("".join(texts).split())


def texts_in(text):
    return re.findall(r"\b[QA]\d|cold|Where|Well", text.replace("\\n", " "))


def verdict_on(path, project):
    """Check a template's rows, and say whether their labels agree with those of the marked copy."""
    source = path.read_text()
    specials = sorted({*re.findall(CONTROL_TOKEN, source), "<s>", "</s>"})
    options = {"special_tokens": specials, "roles": {"bos": "<s>", "eos": "</s>"}}
    model = bpestage.train(
        texts=[source, str(CHATS)], vocab_size=330, chat_template=path, **options
    )
    model.save(project.folder / "model")
    auto = AutoTokenizer.from_pretrained(project.folder / "model")
    copy, verdicts = path.with_stem(f"{path.stem}_training"), set()
    marked = copy.read_text() if copy.exists() else source
    for chat in CHATS:
        takes_parts = re.match("idefics|llava|smolvlm", path.stem)
        record = {"messages": list(map(with_parts, chat)) if takes_parts else chat}
        record |= {"tools": TOOLS} if "tool_calls" in chat[1] else {}
        try:
            text = auto.apply_chat_template(record["messages"], record.get("tools"), tokenize=False)
        except Exception:
            text = None
        chats, folder = project.write("chats.jsonl", json_lines([record])), project.folder / "out"
        try:
            bpestage.build_dataset(model, chats, folder, chat="messages", end_of_text="</s>")
        except InputError as error:
            refusal = str(error)
        else:
            refusal = None
        if refusal:  # transformers must fail too, or lose a text, or put one inside another turn.
            is_whole = text and set(texts_in(str(record))) <= set(texts_in(text))
            assert not is_whole or "puts other messages inside" in refusal, refusal
            continue
        *_, row = rows = read_rows(folder, "train")
        ours = [each for row in rows for each in trained_texts(model, row["labels"])]
        answers = re.findall(r"A\d", str(chat))
        assert sorted(re.findall(r"[QA]\d|cold", "".join(ours))) == sorted(answers), ours
        assert all(each.endswith(tuple(specials)) for each in ours)
        if text is None or set(answers) - set(texts_in(text)) - {"A7", "A8"}:
            continue  # The template needs the calls in another form, which only we give it.
        assert row["input_ids"][:-1] == auto.encode(text, add_special_tokens=False)
        if "endgeneration" in marked and len(rows) == 1:
            ids, labels = expected_row(auto, record, marked)
            if ids == row["input_ids"][:-1]:
                theirs = trained_texts(model, labels)
                verdicts.add(without_blanks(ours) == without_blanks(theirs))
    return "differs" if False in verdicts else "agrees" if verdicts else "has no copy"


def test_the_docs_count_which_templates_agree_with_their_marked_copies(project):
    with skipping_offline():
        paths = sorted(published.stock_templates().glob("*.jinja"))
    found = {"agrees": [], "differs": [], "has no copy": []}
    for path in (path for path in paths if not path.stem.endswith("_training")):
        found[verdict_on(path, project)].append(path.stem)
    page = (ROOT / "docs/chats.md").read_text()
    counts = re.findall(r"^\| (\d+) \| ", page, re.MULTILINE)
    assert list(map(int, counts)) == list(map(len, found.values())), found


def test_a_published_tokenizer_with_its_own_template(project):
    with skipping_offline():
        folder, templates = published.own_file("smollm2").parent, published.stock_templates()
    auto, records = AutoTokenizer.from_pretrained(folder), [{"messages": c} for c in CHATS[:3]]
    source = project.write("chats.jsonl", json_lines(records))
    bpestage.build_dataset(folder, source, project.folder / "out", chat="messages")
    marked = (templates / "smollm2_training.jinja").read_text()
    marked = marked.replace(
        "'<|im_end|>\\n' }}\n        {%- endgeneration %}",
        "'<|im_end|>' }}{% endgeneration %}{{ '\\n' }}",
    )
    rows = [(row["input_ids"], row["labels"]) for row in read_rows(project.folder / "out", "train")]
    assert rows == [expected_row(auto, record, marked) for record in records]
