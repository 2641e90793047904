import json
import random
from collections import Counter

import pytest
from transformers import AutoTokenizer

import bpestage
from bpestage.corpus.batches import batches_of
from bpestage.text.counts import drawing
from bpestage.text.counts.counts_file import read_counts
from bpestage.text.counts.drawing import Draw
from bpestage.text.splits import Split
from bpestage.training import recipe
from tests.corpora import awkward, real_texts
from tests.support import write_documents

ACROSS_WORDS = {"algorithm": "unigram", "split": "lines"}


def documents(rng):
    kinds = [b"ab\ncd ef", b"ab cd", "ж猫😀".encode(), b"\x80"]
    texts = [rng.choice(kinds) * rng.randrange(900) + rng.randbytes(3) for _ in range(30)]
    return [*texts, texts[0], b"", awkward(rng, 3000)]


def in_order(found):
    pairs = zip(found.ranks.tolist(), found.passages.to_bytes(), strict=True)
    return [passage for _, passage in sorted(pairs)]


def drawn(texts, size, seed=0, added=()):
    draw = Draw(size, seed, added)
    for text in texts:
        list(draw.marking(batches_of([("a text", text)], lambda: None)))
    return draw.take()


@pytest.mark.parametrize("seed", range(4))
def test_a_draw_is_the_passages_of_the_lowest_ranks_however_it_is_divided(seed):
    texts = documents(rng := random.Random(seed))
    everything, size = in_order(drawn(texts, 1 << 30)), rng.randrange(1, 30_000)
    assert Counter(b"".join(everything)) == Counter(b"".join(texts))
    assert max(map(len, everything)) <= 2 * drawing.PASSAGE_BYTES
    expected = []
    for passage in everything:
        if sum(map(len, expected)) < size:
            expected.append(passage)

    rng.shuffle(texts)
    joined = Draw(size, 0)
    for share in range(3):
        joined.join(drawn(texts[share::3], size))
    for found in (drawn(texts, size), joined.take()):
        assert (in_order(found), found.n_bytes_seen) == (expected, sum(map(len, texts)))
    assert in_order(drawn(texts, size, seed=1)) != expected


@pytest.mark.parametrize(
    ("unit", "is_whole"),
    [
        ("some line\n", lambda passage: passage.endswith("\n")),
        (" word", lambda passage: passage.startswith(" ")),
        ("猫😀", lambda passage: passage[0] in "猫😀"),
    ],
)
def test_a_passage_ends_with_a_line_or_else_a_word_or_else_a_character(unit, is_whole):
    passages = in_order(drawn([unit.encode() * 999], 1 << 30))
    assert len(passages) > 9
    assert all(is_whole(passage.decode()) for passage in passages if passage)


@pytest.mark.parametrize(
    ("split", "spans_words"),
    [
        ("lines", True),
        ("none", True),
        ([{"regex": r"\d"}, "lines"], True),
        ("cl100k", False),
        (["lines", "code"], False),
        ({"regex": r"\S+"}, False),
    ],
)
def test_only_a_split_that_spans_words_is_drawn_from(split, spans_words):
    assert Split.of_setting(split).spans_words == spans_words


@pytest.mark.parametrize("token", [b"<|endoftext|>", b"<end of text>", b"<a\nb>"])
def test_no_passage_ends_inside_an_added_token(token):
    text = b"".join(b"x" * n + token for n in range(200))
    passages = in_order(drawn([text], 1 << 30, added=[b"<other>", token]))
    assert sum(each.count(token) for each in passages) == 200
    assert sum(map(len, passages)) == len(text)


@pytest.fixture
def small_draws(monkeypatch):
    monkeypatch.setattr(recipe, "_LARGEST_DRAW", 20_000)


def manifest_of(model, folder):
    model.save(folder)
    return json.loads((folder / "manifest.json").read_text())


@pytest.mark.parametrize("split", ["lines", "none"])
def test_a_unigram_across_words_learns_from_a_draw(small_draws, tmp_path, split):
    options, texts = {**ACROSS_WORDS, "split": split, "vocab_size": 700}, real_texts()
    model = bpestage.train(texts=texts, **options)
    manifest = manifest_of(model, tmp_path / "drawn")
    assert 20_000 <= manifest["corpus"]["sampled_bytes"] < 21_024 < manifest["corpus"]["bytes"]
    assert any(b" " in token.strip() for token in model._vocabulary.tokens)
    auto = AutoTokenizer.from_pretrained(tmp_path / "drawn")
    assert [auto.encode(each) for each in texts] == [model.encode(each).tolist() for each in texts]

    again = bpestage.train(texts=texts[::-1], threads=1, memory_mb=256, **options)
    assert again._vocabulary.digest == model._vocabulary.digest
    for other in ({"sample": 1}, {"algorithm": "bpe"}):
        whole = bpestage.train(texts=texts, **options | other)
        assert "sampled_bytes" not in manifest_of(whole, tmp_path / "whole")["corpus"]


def test_the_parts_of_a_mixture_keep_their_natural_shares(small_draws, tmp_path):
    text = "".join(real_texts()).encode()
    for name, size in [("large", 45_000), ("small", 5_000)]:
        (tmp_path / name).write_bytes((text * 9)[:size])
    parts = {name: tmp_path / name for name in ("large", "small")}
    corpus = manifest_of(bpestage.train(parts, 400, **ACROSS_WORDS), tmp_path / "t")["corpus"]
    assert corpus["sampled_bytes"] < 17_000
    assert corpus["parts"]["large"]["bytes"] == 45_000
    assert corpus["parts"]["large"]["share"] == pytest.approx(0.9, abs=0.001)


@pytest.mark.slow
def test_the_workflow_draws_what_the_command_does_for_any_shards(project):
    write_documents(project, "corpus", 20, 0)
    for number in range(3):
        lines = (f"int value_{number}_{i % 9973} = {i % 101};\n" for i in range(170_000))
        (project.folder / f"corpus/large-{number}.txt").write_text("".join(lines))
    write_documents(project, "more", 20, 8000)
    entry, parts = {**ACROSS_WORDS, "vocab_size": 300}, {"a": "corpus", "b": "more"}
    project.configure(tokenizers={"t": {**entry, "corpus": parts, "shard_bytes": 1 << 20}})
    project.run("results/tokenizers/t/manifest.json", "results/tokenizers/t/counts.parquet")
    built = json.loads((project.results / "tokenizers/t/manifest.json").read_text())
    model = bpestage.train({k: project.folder / v for k, v in parts.items()}, threads=3, **entry)
    direct = manifest_of(model, project.folder / "direct")
    assert built["corpus"]["sampled_bytes"] < built["corpus"]["bytes"]
    counted = read_counts(project.results / "tokenizers/t/counts.parquet")
    assert counted.total == built["corpus"]["sampled_bytes"]
    assert (built["digest"], built["corpus"]) == (direct["digest"], direct["corpus"])
