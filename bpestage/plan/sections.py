"""From a whole config to a saved plan."""

from collections.abc import Mapping
from typing import Any

from bpestage.plan.builder import Plan
from bpestage.plan.datasets import plan_datasets
from bpestage.plan.problems import plan_problems
from bpestage.plan.tokenizers import Tokenizers
from bpestage.plan.words import plan_words
from bpestage.store.job import Job
from bpestage.store.store import Store


def plan_config(config: Mapping[str, Any], store: Store) -> list[Job]:
    """Returns the jobs that publish, from which Snakemake finds all others."""
    store.lock()
    plan = Plan(store)
    if config.get("problems"):
        plan_problems(plan, config["problems"])
    if config.get("words"):
        plan_words(plan, config["words"])
    tokenizers = Tokenizers(plan, config.get("tokenizers") or {})
    tokenizers.plan_all()
    plan_datasets(plan, config.get("datasets") or {}, tokenizers)
    return plan.save()
