from bpestage.corpus.sources import Sources
from bpestage.workflow.plan.builder import EntryPlan, Plan
from bpestage.workflow.plan.config import TokenizerEntry
from bpestage.workflow.plan.evaluation import Evaluation, holdout_of
from bpestage.workflow.store.store import Store


def fields_read(project, **more):
    """The text field that each sampled file is read with."""
    paths = {
        name: str(project.write(f"{name}.jsonl", f'{{"body": "{name}", "code": "x"}}\n'))
        for name in ("en", "cpp", "other")
    }
    corpus = {"en": paths["en"], "cpp": {"paths": paths["cpp"], "text_field": "code"}}
    spec = TokenizerEntry(corpus=corpus, text_field="body", **more)
    plan = Plan(Store(project.results), lambda _: None, 1)
    shards = [plan.corpus(p.paths, p.reading, p.shard_bytes).shards[0] for p in spec.parts.values()]
    Evaluation(
        EntryPlan(plan, "tokenizers/t"), spec, {"": shards}, holdout_of(plan, spec), [], None
    )
    return {
        path.rpartition("/")[2]: job.settings["reading"]["text_field"][0]
        for job in plan.jobs.values()
        if job.stage == "sample"
        for path in Sources(job.hints["shard"]).paths
    }


def test_each_shard_is_sampled_as_it_is_read(project):
    assert fields_read(project) == {"en.jsonl": "body", "cpp.jsonl": "code"}


def test_a_holdout_is_read_like_the_part_of_its_name(project):
    holdout = {"cpp": project.folder / "other.jsonl", "new": project.folder / "cpp.jsonl"}
    assert fields_read(project, holdout=holdout) == {"other.jsonl": "code", "cpp.jsonl": "body"}
