import random
from functools import partial

import pytest

from bpestage.core.errors import InputError
from bpestage.core.memo import Memo
from bpestage.corpus.listing import examine_contents, list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.sources import Source, Sources
from bpestage.evaluation.report import spec
from bpestage.workflow.plan.builder import EntryPlan, Needs, Plan
from bpestage.workflow.plan.names import check_name, files_by_stem
from bpestage.workflow.plan.shards import Shard, shards_of
from bpestage.workflow.store.store import Store


def test_an_edit_changes_one_shard_and_an_addition_at_most_splits_it(project):
    def keys():
        examine = partial(examine_contents, Memo(None))
        listing = list_corpus(project.folder / "data", Reading(), examine=examine)
        shards = shards_of(listing, Reading(), 1 << 19)
        return {shard.contents["contents"] for shard in shards}

    for i in range(200):
        project.write(f"data/{i}.txt", str(i))
    before = keys()
    assert 5 < len(before) < 30
    for i in range(0, 200, 20):
        project.write(f"data/{i}.txt", "longer " * 1000)
        assert len((edited := keys()) - before) == len(before - edited) == 1
        project.write(f"data/{i}.new", "new")
        assert len(edited - (before := keys())) <= 1


def test_the_pool_of_a_sample_is_the_first_files_by_digest():
    rng = random.Random(0)
    for _ in range(200):
        sizes = rng.choices([0, 1, 10, 5000], k=rng.randrange(60))
        files = [Source(str(i), n, rng.randbytes(16).hex()) for i, n in enumerate(sizes)]
        sample_bytes, expected = rng.choice([1, 10, 1000, 10**6]), []
        for file in sorted(files, key=lambda file: file.digest):
            if sum(each.size for each, _ in expected) < spec._POOL * sample_bytes:
                expected.append((file, int(file.path) % 2))
        parts = [Sources.of(files[::2]), Sources.of(files[1::2])]
        assert spec.pool_of(parts, sample_bytes) == expected


@pytest.mark.parametrize(
    "name", ["", "..", "../x", "/etc", "a/b", "a\\b", ".hidden", "{x}", "a\nb", "x" * 201]
)
def test_a_name_cannot_leave_the_results_folder(name):
    with pytest.raises(InputError, match="cannot name a results folder"):
        check_name(name, "tokenizers")


def test_two_files_cannot_share_a_name(project):
    paths = [project.write(name, "") for name in ("a/p.txt", "b/p.in")]
    with pytest.raises(InputError, match="would both be named 'p'"):
        files_by_stem(paths, Store(project.results))


def test_what_is_derived_is_remembered_by_its_key(tmp_path):
    memo = Memo(tmp_path / "memo")
    assert memo.derived("kind", "a", lambda: "first") == "first"
    memo.save()
    memo = Memo(tmp_path / "memo")
    assert [memo.derived("kind", key, lambda: "second") for key in "ab"] == ["first", "second"]


@pytest.mark.parametrize(
    ("sizes", "cores", "expected"),
    [
        ([9], 64, [16]),
        ([3, 1], 16, [12, 4]),
        ([1] * 30, 16, [2] * 30),
        ([1] * 4, 3, [3] * 4),
        ([1, 1], None, [16, 16]),
    ],
)
def test_shards_share_the_cores_by_size(tmp_path, sizes, cores, expected):
    plan = Plan(Store(tmp_path), print, 1)
    shards = [Shard(Sources.of([Source("a.txt", size << 30)]), Reading()) for size in sizes]
    jobs = [
        EntryPlan(plan, "tokenizers/t").add("count", {"n": n}, needs=Needs.of_shard(shard, 0))
        for n, shard in enumerate(shards)
    ]
    EntryPlan(plan, "tokenizers/other").add("count", needs=Needs.of_shard(shards[0], 0))
    assert [plan.threads_for(job, cores, False) for job in jobs] == expected
    local = [plan.threads_for(job, cores, True) for job in jobs]
    assert local == ([64] if cores == 64 else expected)
