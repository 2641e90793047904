"""Workarounds for Snakemake: unusual paths in cluster commands, read-only outputs, idling."""

import os
import shlex
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

# Executors put paths through repr() or between double quotes, and neither protects these.
_UNSAFE = '"$\\`'


@cache
def quote_python() -> None:
    """Have Snakemake quote its Python, the one path in a job's command that it leaves bare.

    No option does that for Slurm, whose job starts Snakemake once more from `sys.executable`.
    So every process that reads the Snakefile must call this.
    """
    bare, quoted = (f"{to(sys.executable)} -m snakemake" for to in (str, shlex.quote))
    if bare == quoted:
        return
    executor = import_module("snakemake_interface_executor_plugins.executors.real").RealExecutor
    command = executor.format_job_exec
    executor.format_job_exec = lambda self, job: command(self, job).replace(bare, quoted)


def allow_rebuilding(store: Path) -> None:
    """Keep Snakemake from taking the store's read-only files for `protected()` outputs.

    Snakemake would refuse to build them again, as `--forceall` or an interrupted job asks it to.
    """
    files = import_module("snakemake.io")._IOFile
    is_protected = files.protected

    async def is_protected_outside_the_store(file: Any) -> bool:
        return not file.startswith(f"{store}/") and await is_protected(file)

    files.protected = is_protected_outside_the_store


@cache
def let_the_scheduler_sleep() -> None:
    """Keep Snakemake from spinning while jobs wait for a core.

    The scheduler looks for jobs again after the span of its rate limit. Our profile sets that span
    to zero, since any other delays the exit, and a finished job wakes the scheduler anyway.
    """
    with suppress(ImportError, AttributeError):  # A run without this patch only wastes time.
        scheduler = import_module("snakemake.scheduling.job_scheduler").JobScheduler
        wake_after = scheduler._schedule_reevalutation
        scheduler._schedule_reevalutation = lambda self, delay: delay and wake_after(self, delay)


def refuse_unsafe_paths(workflow: Any) -> None:
    paths = [sys.executable, workflow.main_snakefile, os.getcwd(), *workflow.overwrite_configfiles]
    for path in map(str, paths):
        for character in path:
            if character in _UNSAFE or not character.isprintable():
                cause = f"Snakemake cannot pass a path with {character!r} to a cluster job"
                print(f"bpestage: {path!r}: {cause}; move it, or run locally", file=sys.stderr)
                raise SystemExit(2)
