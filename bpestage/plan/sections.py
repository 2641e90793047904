"""From a whole config to a saved plan."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpestage.plan.builder import Plan
from bpestage.plan.config import check_config
from bpestage.plan.problems import plan_problems
from bpestage.plan.store import Store


def plan_config(config: Mapping[str, Any], schema: Path, origin: str, store: Store) -> Plan:
    check_config(config, schema, origin)
    store.lock()
    plan = Plan(store)
    if config.get("problems"):
        plan_problems(plan, config["problems"])
    plan.save()
    return plan
