"""What Snakemake knows of this run.

It has no public names for most of this, so pyproject.toml pins its minor version, and only
this module and `remote` touch its `workflow` object.
"""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from bpestage.bundle import bundle
from bpestage.errors import InputError


class Invocation:
    def __init__(self, workflow: Any, config: Mapping[str, Any], checkpoints: Any) -> None:
        self.results: str = workflow.pathvars.apply("<results>")
        store = f"{self.results}/store"
        self._workflow, self._checkpoints = workflow, checkpoints
        self._is_prefixed = workflow.modifier.path_modifier.replace_prefix(store) != store
        self.config = config
        self.config_files = workflow.overwrite_configfiles
        self.is_main_process: bool = workflow.is_main_process
        self.is_module: bool = workflow.modifier.skip_configfile

    def check(self) -> None:
        if self._is_prefixed:
            raise InputError(
                "a module's `prefix:` and `replace_prefix:` are not supported;"
                ' move the results with `pathvars: results="..."`'
            )

    def wait(self, key: str) -> None:
        self._checkpoints.wait_for_inputs.get(key=key)

    def upstream(self, pattern: str) -> list[str]:
        """The files that users' rules make, of those that a path or a glob names."""
        pattern, made = os.path.normpath(pattern), []
        for rule in self._workflow.rules:
            outputs = [os.path.normpath(output) for output in rule.output]
            if os.path.abspath(rule.snakefile).startswith(str(bundle() / "workflow/rules")):
                continue
            if not rule.has_wildcards():
                made += [output for output in outputs if _overlap(output, pattern)]
            elif not set(pattern) & set("*?[") and rule.is_producer(pattern):
                made.append(pattern)
        return made


def _overlap(output: str, pattern: str) -> bool:
    """Whether either lies in the other, as a file does in a folder."""
    parts = zip(
        os.path.abspath(output).split("/"), os.path.abspath(pattern).split("/"), strict=False
    )
    for name, wanted in parts:
        if wanted == "**":
            return True
        if name != wanted and not fnmatchcase(name, wanted):
            return False
    return True
