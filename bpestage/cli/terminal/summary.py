"""The table that ends a run."""

from bpestage.core.display import aligned
from bpestage.workflow.plan.planner import Planner


def summary(
    planner: Planner, wanted: set[str], ran: set[str], failed: set[str], is_interrupted: bool
) -> tuple[list[str], list[str]]:
    """Return the summary's lines, and the warnings of the results in it.

    There is a line for each result that is current, was worked on or was held up.
    """
    held_up = "stopped" if is_interrupted else "blocked"
    store, rows, warnings = planner.plan.store, [], []
    for folder in planner.requests:
        jobs = planner.jobs_of(folder)
        keys, is_current = {job.key for job in jobs}, planner.is_current(folder)
        is_held_up = folder in wanted and (failed or is_interrupted)
        if not (is_current or is_held_up or keys & (ran | failed)):
            continue
        seals = {job.key: seal for job in jobs if (seal := store.seal(job.folder))}
        seconds = sum(seal.seconds for key, seal in seals.items() if key in ran)
        state = "ran" if keys & ran else "cached"
        if keys & failed:
            state = "failed"
        elif not is_current:
            state = held_up if is_held_up else "partly"
        headline = ", ".join(seal.headline for seal in seals.values() if seal.headline)
        name = f"{store.results}/{folder}"
        rows.append([name, state, f"{seconds:.1f} s" if keys & ran else "", headline])
        warnings += [f"{folder}: {each}" for seal in seals.values() for each in seal.warnings]
    for unit, waiting in planner.waiting.items():
        if unit in wanted:
            rows.append([f"{store.results}/{unit}", held_up, "", f"it reads {waiting.pattern}"])
    return list(aligned(rows, right={2})), list(dict.fromkeys(warnings))
