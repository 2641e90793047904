import json
import random
from collections import Counter

import numpy as np
import pytest
import xxhash

import bpestage
from bpestage.cli.views import view
from bpestage.core.errors import InputError
from tests.dataset_readers import read_rows
from tests.support import json_lines

SHARES = {"web": 0.5, "code": 0.3, "ru": 0.2}
SIZES = {"web": 400, "code": 150, "ru": 30}


@pytest.fixture
def texts():
    """Each source's texts, of which some are copies, also of another source's."""
    rng = random.Random(0)
    found = {
        name: [f"{name} {rng.randrange(n)}" for _ in range(n)] + ["everywhere"]
        for name, n in SIZES.items()
    }
    return {
        name: [t + " the" * (sum(t.encode()) % 30) for t in each] for name, each in found.items()
    }


@pytest.fixture
def blend(project, model, texts):
    def blend(shares=SHARES, given=texts, **options):
        sources = {
            name: {
                "paths": project.write(f"{name}.jsonl", json_lines({"text": t} for t in each)),
                "share": shares.get(name),
            }
            for name, each in given.items()
        }
        blend.manifest = bpestage.build_dataset(model, sources, project.folder / "out", **options)
        return blend.read("train")

    def read(split):
        rows = read_rows(project.folder / "out", split)
        named = [(row["source"].rpartition("/")[2][:-6], row["input_ids"]) for row in rows]
        return [(name, model.decode(ids)) for name, ids in named]

    blend.read = read
    return blend


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("tokens", [None, 1, 900, 30_000])
@pytest.mark.parametrize("dedup", ["exact", None])
def test_a_blend_is_what_a_literal_reading_of_the_rules_gives(blend, model, texts, tokens, dedup):
    def amount(documents):
        return {"documents": len(documents), "tokens": sum(map(model.count, documents))}

    options = {"min_tokens": 6, "max_tokens": 30, "validation": 0.1, "shuffle": 3}
    train, seen, pools, held_out = blend(tokens=tokens, dedup=dedup, **options), set(), {}, []
    for name, each in texts.items():
        fates = {key: [] for key in ("duplicate", "too_short", "too_many_tokens", "held", "pool")}
        for text in each:
            causes = [
                dedup and text in seen,
                model.count(text) < 6,
                model.count(text) > 30,
                xxhash.xxh3_64_intdigest(text.encode()) < 0.1 * 2**64,
                True,
            ]
            next(own for own, is_so in zip(fates.values(), causes, strict=True) if is_so).append(
                text
            )
            seen.add(text)
        pools[name], held, account = fates.pop("pool"), fates.pop("held"), blend.manifest["sources"]
        held_out += [(name, text) for text in held]
        assert (account[name]["read"], account[name]["validation"]) == (amount(each), amount(held))
        assert account[name]["dropped"] == {k: amount(v) for k, v in fates.items() if v}
    assert sorted(blend.read("validation")) == sorted(held_out)

    total = tokens or min(amount(pools[name])["tokens"] / SHARES[name] for name in SHARES)
    for name, pool in pools.items():
        taken, account = (
            [text for own, text in train if own == name],
            blend.manifest["sources"][name],
        )
        assert -1e-6 <= amount(taken)["tokens"] - total * SHARES[name] <= 30
        passes, copies, counts = len(taken) // len(pool), Counter(pool), Counter(taken)
        assert counts.keys() <= copies.keys()
        assert all(passes * n <= counts[text] <= (passes + 1) * n for text, n in copies.items())
        assert account["taken"] == amount(list((counts & copies).elements()))
        assert account["repeated"] == amount(list((counts - copies).elements()))
        assert tokens or not account["repeated"]["documents"]


def test_what_is_taken_depends_only_on_the_seed_and_the_texts(blend, texts):
    taken = blend(tokens=3000, shuffle=7)
    assert (
        blend(given={n: each[::-1] for n, each in texts.items()}, tokens=3000, shuffle=7) == taken
    )
    assert sorted(blend(tokens=3000, shuffle=8)) != sorted(taken)
    assert not Counter(taken) - Counter(blend(tokens=4000, shuffle=7))


def test_a_partial_pass_is_spread_through_the_shuffled_set(blend, model):
    given = {"web": [str(i) for i in range(2000)]}
    train = blend({"web": 1}, given, tokens=sum(map(model.count, given["web"])) * 3 // 2, shuffle=0)
    counts = Counter(train)
    twice = [at for at, row in enumerate(train) if counts[row] == 2]
    assert 0.47 < np.mean(twice) / len(train) < 0.53


def test_without_shares_the_sources_keep_their_proportions_and_order(blend, texts):
    assert blend({}) == [(name, text) for name, each in texts.items() for text in each]
    whole = blend.manifest["tokens"]
    blend({}, tokens=2 * whole)
    assert [each["passes"] for each in blend.manifest["sources"].values()] == [2, 2, 2]
    assert (blend.manifest["tokens"], blend.manifest["token_budget"]) == (whole, 2 * whole)


@pytest.mark.usefixtures("tiny_batches")
def test_a_long_file_is_a_duplicate_of_an_equal_record(project, model):
    text = "the token " * 200
    sources = [project.write("a.txt", text), project.write("b.jsonl", json.dumps({"text": text}))]
    found = bpestage.build_dataset(model, sources, project.folder / "out", dedup="exact")
    assert [row["source"] for row in read_rows(project.folder / "out", "train")] == [
        str(sources[0])
    ]
    assert found["sources"]["all"]["dropped"]["duplicate"]["documents"] == 1


def test_equal_first_halves_of_a_hash_make_no_duplicates(blend, monkeypatch):
    monkeypatch.setattr("xxhash.xxh3_64_digest", lambda text: bytes(8))
    monkeypatch.setattr("xxhash.xxh3_128_digest", lambda text: bytes(text).rjust(16, b"\0"))
    assert [text for _, text in blend({}, {"web": list("abcab")}, dedup="exact")] == list("abc")


def test_inspect_accounts_for_each_source(project, blend):
    blend(tokens=30_000, dedup="exact")
    shown, account = list(view(project.folder / "out", 40, None)), blend.manifest["sources"]["ru"]
    assert f"repeated ru for {account['passes']:g} passes" in shown
    lines = [" ".join(line.split()) for line in shown]
    for fate, key in [("ru read", "read"), ("repeated", "repeated")]:
        assert f"{fate} {account[key]['documents']:,} {account[key]['tokens']:,}" in lines


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": {"web": 1}}, "sources.code: it needs a `share`"),
        ({"shares": dict.fromkeys(SHARES, 0.5)}, "add up to 1.5"),
        ({"min_tokens": 999}, "'web' has no tokens left"),
        ({"min_tokens": 9, "max_tokens": 8}, "it is above `max_tokens`"),
        ({"tokens": 10**15}, "the limit is 10,000"),
        ({"given": {}}, "names no source"),
    ],
)
def test_a_blend_that_cannot_be_made(blend, options, message):
    with pytest.raises(InputError, match=message):
        blend(**options)
