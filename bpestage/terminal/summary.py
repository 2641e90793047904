"""The table that ends a run."""

from bpestage.display import aligned
from bpestage.errors import escaped
from bpestage.plan.planner import Planner


def summary(planner: Planner, ran: set[str], failed: set[str]) -> tuple[list[str], list[str]]:
    """A line for each result that is current or was worked on, and those results' warnings."""
    store, rows, warnings = planner.plan.store, [], []
    for folder in planner.requests:
        jobs = planner.jobs_of(folder)
        keys, is_current = {job.key for job in jobs}, planner.is_current(folder)
        if not (is_current or keys & (ran | failed)):
            continue
        seals = {job.key: seal for job in jobs if (seal := store.seal(job.folder))}
        seconds = sum(seal.seconds for key, seal in seals.items() if key in ran)
        state = "ran" if keys & ran else "cached"
        if not is_current:
            state = "failed" if keys & failed else "partly"
        headline = ", ".join(seal.headline for seal in seals.values() if seal.headline)
        name = escaped(f"{store.results}/{folder}")
        rows.append([name, state, f"{seconds:.1f} s" if keys & ran else "", headline])
        warnings += [f"{folder}: {each}" for seal in seals.values() for each in seal.warnings]
    return list(aligned(rows, right={2})), list(dict.fromkeys(warnings))
