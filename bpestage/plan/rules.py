"""What the Snakemake rules ask of a plan. They import nothing else."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from bpestage.errors import InputError, describe
from bpestage.store import links
from bpestage.store.job import Job
from bpestage.store.store import Store


class Rules:
    """A rule's wildcard is a job's key. All else comes from the job's file in the store.

    So a cluster job, which parses the Snakefile again, has nothing to list or digest.
    """

    def __init__(self, results: str) -> None:
        self._store = Store(Path(results))
        self._load = cache(self._store.load)
        self.publications: list[Job] = []

    def plan(
        self, config: Mapping[str, Any], files: Sequence[Path], is_module: bool, schema: Path
    ) -> None:
        """`config` is what Snakemake was given: by `files`, by `--config`, or by a `module`."""
        from bpestage.plan.config import complete_config
        from bpestage.plan.sections import plan_config

        try:
            self.publications = plan_config(
                complete_config(config, files, is_module, schema), self._store
            )
        except (InputError, OSError) as error:
            # Snakemake would print a traceback for any other exception.
            print(f"bpestage: {describe(error)}", file=sys.stderr)
            raise SystemExit(2) from None

    def path(self, stage: str, name: str) -> str:
        return f"{self._store.root}/{stage}/{{key}}/{name}"

    def log(self, stage: str, key: str = "{key}") -> str:
        return f"{self._store.root}/{stage}/{key}.log"

    def job_file(self, job: Job) -> str:
        return str(self._store.job_file(job.entry))

    def rule_name(self, publication: Job) -> str:
        folder = re.sub(r"\W", "_", publication.settings["folder"], flags=re.ASCII)
        return f"publish_{folder}_{publication.key[:6]}"

    def inputs(self, stage: str) -> Callable[[Any], dict[str, list[str]]]:
        return lambda wildcards: self.inputs_of(self._job(stage, wildcards))

    def inputs_of(self, job: Job) -> dict[str, list[str]]:
        root = self._store.root
        return {name: [f"{root}/{file}" for file in files] for name, files in job.inputs.items()}

    def threads(self, stage: str) -> Callable[[Any], int]:
        return lambda wildcards: self._job(stage, wildcards).threads

    def mem_mb(self, stage: str) -> Callable[[Any, int], int]:
        """Each retry doubles the request."""
        return lambda wildcards, attempt: self._job(stage, wildcards).mem_mb << attempt - 1

    def runtime(self, stage: str) -> Callable[[Any, int], int]:
        return lambda wildcards, attempt: self._job(stage, wildcards).minutes << attempt - 1

    def links(self, job: Job) -> list[str]:
        return [f"{self._store.results}/{name}" for name in links.declared_links(job)]

    def results(self, section: str = "") -> list[str]:
        chosen = (job for job in self.publications if job.settings["folder"].startswith(section))
        return [link for job in chosen for link in self.links(job)]

    def command(self, stage: str) -> str:
        """Only keys reach the shell: users' names and paths stay in the job file."""
        python = shlex.quote(sys.executable).replace("{", "{{").replace("}", "}}")
        return f"{python} -P -m bpestage.stages.{stage} {{log:q}} {{threads}}"

    def _job(self, stage: str, wildcards: Any) -> Job:
        return self._load(f"{stage}/{wildcards.key}")
