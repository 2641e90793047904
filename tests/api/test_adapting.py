"""Extending by a count and by scripts, pruning, roles, and what is handed back."""

import json
import shutil
from collections import Counter

import pyarrow.parquet as pq
import pytest
import regex
import tokenizers

import bpestage
from tests import literal
from tests.corpora import real_texts
from tests.support import bpestage as command
from tests.support import merged

ENGLISH, (GERMAN, RUSSIAN, JAPANESE, CHINESE) = real_texts()[:5], real_texts()[5:]


@pytest.fixture(scope="module")
def base():
    return bpestage.train(texts=ENGLISH[:2], vocab_size=600, special_tokens=["<e>"])


def tokens_of(model):
    return [model.decode_bytes(i) for i in range(model.vocab_size)]


def test_scripts_leave_other_text_as_it_was(base):
    more = bpestage.train(texts=real_texts(), extend=base, add_tokens=300, scripts=["Cyrillic"])
    assert more.vocab_size == 900
    for text in [*ENGLISH, GERMAN, JAPANESE, CHINESE]:
        assert more.encode(text).tolist() == base.encode(text).tolist()
    assert more.count(RUSSIAN) < base.count(RUSSIAN) / 3


def test_pruning_drops_the_rarest_token_that_no_merge_needs_again_and_again(base):
    text, vocabulary = ENGLISH[2][:3000].encode(), base._vocabulary
    pretokens, rows = (
        literal.split(text, vocabulary.pipeline.split.pattern),
        vocabulary.merges.rows(),
    )
    for _ in range(60):
        uses = Counter(
            token for pretoken in pretokens for token in literal.merge_pretoken(pretoken, rows)
        )
        needed = {part for row in rows for part in row[:2]}
        leaves = [row for row in rows if row[2] not in needed]
        rows.remove(min(leaves, key=lambda row: (uses[row[2]], -row[2])))
    pruned = bpestage.train(texts=[text], extend=base, prune=60)
    assert tokens_of(pruned)[256:] == [*(base.decode_bytes(row[2]) for row in rows), b"<e>"]


@pytest.mark.filterwarnings("ignore:180 of the pruned IDs")
def test_of_equally_rare_tokens_the_latest_merges_go_first(base, tmp_path):
    # The new tokens take freed IDs, so the highest IDs are not the latest merges.
    swapped = bpestage.train(texts=[RUSSIAN], extend=base, prune=200, add_tokens=20)
    bpestage.train(texts=["\0"], extend=swapped, prune=20).save(tmp_path)
    assert merged(bpestage.load(tmp_path)) == merged(swapped)[:-20]
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["pruned"] == {"tokens": 20, "never_occurred": 20}


def test_pruning_by_script_leaves_other_text_in_the_same_tokens(model, model_folder, tmp_path):
    (tmp_path / "a.txt").write_text(CHINESE)
    flags = ["--extend", model_folder, "--prune-script", "Cyrillic", "--prune-script", "Han"]
    done = command("train", "a.txt", *flags, "-o", "m", cwd=tmp_path)
    pruned = bpestage.load(tmp_path / "m")
    gone = set(tokens_of(model)) - set(tokens_of(pruned))
    used = {model.decode_bytes(i) for i in model.encode(CHINESE)}
    assert f"{len(gone)} tokens dropped, of which {len(gone - used)} never occurred" in done.err
    assert pruned.vocab_size == model.vocab_size - len(gone)
    texts = [token.decode(errors="ignore") for token in tokens_of(pruned)]
    assert not regex.search(r"[\p{Cyrillic}\p{Han}]", "".join(texts))
    assert all(
        pruned.tokenize(text) == model.tokenize(text) for text in [ENGLISH[0], "Größe ひらがな"]
    )


@pytest.mark.filterwarnings("ignore:.* of the pruned IDs")
@pytest.mark.parametrize("size", [{"add_tokens": 5}, {"vocab_size": 1990}])
def test_pruning_by_script_combines_with_new_tokens(model, size):
    options = {"extend": model, "prune": {"scripts": "Cyrillic"}}
    later = bpestage.train(texts=ENGLISH, **options, **size)
    found = bpestage.diff(model, later)
    assert later.vocab_size == size.get("vocab_size", 2000)
    assert bool(found["moved"]) == ("vocab_size" in size)
    with pytest.raises(ValueError, match="too small for the tokenizer that it extends"):
        bpestage.train(texts=ENGLISH, vocab_size=300, **options)


@pytest.mark.parametrize("prune", [100, {"scripts": ["Latin"]}])
def test_pruning_keeps_what_the_chat_template_writes(tmp_path, prune):
    from transformers import AutoTokenizer

    (tmp_path / "chat.jinja").write_text(
        "Be helpful.{% for m in messages %}{{ '\\n' + '\\n### ' + m.role + ':' }}{% endfor %}"
    )
    chat = "Be helpful.\n\n### user:\n\n### assistant:"
    options = {"vocab_size": 420, "chat_template": tmp_path / "chat.jinja"}
    old = bpestage.train(texts=[chat * 99, ENGLISH[0]], **options)
    new = bpestage.train(texts=["\0"], extend=old, prune=prune)
    new.save(tmp_path)
    messages = [{"role": role, "content": ""} for role in ("user", "assistant")]
    assert (
        AutoTokenizer.from_pretrained(tmp_path).apply_chat_template(messages, tokenize=False)
        == chat
    )
    assert new.tokenize(chat) == old.tokenize(chat)
    assert new.vocab_size < 340


def test_new_tokens_take_the_freed_ids_and_the_map_says_so(base, tmp_path):
    swapped = bpestage.train(texts=[RUSSIAN], extend=base, prune=100, add_tokens=100)
    swapped.save(tmp_path)
    old, new = tokens_of(base), tokens_of(swapped)
    assert (len(new), swapped.special_tokens) == (600, base.special_tokens)
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 100
    rows = swapped._vocabulary.merges.rows()
    assert all(literal.merge_pretoken(new[i], rows) == [i] for i in range(599))
    for row in pq.read_table(tmp_path / "id_map.parquet").to_pylist():
        assert base.decode_bytes(row["base_ids"]) == new[row["id"]]
        assert row["base_id"] == (row["id"] if old[row["id"]] == new[row["id"]] else None)
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert all(stock.encode(t).ids == swapped.encode(t).tolist() for t in real_texts())


@pytest.mark.slow
def test_the_workflow_and_the_command_adapt_as_the_api_does(base, project):
    base.save(project.folder / "base")
    corpus = project.write("ru.txt", RUSSIAN + ENGLISH[3])
    options = {"prune": 30, "add_tokens": 50, "scripts": ["Cyrillic"], "normalize": "nfc"}
    project.configure(tokenizers={"t": {"corpus": "ru.txt", "extend": "base", **options}})
    project.run()
    flags = "--extend base --prune 30 --add-tokens 50 --script Cyrillic --normalize nfc -o cli"
    project.command("train", "ru.txt", *flags.split())
    bpestage.train(corpus, extend=base, **options).save(project.folder / "api")
    for name in ("tokenizer.json", "id_map.parquet"):
        folders = ("api", "cli", "results/tokenizers/t")
        assert len({(project.folder / folder / name).read_bytes() for folder in folders}) == 1


def test_a_new_tokenizer_has_roles_a_chat_template_and_spare_tokens(tmp_path):
    from transformers import AutoTokenizer

    (tmp_path / "chat.jinja").write_text("{{ bos_token }}{{ messages[0].content }}{{ eos_token }}")
    (tmp_path / "a.txt").write_text(ENGLISH[0])
    roles = "--role bos=<s> --role eos=</s> --role pad=<pad> --reserved-tokens 2"
    flags = f"a.txt --vocab-size 300 --chat-template chat.jinja {roles} -o m"
    command("train", *flags.split(), cwd=tmp_path)
    auto = AutoTokenizer.from_pretrained(tmp_path / "m")
    assert (auto.bos_token_id, auto.eos_token_id, auto.pad_token_id) == (295, 296, 297)
    assert auto.convert_ids_to_tokens(299) == "<|reserved_special_token_1|>"
    chat = auto.apply_chat_template([{"role": "user", "content": "@"}])
    assert chat["input_ids"] == [295, 64, 296]
    assert auto(["@@", "@"], padding=True)["input_ids"][1] == [64, 297]


def test_settings_that_we_do_not_know_survive(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "base")
    settings = {"padding_side": "left", "model_max_length": 77, "theirs": {"a": [1]}}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    bpestage.train(texts=[RUSSIAN], extend=folder, add_tokens=5).save(tmp_path / "more")
    saved = json.loads((tmp_path / "more/tokenizer_config.json").read_text())
    assert saved.items() >= settings.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prune": 344}, "only 343 tokens that can go"),
        ({"add_tokens": 1, "vocab_size": 700}, "give only one"),
        ({"add_tokens": 1, "scripts": ["Klingon"]}, "no Unicode script"),
        ({"prune": {"scripts": ["Klingon"]}}, "prune.scripts: 'Klingon' is no Unicode script"),
        ({"prune": 9, "vocab_size": 600, "special_tokens": ["<n>"]}, "1 too small"),
        ({"prune": {"script": "Han"}}, "did you mean 'scripts'"),
        ({"add_tokens": 1, "roles": {"end": "<e>"}}, "roles: expected bos, eos"),
    ],
)
def test_bad_options(base, options, message):
    with pytest.raises(ValueError, match=message):
        bpestage.train(texts=[RUSSIAN], extend=base, **options)


def test_a_stream_never_cuts_a_character(base):
    text = CHINESE[:200] + "<e>😀"
    ids, stream = base.encode(text, allow_special=True), base.decode_stream(skip_special=True)
    assert "".join(map(stream.step, ids)) + stream.finish() == text.replace("<e>", "")
    assert (stream.step(0xE4), stream.finish()) == ("", "\ufffd")


def test_count_is_the_length_of_encode(base, tiny_batches):
    for text in ["", "a", "".join(real_texts())]:
        assert base.count(text) == len(base.encode(text))
