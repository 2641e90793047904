"""What Snakemake knows of this run.

Snakemake has no public names for most of this, so pyproject.toml limits its versions. Only this
module and `patches` touch its `workflow` object.
"""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from bpestage.core.bundle import bundle
from bpestage.core.errors import InputError
from bpestage.corpus.paths import find_files

_WILDCARD = re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}")
_GLOB = re.compile(r"[*?[]")


class Invocation:
    def __init__(self, workflow: Any, config: Mapping[str, Any], checkpoints: Any) -> None:
        self.results: str = workflow.pathvars.apply("<results>")
        store = f"{self.results}/store"
        self._workflow, self._checkpoints = workflow, checkpoints
        self._is_prefixed = workflow.modifier.path_modifier.replace_prefix(store) != store
        self.config = config
        self.arguments = sys.argv[1:]  # Snakemake reveals its targets only after parsing.
        self.config_files = workflow.overwrite_configfiles
        self.is_main_process: bool = workflow.is_main_process
        self.cores: int | None = workflow.resource_settings.cores
        self.is_module: bool = workflow.modifier.skip_configfile

    def check(self) -> None:
        if self._is_prefixed:
            raise InputError(
                "a module's `prefix:` and `replace_prefix:` are not supported;"
                ' move the results with `pathvars: results="..."`'
            )

    def is_local(self) -> bool:
        """Whether jobs run locally. Ask only after parsing, before which there is no executor."""
        return bool(self._workflow.local_exec)

    def has_run(self) -> bool:
        """Whether this was a real run, and not a dry run or a graph.

        Ask only after it has ended.
        """
        return self._workflow.scheduler is not None and not self._workflow.dryrun

    def stops_early(self) -> bool:
        settings = self._workflow.dag_settings
        return bool(settings.until or settings.omit_from)

    def wait(self, key: str) -> None:
        self._checkpoints.wait_for_inputs.get(key=key)

    def upstream(self, pattern: str) -> list[str]:
        """The files that a path or a glob names and that users' rules make."""
        pattern, ours = os.path.normpath(pattern), str(bundle() / "workflow/rules")
        rules = [
            rule
            for rule in self._workflow.rules
            if not os.path.abspath(rule.snakefile).startswith(ours)
        ]
        made: list[str] = []
        known: list[str] | None = None
        for rule in rules:
            outputs = [os.path.normpath(output) for output in rule.output]
            if not rule.has_wildcards():
                made += [output for output in outputs if _overlap(output, pattern)]
            elif not _GLOB.search(pattern) and (named := _products(rule, [pattern])):
                made += named
            elif not os.path.isfile(pattern):
                known = _known_files(pattern, rules) if known is None else known
                if _products(rule, known) or any(_may_fill(output, pattern) for output in outputs):
                    raise InputError(
                        f"{pattern}: the rule {rule.name} has wildcards, so we cannot tell which"
                        " files it has yet to put there; list the files in the config, for"
                        " example with `expand`"
                    )
        return made


def _known_files(pattern: str, rules: list[Any]) -> list[str]:
    """The files of a folder or glob that exist, or that some rule lists as literal inputs."""
    inputs = (each for rule in rules for each in rule.input if isinstance(each, str))
    listed = {os.path.normpath(str(each)) for each in inputs if not _WILDCARD.search(each)}
    depth = os.path.abspath(pattern).replace("/**", "").count("/")
    files = {
        each
        for each in listed
        if os.path.abspath(each).count("/") >= depth and _overlap(each, pattern)
    }
    with suppress(InputError):  # It may not exist yet.
        files.update(file.path for file in find_files(pattern))
    return sorted(files)


def _products(rule: Any, files: list[str]) -> list[str]:
    """The given files that the rule makes, spelled as the rule spells them."""
    spell = os.path.abspath if any(map(os.path.isabs, rule.output)) else os.path.relpath
    spellings = (filter(rule.is_producer, (file, spell(file))) for file in files)
    return [product for each in spellings if (product := next(each, ""))]


def _may_fill(output: str, pattern: str) -> bool:
    """Whether an output with wildcards, such as `clean/{name}.txt`, may lie within `pattern`."""
    # With no fixed folder, only known files can tell where it writes.
    if not os.path.dirname(output.partition("{")[0]):
        return False
    made = os.path.abspath(_WILDCARD.sub("*", output))
    is_as_deep = made.count("/") >= os.path.abspath(pattern).replace("/**", "").count("/")
    return is_as_deep and _overlap(made, pattern)


def _overlap(output: str, pattern: str) -> bool:
    """Whether either path lies within the other, as a file does in a folder. Globs are allowed."""
    parts = zip(
        os.path.abspath(output).split("/"), os.path.abspath(pattern).split("/"), strict=False
    )
    for name, wanted in parts:
        if wanted == "**":
            return True
        if not _may_be_equal(name, wanted):
            return False
    return True


def _may_be_equal(name: str, other: str) -> bool:
    """Whether two path components could be the same name. Either or both may be a glob."""
    if "*" in name and "*" in other:
        starts = sorted((_GLOB.split(each)[0] for each in (name, other)), key=len)
        ends = sorted((re.split(r"[]*?]", each)[-1] for each in (name, other)), key=len)
        return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
    return name == other or fnmatchcase(name, other) or fnmatchcase(other, name)
