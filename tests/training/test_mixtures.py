import json
import random
import re
from collections import Counter

import pytest
import tokenizers

import bpestage
from bpestage.core.strings import byte_alphabet
from bpestage.text.splits import PATTERNS
from tests import literal
from tests.corpora import real_texts
from tests.support import merged, refusal, runs_of

pytestmark = pytest.mark.filterwarnings("ignore:the corpus ran out of pairs")


def pretokens_of(text):
    return Counter(literal.split(text, PATTERNS["cl100k"]))


def random_parts(project, rng):
    texts = [
        bytes(runs_of(rng, each, rng.randint(80, 400))) for each in (b"ab ", b"bcd ", b"aaxy \n")
    ]
    return texts, {
        f"p{i}": {"paths": project.write(f"{i}.txt", text)} for i, text in enumerate(texts)
    }


@pytest.mark.filterwarnings("ignore:corpus.p")
@pytest.mark.parametrize("seed", range(10))
def test_a_share_is_a_weight_on_counts(project, seed):
    texts, corpus = random_parts(project, random.Random(seed))
    for part, share in zip(corpus.values(), [0.5, 0.3, 0.2], strict=True):
        part["share"] = share
    model = bpestage.train(corpus, 276)
    weighted = Counter()
    for text, given, part in zip(
        texts, corpus.values(), model._origin.fields["corpus"]["parts"].values(), strict=True
    ):
        assert part["bytes"] == len(text)
        assert part["share"] == pytest.approx(given["share"], rel=0.002)
        weighted.update(
            {pretoken: n * part["weight"] for pretoken, n in pretokens_of(text).items()}
        )
    assert (
        model._vocabulary.merges.rows() == literal.train(weighted, 20, list(weighted.values()))[0]
    )


def test_parts_without_shares_or_with_their_own_are_one_corpus(project):
    project.write("a.txt", real_texts()[1])
    project.write("b.jsonl", json.dumps({"body": real_texts()[2]}))
    sizes = [len(text.encode()) for text in real_texts()[1:3]]
    expected = merged(bpestage.train(texts=real_texts()[1:3], vocab_size=9000))
    for shares in [(None, None), [size / sum(sizes) for size in sizes]]:
        corpus = {
            "a": {"paths": project.folder / "a.txt", "share": shares[0]},
            "b": {"paths": project.folder / "b.jsonl", "share": shares[1], "text_field": "body"},
        }
        assert merged(bpestage.train(corpus, 9000)) == expected


@pytest.mark.parametrize("seed", range(25))
def test_parity_is_its_literal_twin(project, seed):
    rng = random.Random(seed)
    texts, corpus = random_parts(project, rng)
    ratios = [rng.choice([1, 1, 1.5]) for _ in texts]
    for part, ratio in zip(corpus.values(), ratios, strict=True):
        part["ratio"] = ratio
    model = bpestage.train(corpus, 296, balance="parity")
    assert model._vocabulary.merges.rows() == literal.train_by_parity(
        list(map(pretokens_of, texts)), ratios, 40
    )


def parity_merges_of_tokenizers(texts, ratios, k):
    peer = tokenizers.Tokenizer(tokenizers.models.BPE())
    peer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = tokenizers.trainers.ParityBpeTrainer(num_merges=k)
    trainer.train_from_iterator(peer, [[text] for text in texts], ratio=ratios)
    return ["".join(pair) for pair in json.loads(peer.to_str())["model"]["merges"]]


def names_after(rows):
    names = list(byte_alphabet())
    for left, right, _, _ in rows:
        names.append(names[left] + names[right])
    return names


@pytest.mark.parametrize("ratios", [[1, 1, 1], [1, 1.3, 1.6]])
def test_parity_is_that_of_tokenizers_but_for_ties(project, ratios):
    def last_by_name(pairs, rows):
        names = names_after(rows)
        return max(pairs, key=lambda pair: (names[pair[0]], names[pair[1]]))

    texts = [real_texts()[i][:6000] for i in (0, 6, 8)]
    parts = [Counter(literal.split(text.encode(), PATTERNS["gpt2"])) for text in texts]
    rows = literal.train_by_parity(parts, ratios, 200, last_by_name)
    assert names_after(rows)[256:] == parity_merges_of_tokenizers(texts, ratios, 200)

    # Pairs of letters that each have a count of their own never tie.
    rng, corpus = random.Random(0), {}
    for i, ratio in enumerate(ratios):
        words = rng.sample([a + b for a in "abcdefgh" for b in "abcdefgh"], 40)
        texts[i] = "".join(f"{word}\n" * (n + 2 + 9 * i) for n, word in enumerate(words))
        corpus[str(i)] = {"paths": project.write(f"{i}.txt", texts[i]), "ratio": ratio}
    model = bpestage.train(corpus, 256 + 50, split="gpt2", balance="parity")
    assert [token.decode() for token in merged(model)] == parity_merges_of_tokenizers(
        texts, ratios, 50
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--share a=0.5", "corpus.b: it needs a `share`"),
        ("--share a=0.5 --share b=0.4", "the shares add up to 0.9, not to 1"),
        ("--share a=1 --share b=0", "corpus.b.share: expected a share above 0"),
        ("--share a=half --share b=0.5", "corpus.a.share: expected a share above 0"),
        ("--share c=1", "expected each --part's name once, found 'c'"),
        ("--share a=0.5 --share b=0.5 --balance parity", "a part has no `share`"),
        ("--ratio a=2", "a `ratio` needs `balance: parity`"),
        ("--part c=empty.txt --balance parity", "corpus.c: it holds no text"),
    ],
)
def test_a_mixture_that_makes_no_sense(project, flags, message):
    project.write("a.txt", "some text")
    project.write("empty.txt", "")
    command = f"train --part a=a.txt --part b=a.txt --vocab-size 260 -o out {flags}"
    assert message in refusal(*command.split(), cwd=project.folder)


@pytest.mark.slow
def test_the_workflow_counts_once_and_equals_the_command(project):
    project.write("en.txt", real_texts()[0])
    project.write("ru.txt", real_texts()[6][:500])

    def configure(en, ru, **more):
        corpus = {"en": {"paths": "en.txt", "share": en}, "ru": {"paths": "ru.txt", "share": ru}}
        project.configure(tokenizers={"t": {"corpus": corpus, "vocab_size": 900, **more}})

    configure(0.5, 0.5, superwords=100)
    assert project.run()["count"] == 2
    assert re.search("corpus.ru: its [0-9]+ bytes are .* but weigh 50%", project.output)
    flags = "--part en=en.txt --part ru=ru.txt --share en=0.5 --share ru=0.5 --superwords 100"
    project.command("train", *flags.split(), "--vocab-size", 900, "-o", "out")
    for path in (project.folder / "out").iterdir():
        assert path.read_bytes() == (project.results / "tokenizers/t" / path.name).read_bytes()
    metrics = (project.results / "tokenizers/t/metrics.json").read_text()
    assert '"is_blown_up": true' in metrics
    for change in [{"en": 0.9, "ru": 0.1}, {"en": None, "ru": None, "balance": "parity"}]:
        configure(**change)
        assert {"count", "combine", "learn"} & set(project.run("-n")) == {"learn"}
